"""What the protocol core needs to know of the events accepted so far."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from schemas.feed_log import FeedEvent
from schemas.instants import floor_minute


class TableKey(NamedTuple):
    source: str
    table: str


class Run(NamedTuple):
    """Consecutive events of one table, within one minute of the source's time."""

    key: TableKey
    minute_ns: int
    events: list[FeedEvent]

    @classmethod
    def starting_with(cls, event: FeedEvent) -> "Run":
        return cls(TableKey(event.source, event.table), floor_minute(event.at_ns), [event])


class History(Protocol):
    def last_seqs(self, source: str) -> dict[str, int]: ...

    def event(self, key: TableKey, seq: int) -> FeedEvent | None: ...

    def in_minute(self, key: TableKey, minute_ns: int) -> Iterator[FeedEvent]: ...

    def corrections(self, key: TableKey, target: int) -> Iterator[FeedEvent]: ...

    def newest_first(self, key: TableKey) -> Iterator[FeedEvent]: ...


class Unsettled:
    """Runs that are not yet in the ledger, laid over the history before them.

    A run may be in both for a moment, so a listing can repeat an event.
    """

    def __init__(self, earlier: History) -> None:
        self._earlier = earlier
        self._runs: dict[TableKey, deque[Run]] = {}

    def add(self, run: Run) -> None:
        self._runs.setdefault(run.key, deque()).append(run)

    def settle(self, runs: list[Run]) -> None:
        """Forget the oldest runs, which the earlier history now holds."""
        for run in runs:
            self._runs[run.key].popleft()

    def last_seqs(self, source: str) -> dict[str, int]:
        return self._earlier.last_seqs(source) | {
            key.table: runs[-1].events[-1].seq
            for key, runs in self._runs.items()
            if runs and key.source == source
        }

    def event(self, key: TableKey, seq: int) -> FeedEvent | None:
        for run in self._runs.get(key, ()):
            if run.events[0].seq <= seq <= run.events[-1].seq:
                return next((event for event in run.events if event.seq == seq), None)
        return self._earlier.event(key, seq)

    def in_minute(self, key: TableKey, minute_ns: int) -> Iterator[FeedEvent]:
        yield from self._earlier.in_minute(key, minute_ns)
        for run in self._runs.get(key, ()):
            if run.minute_ns == minute_ns:
                yield from run.events

    def corrections(self, key: TableKey, target: int) -> Iterator[FeedEvent]:
        yield from self._earlier.corrections(key, target)
        for run in self._runs.get(key, ()):
            yield from (event for event in run.events if event.target == target)

    def newest_first(self, key: TableKey) -> Iterator[FeedEvent]:
        for run in reversed(self._runs.get(key, ())):
            yield from reversed(run.events)
        yield from self._earlier.newest_first(key)
