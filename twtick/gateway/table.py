"""One source's stream for one instrument: numbers its ticks and weighs each against the past."""

from collections.abc import Callable
from itertools import islice

from msgspec import Raw

from market.calendar import Calendar
from schemas import feeds
from schemas.feed_log import FeedEvent
from schemas.feed_parsing import check_data, invalid, parse_event
from schemas.instants import MINUTE_NS, floor_minute
from twtick.gateway.corrections import judge_correction
from twtick.gateway.history import History, TableKey
from twtick.gateway.plausibility import Terms, Total, doubt_about, terms_of

# After a restart, this many events are read back to find the last cumulative volume.
_EVENTS_RECALLED = 1000
_TRADES, _TRIAL_MATCHES, _BOOKS, _TRIAL_BOOKS = range(4)


class Minute:
    """How many ticks and books of each kind a table has had at each instant of one minute."""

    def __init__(self, history: History, key: TableKey, start_ns: int) -> None:
        self.start_ns, self.end_ns = start_ns, start_ns + MINUTE_NS
        self.counts: tuple[dict[int, int], ...] = ({}, {}, {}, {})
        self.terms: dict[str, Terms] = {}
        for record in history.in_minute(key, start_ns):
            data = parse_event(record.event).data
            if isinstance(data, feeds.Trade | feeds.Levels):
                counts = self.counts[_kind(data)]
                counts[record.at_ns] = max(counts.get(record.at_ns, 0), record.number + 1)


def _kind(data: feeds.Trade | feeds.Levels) -> int:
    if type(data) is feeds.Trade:
        return _TRIAL_MATCHES if data.simtrade else _TRADES
    return _TRIAL_BOOKS if data.simtrade else _BOOKS


class Table:
    """All that it holds follows from the history, so a restart changes no verdict."""

    def __init__(
        self,
        key: TableKey,
        last_seq: int,
        history: History,
        calendar: Calendar,
        minute_at: Callable[[TableKey, int], Minute],
    ) -> None:
        self.key, self.last_seq = key, last_seq
        self.symbol, self.trusted = "", False
        # Waiting for a resend, so a heartbeat cannot vouch that everything has arrived.
        self.stalled = False
        self._history, self._calendar, self._minute_at = history, calendar, minute_at
        self.minute = minute_at(key, 0)
        self._total: Total | None = None
        for record in reversed(list(islice(history.newest_first(key), _EVENTS_RECALLED))):
            self._recall(record)

    def accept(self, event: feeds.SourceEvent, raw: Raw, at_ns: int, now_ns: int) -> FeedEvent:
        """The event's record. A `ProtocolError` leaves the table as it was."""
        if not self.minute.start_ns <= at_ns < self.minute.end_ns:
            self.minute = self._minute_at(self.key, floor_minute(at_ns))
        data, contract, number, doubt = event.data, "", 0, None
        if type(data) is feeds.Trade:
            if not (data.price and data.volume):
                check_data(data)
            terms = self.minute.terms.get(data.contract) or self._terms(data.contract)
            doubt = doubt_about(data, at_ns, terms, self._total)
            if data.total_volume is not None and not (doubt or data.simtrade):
                self._believe(terms, at_ns, data.total_volume)
            contract, number = terms.contract, self._number(_kind(data), at_ns)
        elif type(data) is feeds.Levels:
            terms = self.minute.terms.get(data.contract) or self._terms(data.contract)
            contract, number = terms.contract, self._number(_kind(data), at_ns)
        source, table = self.key
        record = FeedEvent(
            now_ns, source, table, self.symbol, self.trusted,
            event.seq, event.prev, at_ns, raw, contract, number, doubt,
        )  # fmt: skip
        if not contract:
            if isinstance(data, feeds.Correction | feeds.Cancel):
                record = judge_correction(self._history, self._calendar, record, data)
            self._restate_total(record, data)
        self.last_seq, self.stalled = event.seq, False
        return record

    def _terms(self, code: str) -> Terms:
        """An incomplete event with no contract is taken to be of the symbol that it feeds."""
        if not code and not self.symbol:
            raise invalid("`data.contract` is needed until the table is bound to a symbol")
        terms = terms_of(self._calendar, code or self.symbol, self.minute.start_ns)
        if code:
            self.minute.terms[code] = terms
        return terms

    def _number(self, kind: int, at_ns: int) -> int:
        counts = self.minute.counts[kind]
        number = counts.get(at_ns, 0)
        counts[at_ns] = number + 1
        return number

    def _believe(self, terms: Terms, at_ns: int, lots: int) -> None:
        if self._total is None or at_ns >= self._total.at_ns:
            self._total = Total(terms, at_ns, lots)

    def _restate_total(self, record: FeedEvent, data: feeds.Data) -> None:
        """A snapshot sets the cumulative volume; after a correction it may fairly go back."""
        if isinstance(data, feeds.Snapshot) and data.total_volume is not None and self._total:
            terms = terms_of(self._calendar, self._total.terms.contract, floor_minute(record.at_ns))
            self._total = Total(terms, record.at_ns, data.total_volume)
        elif record.revised:
            self._total = None

    def _recall(self, record: FeedEvent) -> None:
        data = parse_event(record.event).data
        if not isinstance(data, feeds.Trade):
            self._restate_total(record, data)
        elif data.total_volume is not None and not (record.doubt or data.simtrade):
            terms = terms_of(self._calendar, record.contract, floor_minute(record.at_ns))
            self._believe(terms, record.at_ns, data.total_volume)
