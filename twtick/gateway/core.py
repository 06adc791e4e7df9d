"""The protocol core: decides what becomes of each event. It has no I/O and no clock."""

from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

from msgspec import Raw

from market.calendar import Calendar
from operators.decoding import MAX_AHEAD_MS
from schemas.feed_frames import Nack, ProtocolError, Reply, Resync
from schemas.feed_parsing import (
    address_of,
    canonical,
    check_table,
    invalid,
    parse_event,
    parse_ts,
)
from schemas.feeds import MAX_TABLES, SnapshotEvent, SourceEvent
from schemas.instants import MILLISECOND_NS, to_iso
from twtick.gateway.history import History, Run, TableKey, Unsettled
from twtick.gateway.sources import Source
from twtick.gateway.table import Minute, Table

_MINUTES_KEPT = 1024


@dataclass
class Verdict:
    """The reply must wait until Kafka has `runs`, and those of every earlier verdict."""

    reply: Reply = field(default_factory=Reply)
    runs: list[Run] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)


class Core:
    def __init__(self, history: History, calendar: Calendar) -> None:
        self.history = Unsettled(history)
        self._calendar = calendar
        self._tables: dict[TableKey, Table] = {}
        self._resumed: dict[str, dict[str, int]] = {}
        self._minute_at = lru_cache(maxsize=_MINUTES_KEPT)(partial(Minute, self.history))

    def dry_run(self) -> "Core":
        """A core that judges as this one would now, and leaves it untouched."""
        return Core(self.history, self._calendar)

    def is_stalled(self, key: TableKey) -> bool:
        return key in self._tables and self._tables[key].stalled

    def offer(
        self, source: Source, events: Iterable[Raw], now_ns: int, taken_over: Container[str] = ()
    ) -> Verdict:
        batch = _Batch(self, source, now_ns, taken_over)
        for raw in events:
            batch.take(raw)
        return batch.verdict()

    def table(self, source: Source, name: str) -> Table:
        """The table, under the source's present trust and binding."""
        check_table(name)
        if not source.allows(name):
            raise ProtocolError("TABLE_NOT_ALLOWED", f"`table` {name} is not one of this source's")
        key = TableKey(source.name, name)
        table = self._tables.get(key) or self._open(key)
        binding = source.bindings.get(name)
        table.symbol, table.trusted = binding.symbol if binding else "", source.trust == "trusted"
        return table

    def _open(self, key: TableKey) -> Table:
        if key.source not in self._resumed:
            self._resumed[key.source] = self.history.last_seqs(key.source)
        known = self._resumed[key.source]
        if key.table not in known and len(known) >= MAX_TABLES:
            message = f"`table` {key.table} is one more than a source's limit of {MAX_TABLES}"
            raise ProtocolError("TABLE_NOT_ALLOWED", message)
        last_seq = known.setdefault(key.table, 0)
        self._tables[key] = Table(key, last_seq, self.history, self._calendar, self._minute_at)
        return self._tables[key]


class _Batch:
    """The events of one request or frame, taken in order."""

    def __init__(self, core: Core, source: Source, now_ns: int, taken_over: Container[str]) -> None:
        self._core, self._source, self._taken_over = core, source, taken_over
        self._now_ns, self._latest_ns = now_ns, now_ns + MAX_AHEAD_MS * MILLISECOND_NS
        self._verdict = Verdict()
        self._tables: dict[str, Table] = {}
        self._runs: dict[str, Run] = {}
        self._repeated: set[str] = set()
        self._stopped: set[str | None] = set()

    def take(self, raw: Raw) -> None:
        try:
            event = parse_event(raw)
            if event.table in self._stopped:
                self._verdict.outcomes["skipped"] += 1
                return
            table = self._tables.get(event.table) or self._open(event.table)
            if is_in_turn(event, table.last_seq):
                self._accept(table, event, raw)
            else:
                self._out_of_turn(table, event, raw)
        except ProtocolError as error:
            self._refuse(raw, error)

    def verdict(self) -> Verdict:
        verdict = self._verdict
        verdict.reply.acks = {
            name: table.last_seq
            for name, table in self._tables.items()
            if name in self._runs or name in self._repeated
        }
        taken = sum(len(run.events) for run in verdict.runs)
        verdict.outcomes["accepted"] = taken - verdict.outcomes["inconsistent"]
        return verdict

    def _open(self, name: str) -> Table:
        if name in self._taken_over:
            raise ProtocolError("STREAM_TAKEN_OVER", f"a newer connection owns `table` {name}")
        self._tables[name] = self._core.table(self._source, name)
        return self._tables[name]

    def _accept(self, table: Table, event: SourceEvent, raw: Raw) -> None:
        at_ns = parse_ts(event.ts)
        if at_ns > self._latest_ns:
            raise invalid(f"`ts` is in the future; the gateway's time is {to_iso(self._now_ns)}")
        record = table.accept(event, raw, at_ns, self._now_ns)
        run = self._runs.get(event.table)
        if run is not None and run.minute_ns == table.minute.start_ns:
            run.events.append(record)
        else:
            run = self._runs[event.table] = Run.starting_with(record)
            self._verdict.runs.append(run)
            self._core.history.add(run)
        if record.doubt:
            nack = Nack("RESULT_INCONSISTENT", event.table, event.seq, record.doubt, accepted=True)
            self._verdict.reply.nacks.append(nack)
            self._verdict.outcomes["inconsistent"] += 1

    def _out_of_turn(self, table: Table, event: SourceEvent, raw: Raw) -> None:
        known = event.seq <= table.last_seq and self._core.history.event(table.key, event.seq)
        if known:
            if known.event != raw and canonical(known.event) != canonical(raw):
                message = f"`seq` {event.seq} was accepted before with other content"
                raise ProtocolError("SEQ_CONFLICT", message)
            self._repeated.add(event.table)
            self._verdict.outcomes["duplicate"] += 1
        elif event.prev >= event.seq:
            raise invalid(f"`seq` {event.seq} must be higher than `prev` {event.prev}")
        else:
            table.stalled |= event.seq > table.last_seq
            self._stopped.add(event.table)
            self._verdict.reply.resync.append(Resync(event.table, table.last_seq))
            self._verdict.outcomes["resync"] += 1

    def _refuse(self, raw: Raw, error: ProtocolError) -> None:
        name, seq = address_of(raw)
        if name is not None and name in self._stopped:
            self._verdict.outcomes["skipped"] += 1
            return
        self._stopped.add(name)
        self._verdict.reply.nacks.append(Nack(error.code, name, seq, str(error)))
        self._verdict.outcomes["refused"] += 1
        if name is not None:
            with suppress(ProtocolError):
                table = self._tables.get(name) or self._open(name)
                table.stalled |= seq is None or seq > table.last_seq


def is_in_turn(event: SourceEvent, last_seq: int) -> bool:
    follows = event.prev == last_seq or (type(event) is SnapshotEvent and event.data.gap)
    return follows and event.seq > last_seq
