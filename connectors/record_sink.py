"""The bars flow's one sink. It owns the order: QuestDB, the DLQ, bar events, then the snapshot."""

import time

from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition
from msgspec import json

from connectors import metrics
from connectors.kafka.publisher import Publisher
from connectors.kafka.topics import ensure_topics
from connectors.questdb.store import Outcome, Store
from connectors.service import Service
from schemas import topics
from schemas.batches import Records
from schemas.errors import UnavailableError
from schemas.events import Bar, DeadLetter, Event, Origin, dead_letter, encode

# QuestDB's cost per row falls steeply with the size of a flush: be small live, large when behind.
MAX_PENDING_ROWS = 100_000
MAX_PENDING_DEAD_LETTERS = 100
LIVE_FLUSH_SECONDS = 0.25


class _RecordPartition(StatefulSinkPartition[Records, None]):
    def __init__(self, service: Service) -> None:
        self._settings, self._health = service.settings, service.health
        self._store = Store(service.settings)
        self._publisher = Publisher(
            service.settings, on_stall=lambda problem: self._health.failed("kafka", problem)
        )
        self._pending = Records()
        self._flushed_at = 0.0
        self._suspect: set[str] = set()

    def write_batch(self, values: list[Records]) -> None:
        for records in values:
            self._pending.extend(records)
            if self._is_due():
                self._flush()

    def snapshot(self) -> None:
        """Bytewax records the input offsets only after this returns."""
        self._flush()

    def close(self) -> None:
        self._store.close()

    def _is_due(self) -> bool:
        pending = self._pending
        if len(pending) >= MAX_PENDING_ROWS or len(pending.dead) >= MAX_PENDING_DEAD_LETTERS:
            return True
        if pending.behind:
            return False
        awaited = pending.quiet or bool(pending.bars or pending.forming)
        return awaited or time.monotonic() - self._flushed_at >= LIVE_FLUSH_SECONDS

    def _flush(self) -> None:
        """Blocks through an outage, which stops the source and so bounds memory."""
        records = self._pending
        if len(records):
            with metrics.FLUSH_SECONDS.time():
                outcome = self._health.retry("questdb", lambda: self._save(records))
                records.dead += _refused_letters(outcome)
                # A bar found already stored is sent too: its event may have been lost in a crash.
                bars = outcome.confirmed + outcome.written + _still_forming(records)
                self._health.retry("kafka", lambda: self._publish(records.dead, bars))
            self._count_stored(records, outcome)
        self._count_drops(records)
        self._pending, self._flushed_at = Records(), time.monotonic()

    def _save(self, records: Records) -> Outcome:
        try:
            if "questdb" in self._suspect:
                self._store.reader.migrate()  # The server may have come back empty.
            outcome = self._store.save(records)
        except UnavailableError:
            self._suspect.add("questdb")
            raise
        self._suspect.discard("questdb")
        return outcome

    def _publish(self, dead: list[DeadLetter], bars: list[Bar]) -> None:
        if "kafka" in self._suspect:
            ensure_topics(self._settings)
        self._suspect.add("kafka")
        self._publisher.send(topics.DLQ, dead)
        self._publisher.send(topics.BARS, bars)
        self._publisher.wait()
        self._suspect.discard("kafka")

    def _count_stored(self, records: Records, outcome: Outcome) -> None:
        refused = [table for table, _ in outcome.refused]
        first_times = sum(not bar.revision for bar in outcome.written)
        metrics.TICKS.inc(len(records.ticks) - refused.count("ticks"))
        metrics.BOOKS.inc(len(records.books) - refused.count("bidask"))
        metrics.BARS.inc(first_times)
        metrics.REVISIONS.inc(len(outcome.written) - first_times)

    def _count_drops(self, records: Records) -> None:
        records.drops.update(letter.reason for letter in records.dead)
        for reason, count in records.drops.items():
            metrics.DROPS.labels(reason).inc(count)
        if records.dead:
            last = records.dead[-1]
            self._health.alert(
                "dlq", f"{len(records.dead)} sent to {topics.DLQ}; {last.reason}: {last.detail!r}"
            )


def _refused_letters(outcome: Outcome) -> list[DeadLetter]:
    return [
        dead_letter(
            time.time_ns(),
            "refused",
            reason,
            Origin(table=table),
            encode(row) if isinstance(row, Event) else json.encode(row),
        )
        for table, (row, reason) in outcome.refused
    ]


def _still_forming(records: Records) -> list[Bar]:
    """A forming bar must not follow its own final one, which is published first."""
    if not records.forming:
        return []
    closed = {(bar.symbol, bar.ts_ns, bar.source) for bar in records.bars}
    return [bar for bar in records.forming if (bar.symbol, bar.ts_ns, bar.source) not in closed]


class RecordSink(FixedPartitionedSink[Records, None]):
    def __init__(self, service: Service) -> None:
        self._service = service

    def list_parts(self) -> list[str]:
        self._service.start()
        with Store(self._service.settings) as store:
            self._service.health.retry("questdb", store.reader.migrate)
        return [str(number) for number in range(topics.PARTITIONS[topics.TICKS])]

    def part_fn(self, item_key: str) -> int:
        return int(item_key)

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> _RecordPartition:
        return _RecordPartition(self._service)
