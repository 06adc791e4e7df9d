"""Gives ticks and books their `seq`: the count of their kind that share the instant, from 0."""

from schemas.feed_parsing import parse_event
from schemas.feeds import Levels, Trade
from schemas.instants import MINUTE_NS, floor_minute
from twtick.gateway.history import History, TableKey

_INSTANTS_KEPT = 2048
_MAX_INSTANTS_KEPT = 500_000


class Numbering:
    """Recent counts are in memory. Those of an older minute are read back when it is touched."""

    def __init__(self, history: History, key: TableKey) -> None:
        self.known_from_ns = history.latest_ns(key) + 1  # The counts are exact from here on.
        self._history, self._key = history, key
        self._by_kind: dict[tuple[type, bool], dict[int, int]] = {(Trade, False): {}}
        self._recalled: set[int] = set()

    def next(self, at_ns: int, data: Trade | Levels) -> int:
        if at_ns < self.known_from_ns and floor_minute(at_ns) not in self._recalled:
            self._recall(floor_minute(at_ns))
        counts = self._counts_of(data)
        number = counts.get(at_ns, 0)
        counts[at_ns] = number + 1
        return number

    def of_trades(self, instants: list[int]) -> list[int]:
        """`next` for many real trades, none of them before `known_from_ns`."""
        counts, numbers = self._by_kind[Trade, False], []
        for at_ns in instants:
            numbers.append(number := counts.get(at_ns, 0))
            counts[at_ns] = number + 1
        return numbers

    def trim(self) -> None:
        """A table that keeps going back in time is allowed more, so that it is not read again."""
        limit = min(_INSTANTS_KEPT * (1 + len(self._recalled)), _MAX_INSTANTS_KEPT)
        for counts in self._by_kind.values():
            if len(counts) > limit:
                kept = {at_ns: counts[at_ns] for at_ns in sorted(counts)[-_INSTANTS_KEPT // 8 :]}
                counts.clear()
                counts.update(kept)
                self.known_from_ns = max(self.known_from_ns, min(kept))
                self._recalled.clear()

    def _counts_of(self, data: Trade | Levels) -> dict[int, int]:
        """Trades, trial matches and books are numbered apart."""
        return self._by_kind.setdefault((type(data), data.simtrade), {})

    def _recall(self, minute_ns: int) -> None:
        self._recalled.add(minute_ns)
        end_ns = minute_ns + MINUTE_NS
        for run in self._history.overlapping(self._key, minute_ns, end_ns):
            for at_ns, number, raw in zip(run.at_ns, run.numbers, run.events, strict=True):
                data = minute_ns <= at_ns < end_ns and parse_event(raw).data
                if isinstance(data, Trade | Levels):
                    counts = self._counts_of(data)
                    counts[at_ns] = max(counts.get(at_ns, 0), number + 1)
