"""All that is stored about one symbol in one session, and what that proves."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from market.calendar import ONE_DAY, Calendar
from market.contracts import parse_contract
from market.expiry import resolve_alias
from market.sessions import Session, session_on
from schemas.audit import CaseKind, CoverageCheck, GapCase
from schemas.events import FILE_SOURCE, Bar
from schemas.instants import MINUTE_NS, floor_minute
from schemas.ops import GapWindow
from schemas.tables import ContractMapRow, Coverage

# A minute is left alone for this long after its end, while late ticks may still revise it.
RIPE_AFTER_NS = 3 * MINUTE_NS
_BUSY_MINUTES = 10

Evidence = Literal["volume", "file", "kbars"]


def minutes(start_ns: int, end_ns: int) -> range:
    return range(start_ns, end_ns, MINUTE_NS)


def ripe_until(now_ns: int) -> int:
    """The minutes that open before this can be judged."""
    return floor_minute(now_ns - RIPE_AFTER_NS)


def is_busy_until(traded: Container[int], end_ns: int) -> bool:
    """Whether trading was so steady just before `end_ns` that silence after it is suspect."""
    return all(ns in traded for ns in minutes(end_ns - _BUSY_MINUTES * MINUTE_NS, end_ns))


_expected_minutes = lru_cache(maxsize=256)(Session.expected_minutes)


class Link(NamedTuple):
    """The `lots` that total_volume counts and the stored bars lack, from `previous_ns` to `bar`."""

    previous_ns: int | None
    bar: Bar
    lots: int


@dataclass(eq=False)
class Ledger:
    calendar: Calendar
    symbol: str
    session: Session
    now_ns: int
    bars: dict[int, Bar] = field(default_factory=dict)
    cases: dict[tuple[CaseKind, int], GapCase] = field(default_factory=dict)
    changed_cases: set[tuple[CaseKind, int]] = field(default_factory=set)
    coverage: list[Coverage] = field(default_factory=list)
    check: CoverageCheck | None = None
    mapping: ContractMapRow | None = None
    windows: list[GapWindow] = field(default_factory=list)
    late_ticks: Counter[int] = field(default_factory=Counter)
    tradeless_by_kbars: set[int] = field(default_factory=set)
    _counted: set[int] | None = None

    @property
    def ripe_ns(self) -> int:
        return ripe_until(self.now_ns)

    @property
    def is_over(self) -> bool:
        return self.session.end_ns <= self.ripe_ns

    @cached_property
    def next_close_ns(self) -> int:
        """The end of the symbol's next session, by when the vendor has published this one."""
        session = self.session
        night = session_on(self.calendar, self.symbol, session.day, "night")
        if session.kind == "day" and night.trades:
            return night.end_ns
        next_day = self.calendar.on_or_after(session.day + ONE_DAY)
        return session_on(self.calendar, self.symbol, next_day, "day").end_ns

    @property
    def is_long_over(self) -> bool:
        return self.next_close_ns <= self.now_ns

    @property
    def expected(self) -> list[int]:
        return _expected_minutes(self.session)

    @property
    def contract(self) -> str:
        """What the symbol followed: as recorded live, else by the rule, else as its bars say."""
        if self.mapping and self.mapping.recorded_by == "live":
            return self.mapping.contract
        by_rule = resolve_alias(self.calendar, self.symbol, self.session.day, self.session.kind)
        named = (bar.contract for bar in self.bars.values() if bar.contract)
        return str(by_rule or parse_contract(self.symbol) or next(named, self.symbol))

    def holds(self, ts_ns: int) -> bool:
        return self.session.start_ns <= ts_ns < self.session.end_ns

    def traded(self) -> dict[int, Bar]:
        return {ns: bar for ns, bar in self.bars.items() if bar.status != "void"}

    def holes(self) -> list[int]:
        """Expected minutes less stored minutes."""
        ripe_ns = self.ripe_ns
        return [ns for ns in self.expected if ns < ripe_ns and ns not in self.bars]

    def put_bar(self, bar: Bar) -> None:
        self.bars[bar.ts_ns], self._counted = bar, None

    def put_case(self, case: GapCase) -> None:
        key = case.kind, case.ts_ns
        if self.cases.get(key) != case:
            self.cases[key] = case
            self.changed_cases.add(key)

    def open_cases(self) -> list[GapCase]:
        return [case for case in self.cases.values() if case.is_open]

    def links(self) -> Iterator[Link]:
        """One for each bar that has a total_volume. Repairs between them have none, but count."""
        previous: Bar | None = None
        counted = 0
        for _, bar in sorted(self.traded().items()):
            if previous and bar.contract not in (None, previous.contract):
                counted = 0
            counted += bar.volume
            if bar.total_volume is not None:
                yield Link(previous.ts_ns if previous else None, bar, bar.total_volume - counted)
                previous, counted = bar, bar.total_volume

    def is_counted(self, start_ns: int, end_ns: int) -> bool:
        """Whether total_volume accounts for every lot up to the last tick of each such minute.

        What a bar lost after its last tick shows only in the minute that follows.
        """
        if self._counted is None:
            self._counted = set()
            for previous_ns, bar, lots in self.links():
                if not lots:
                    first_ns = previous_ns + MINUTE_NS if previous_ns else self.session.start_ns
                    self._counted.update(minutes(first_ns, bar.ts_ns + MINUTE_NS))
        return self._counted.issuperset(minutes(start_ns, end_ns))

    def whole_by(self) -> Evidence | None:
        """The reference, if any, that has vouched for every minute of the session."""
        if any(row.whole and row.source == FILE_SOURCE for row in self.coverage):
            return "file"
        check = self.check
        if check and check.reference == "taifex":
            # A file with fewer minutes than the record may have been cut short.
            return "file" if check.stored_minutes <= check.vendor_minutes else None
        if check and check.status == "ok" and check.checked_ns >= self.next_close_ns:
            return "kbars"
        return None

    def tradeless(self) -> dict[int, str]:
        """The holes that are proven to have had no trade, each with the note that says how."""
        notes = {
            ns: case.note
            for case in self.cases.values()
            if case.note and case.note.startswith("tradeless_")
            for ns in minutes(case.ts_ns, case.end_ns)
        }
        notes |= dict.fromkeys(self.tradeless_by_kbars, "tradeless_confirmed_by_kbars")
        whole_by = self.whole_by()
        proven = {}
        for ns in self.holes():
            evidence = "volume" if self.is_counted(ns, ns + MINUTE_NS) else whole_by
            if note := notes.get(ns) or (evidence and f"tradeless_confirmed_by_{evidence}"):
                proven[ns] = note
        return proven
