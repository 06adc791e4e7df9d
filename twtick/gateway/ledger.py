"""An index of the gateway's log in SQLite. Kafka holds the truth; this can be rebuilt from it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import json

from schemas.feed_log import FeedEvent
from twtick.gateway.database import open_database
from twtick.gateway.history import Run, TableKey

# A row holds a whole run, since a row for each event would cost more than all else together.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    source TEXT, name TEXT, last_seq INTEGER, minute_ns INTEGER, recv_ns INTEGER, events BLOB,
    UNIQUE (source, name, last_seq)
);
CREATE INDEX IF NOT EXISTS runs_by_minute ON runs (source, name, minute_ns);
CREATE INDEX IF NOT EXISTS runs_by_age ON runs (recv_ns);
CREATE TABLE IF NOT EXISTS corrections (
    source TEXT, name TEXT, target INTEGER, seq INTEGER, recv_ns INTEGER,
    PRIMARY KEY (source, name, target, seq)
);
CREATE TABLE IF NOT EXISTS tables (
    source TEXT, name TEXT, last_seq INTEGER, PRIMARY KEY (source, name)
);
CREATE TABLE IF NOT EXISTS catch_up (since_ns INTEGER)
"""
_OF_TABLE = "WHERE source = ? AND name = ?"
_PRUNED_AT_ONCE = 20_000

_encode = json.Encoder().encode
_decode = json.Decoder(list[FeedEvent]).decode


class Ledger:
    """One connection: use an instance from one thread at a time."""

    def __init__(self, path: Path | None = None) -> None:
        self._database = open_database(path, _SCHEMA)
        # A source that resends asks for the same few runs many times over.
        self._run = lru_cache(maxsize=64)(self._read_run)

    def close(self) -> None:
        self._database.close()

    def add(self, runs: Sequence[Run]) -> None:
        """All or none. Adding a run again changes nothing."""
        with self._database as database:
            database.executemany(
                "INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (*key, events[-1].seq, minute_ns, events[-1].ts_ns, _encode(events))
                    for key, minute_ns, events in runs
                ],
            )
            database.executemany(
                "INSERT OR IGNORE INTO corrections VALUES (?, ?, ?, ?, ?)",
                [(*run.key, e.target, e.seq, e.ts_ns) for run in runs for e in run.events if e.rev],
            )
            database.executemany(
                "INSERT INTO tables VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET last_seq = max(last_seq, excluded.last_seq)",
                [(*run.key, run.events[-1].seq) for run in runs],
            )

    def prune(self, before_ns: int) -> None:
        """Forget a bounded number of the events received earlier. Resume points stay for good."""
        with self._database as database:
            database.execute(
                "DELETE FROM runs WHERE rowid IN "
                "(SELECT rowid FROM runs WHERE recv_ns < ? LIMIT ?)",
                (before_ns, _PRUNED_AT_ONCE),
            )
            database.execute("DELETE FROM corrections WHERE recv_ns < ?", (before_ns,))

    def begin_catch_up(self) -> int:
        """The time up to which nothing is missing, which stays put until `end_catch_up`.

        Partitions are read side by side, so until then the newest row proves nothing.
        """
        with self._database as database:
            database.execute("INSERT INTO catch_up SELECT ifnull(max(recv_ns), 0) FROM runs")
        [(since_ns,)] = self._query("SELECT min(since_ns) FROM catch_up")
        return int(since_ns)

    def end_catch_up(self) -> None:
        with self._database as database:
            database.execute("DELETE FROM catch_up")

    def holds(self, event: FeedEvent) -> bool:
        return self.event(TableKey(event.source, event.table), event.seq) is not None

    def last_seqs(self, source: str) -> dict[str, int]:
        return dict(self._query("SELECT name, last_seq FROM tables WHERE source = ?", source))

    def event(self, key: TableKey, seq: int) -> FeedEvent | None:
        sql = f"SELECT last_seq FROM runs {_OF_TABLE} AND last_seq >= ? ORDER BY last_seq LIMIT 1"
        for (last_seq,) in self._query(sql, *key, seq):
            return self._run(key, last_seq).get(seq)
        return None

    def in_minute(self, key: TableKey, minute_ns: int) -> Iterator[FeedEvent]:
        sql = f"SELECT events FROM runs {_OF_TABLE} AND minute_ns = ?"
        for (events,) in self._query(sql, *key, minute_ns):
            yield from _decode(events)

    def corrections(self, key: TableKey, target: int) -> Iterator[FeedEvent]:
        found = self._query(f"SELECT seq FROM corrections {_OF_TABLE} AND target = ?", *key, target)
        return filter(None, (self.event(key, seq) for (seq,) in found))

    def newest_first(self, key: TableKey) -> Iterator[FeedEvent]:
        sql = f"SELECT events FROM runs {_OF_TABLE} ORDER BY last_seq DESC"
        for (events,) in self._database.execute(sql, key):
            yield from reversed(_decode(events))

    def _read_run(self, key: TableKey, last_seq: int) -> dict[int, FeedEvent]:
        found = self._query(f"SELECT events FROM runs {_OF_TABLE} AND last_seq = ?", *key, last_seq)
        return {event.seq: event for (events,) in found for event in _decode(events)}

    def _query(self, sql: str, *values: object) -> list[Any]:
        return self._database.execute(sql, values).fetchall()


def runs_of(events: Iterable[FeedEvent]) -> list[Run]:
    """Regroups events that were read back from the log."""
    runs: list[Run] = []
    latest: dict[TableKey, Run] = {}
    for event in events:
        fresh = Run.starting_with(event)
        run = latest.get(fresh.key)
        if run and run.minute_ns == fresh.minute_ns and run.events[-1].seq == event.prev:
            run.events.append(event)
        else:
            runs.append(fresh)
            latest[fresh.key] = fresh
    return runs
