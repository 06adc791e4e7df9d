"""How the recording is going: services, feeds, lag, drops, quota and the newest dead letters."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from connectors.kafka.tail import Tail
from connectors.questdb.sql import Sql, during, sql
from schemas import topics
from schemas.errors import TwtickError
from schemas.events import DeadLetter
from schemas.instants import DAY_NS, SECOND_NS, to_iso
from twtick.api.record import LATEST_NS, Record

_RECENT_COUNT = 20
_RECENT_NS = 7 * DAY_NS
_RAW_SHOWN_BYTES = 200
# Services send a heartbeat every ten seconds.
_SILENT_SECONDS = 60

Rows = list[dict[str, Any]]


def status(record: Record) -> dict[str, Any]:
    """A server that is out leaves its parts empty and says why, since that is the news."""
    report: dict[str, Any] = {"ts": to_iso(time.time_ns()), "servers": {}}
    report |= {name: [] for name in ("services", "feeds", "shown", "feed_states", "drops")}
    report |= {name: [] for name in ("losses", "quota", "lag", "dead_letters")}
    readers: dict[str, Callable[[Record], dict[str, Rows]]] = {
        "questdb": _from_questdb,
        "kafka": _from_kafka,
    }
    with ThreadPoolExecutor(len(readers)) as pool:
        for server, found in {k: pool.submit(read, record) for k, read in readers.items()}.items():
            try:
                report |= found.result()
                report["servers"][server] = "ok"
            except TwtickError as error:
                report["servers"][server] = str(error)
    return report


def _from_questdb(record: Record) -> dict[str, Rows]:
    services = _latest(record, "heartbeat", "source")
    for beat in services:
        beat["age_seconds"] = max(0, (time.time_ns() - beat["ts_ns"]) // SECOND_NS)
        if beat["age_seconds"] > _SILENT_SECONDS:
            beat["status"] = "silent"
    losses = sql("SELECT body FROM ops_events WHERE type = 'gap' LIMIT {}", -_RECENT_COUNT)
    return {
        "services": services,
        "feeds": _feeds(record),
        "shown": _latest(record, "shown", "symbol"),
        "feed_states": _latest(record, "feed_state", "source, symbol"),
        "drops": record.database.rows(
            sql(
                "SELECT source, sum(ticks) AS ticks, sum(dropped_late) AS dropped_late, "
                "sum(duplicates) AS duplicates FROM coverage "
                "WHERE {} AND ticks > 0 ORDER BY source",
                _last_week(record, "coverage"),
            )
        ),
        "losses": _events(record, losses)[::-1],
        "quota": _latest(record, "quota", "source"),
    }


def _last_week(record: Record, table: str) -> Sql:
    """Counted back from the newest row, since a replay or a simulation lives in the past."""
    newest = record.database.rows(Sql(f"SELECT ts::long AS ts FROM {table} LIMIT -1"))
    return during((newest[0]["ts"] if newest else LATEST_NS) - _RECENT_NS, LATEST_NS)


def _events(record: Record, query: Sql) -> Rows:
    return [json.decode(row["body"]) for row in record.database.rows(query)]


def _latest(record: Record, kind: str, keys: str) -> Rows:
    return _events(
        record,
        sql(
            "SELECT {}, last(body) AS body FROM ops_events WHERE type = {} ORDER BY {}",
            *(Sql(keys), kind, Sql(keys)),
        ),
    )


def _feeds(record: Record) -> Rows:
    feeds = record.database.rows(
        sql(
            "SELECT source, count_distinct(symbol) AS symbols, count() AS bars, "
            "max(ts)::long AS last_ts FROM bars_1m WHERE {} ORDER BY source",
            _last_week(record, "bars_1m"),
        )
    )
    return [feed | {"last_ts": to_iso(feed["last_ts"])} for feed in feeds]


def _from_kafka(record: Record) -> dict[str, Rows]:
    with Tail(record.settings) as tail:
        lag = [
            {"topic": topic, "messages": sum(e.end - e.stored for e in tail.extents(topic))}
            for topic in (topics.TICKS, topics.BIDASK, topics.OPS)
        ]
        letters = []
        for message in reversed(tail.newest(topics.DLQ, _RECENT_COUNT)):
            with suppress(DecodeError):
                letter = json.decode(message.value() or b"", type=DeadLetter)
                letters.append(
                    {
                        "ts": to_iso(letter.ts_ns),
                        "reason": letter.reason,
                        "detail": letter.detail,
                        "origin": letter.origin.topic or letter.origin.table,
                        "raw": letter.raw[:_RAW_SHOWN_BYTES].decode(errors="replace"),
                    }
                )
    return {"lag": lag, "dead_letters": letters}
