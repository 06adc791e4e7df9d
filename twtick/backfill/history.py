"""What repairs need of a vendor, and what its kbars can and cannot prove."""

from collections.abc import Container
from typing import Protocol

from msgspec.structs import replace

from market.calendar import ONE_DAY
from market.contracts import parse_alias
from market.hours import LAST_DAY
from schemas.events import Bar, Tick
from schemas.instants import MINUTE_NS, midnight_ns
from twtick.backfill.ledger import Ledger, is_busy_until


class History(Protocol):
    """Either call may raise `QuotaError`, `UnlistedError` or `UnavailableError`."""

    def kbars(self, symbol: str, start_ns: int, end_ns: int) -> list[Bar]:
        """The open-stamped bars of [start_ns, end_ns)."""

    def ticks(self, symbol: str, contract: str, start_ns: int, end_ns: int) -> list[Tick]:
        """The trades of [start_ns, end_ns), which lies within one session that is over."""


class SessionKbars:
    """A vendor's bars for one ledger: `bars` may repair it, and `outside` may not."""

    def __init__(self, ledger: Ledger, reply: list[Bar]) -> None:
        self._ledger = ledger
        session = ledger.session
        reach = range(session.reach_start_ns, min(session.reach_end_ns, ledger.ripe_ns))
        near = [bar for bar in reply if bar.ts_ns in reach]
        self.bars = {bar.ts_ns: bar for bar in near if self._belongs(bar)}
        self.outside = [bar for bar in near if bar.ts_ns not in self.bars]
        self._split_closing_print()
        self._between = range(min(self.bars, default=0), max(self.bars, default=0) + 1)
        self.half_published = self._stops_at_midnight()

    @classmethod
    def fetch(cls, history: History, ledger: Ledger) -> "SessionKbars":
        session = ledger.session
        end_ns = min(session.reach_end_ns, ledger.ripe_ns)
        return cls(ledger, history.kbars(ledger.symbol, session.reach_start_ns, end_ns))

    def repairs(self, wanted: Container[int]) -> list[Bar]:
        ours = self._ledger.bars
        return [
            replace(bar, status="repaired")
            for ns, bar in self.bars.items()
            if ns in wanted and bar is not ours.get(ns)
        ]

    def speak_for(self, minute_ns: int) -> bool:
        """Whether the vendor's bar for this minute, or its lack of one, is its last word."""
        if not self.bars:
            return False
        return minute_ns in self._between or (self._ledger.is_long_over and not self.half_published)

    def _belongs(self, bar: Bar) -> bool:
        ledger, session = self._ledger, self._ledger.session
        if session.expects(bar.ts_ns):
            return True
        stored = ledger.bars.get(bar.ts_ns)
        # After an expiry's 13:30 close, an alias's kbars may already be the next month's.
        if session.window == LAST_DAY and parse_alias(ledger.symbol):
            return stored is not None and (stored.close, stored.volume) == (bar.close, bar.volume)
        return stored is not None or bar.ts_ns == session.end_ns - MINUTE_NS

    def _split_closing_print(self) -> None:
        """The vendor may count a trade at the close in the minute before, where we do not."""
        closing_ns = self._ledger.session.end_ns - MINUTE_NS
        last, closing = (self._ledger.bars.get(ns) for ns in (closing_ns - MINUTE_NS, closing_ns))
        merged = self.bars.get(closing_ns - MINUTE_NS)
        if not (closing and merged) or closing_ns in self.bars:
            return
        if merged.volume == closing.volume + (last.volume if last else 0):
            del self.bars[merged.ts_ns]
            self.bars |= {bar.ts_ns: bar for bar in (last, closing) if bar}

    def _stops_at_midnight(self) -> bool:
        """The hours after midnight are published later than the rest of a night."""
        session = self._ledger.session
        next_day_ns = midnight_ns(session.day + ONE_DAY)
        if session.kind == "day" or max(self.bars, default=next_day_ns) >= next_day_ns:
            return False
        traded_later = max(self._ledger.bars, default=0) >= next_day_ns
        return traded_later or is_busy_until(self.bars, next_day_ns - MINUTE_NS)
