CREATE TABLE IF NOT EXISTS gaps (
    ts TIMESTAMP_NS,
    symbol SYMBOL CAPACITY 4096,
    kind SYMBOL,
    end_ns LONG,
    minutes INT,
    detected_ns LONG,
    updated_ns LONG,
    status SYMBOL,
    note SYMBOL,
    reason VARCHAR,
    amount LONG,
    filled_minutes INT,
    attempts INT,
    retry_ns LONG
) TIMESTAMP(ts) PARTITION BY MONTH WAL DEDUP UPSERT KEYS(ts, symbol, kind);

CREATE TABLE IF NOT EXISTS coverage_checks (
    ts TIMESTAMP_NS,
    symbol SYMBOL CAPACITY 4096,
    session SYMBOL,
    reference SYMBOL,
    status SYMBOL,
    expected_minutes INT,
    vendor_minutes INT,
    stored_minutes INT,
    repaired_minutes INT,
    differing_minutes INT,
    checked_ns LONG
) TIMESTAMP(ts) PARTITION BY MONTH WAL DEDUP UPSERT KEYS(ts, symbol);

CREATE TABLE IF NOT EXISTS backfill_runs (
    ts TIMESTAMP_NS,
    id VARCHAR,
    command SYMBOL,
    requested_by SYMBOL,
    symbols VARCHAR,
    start_ns LONG,
    end_ns LONG,
    status SYMBOL,
    bars_written LONG,
    finished_ns LONG,
    detail VARCHAR
) TIMESTAMP(ts) PARTITION BY MONTH WAL DEDUP UPSERT KEYS(ts, id);
