"""What a session is checked against: TAIFEX's own trade file, or the vendor's kbars."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np

from connectors.shioaji.history import UnlistedError
from connectors.taifex.trades import Trades, read_trades
from market.contracts import parse_contract
from market.expiry import SessionKind
from market.sessions import exchange_date, session_at
from schemas.audit import Reference
from schemas.errors import TwtickError
from schemas.events import FILE_SOURCE, Bar, Tick
from schemas.instants import MINUTE_NS, midnight_ns
from twtick.backfill.history import History, SessionKbars
from twtick.backfill.ledger import Ledger
from twtick.backfill.record import Record
from twtick.backfill.stored_ticks import repairs_from

# An earlier copy holds only the night, and the archive would keep it for good.
_PUBLISHED_AT_NS = 17 * 60 * MINUTE_NS
# A file with this many products is the whole market, so one that it lacks did not trade.
_WHOLE_MARKET_PRODUCTS = 100


class NoReferenceError(TwtickError):
    """This reference has nothing to say of a session; the message says why."""


class OutOfScopeError(NoReferenceError):
    """The session is not one that the reference was meant to cover."""


@dataclass
class Sample:
    """A reference's view of one session. `repairs` are those of `bars` that may be stored."""

    reference: Reference
    bars: dict[int, Bar]
    repairs: list[Bar]
    ticks: list[Tick] = field(default_factory=list)
    outside: list[Bar] = field(default_factory=list)


Sampler = Callable[[Ledger], Sample]


def is_future(ledger: Ledger) -> bool:
    contract = parse_contract(ledger.contract)
    return contract is not None and not contract.right


def sample_kbars(history: History, ledger: Ledger) -> Sample:
    try:
        kbars = SessionKbars.fetch(history, ledger)
    except UnlistedError as error:
        raise NoReferenceError(str(error)) from None
    if not kbars.bars:
        raise NoReferenceError("the vendor has no kbars for it")
    if kbars.half_published:
        raise NoReferenceError("the vendor has published only the hours before midnight")
    return Sample("kbars", kbars.bars, kbars.repairs(kbars.bars), outside=kbars.outside)


class TradeFile:
    def __init__(self, record: Record, trades: Trades) -> None:
        self._record, self._trades = record, trades
        order = np.argsort(trades.contract, kind="stable")
        bounds = np.cumsum(np.bincount(trades.contract, minlength=len(trades.contracts)))
        self._rows = dict(zip(map(str, trades.contracts), np.split(order, bounds), strict=False))
        self._roots = {contract.root for contract in trades.contracts}
        self._has_futures = any(not contract.right for contract in trades.contracts)
        self._sessions: set[tuple[date, SessionKind]] = set()
        for contract, rows in self._rows.items():
            times = trades.ts_ns[rows]
            while len(times):
                session = session_at(record.calendar, contract, int(times[0]))
                self._sessions.add((session.day, session.kind))
                times = times[times >= session.reach_end_ns]

    def sample(self, ledger: Ledger) -> Sample:
        session, name, trades = ledger.session, ledger.contract, self._trades
        if not self._covers(ledger):
            raise OutOfScopeError("TAIFEX's file does not cover it")
        rows = self._rows.get(name, np.empty(0, dtype=np.int64))
        rows = rows[
            (session.start_ns <= trades.ts_ns[rows]) & (trades.ts_ns[rows] < session.end_ns)
        ]
        columns = (
            each[rows].tolist() for each in (trades.ts_ns, trades.seq, trades.price, trades.volume)
        )
        ticks = [
            Tick(ts_ns, ledger.symbol, name, FILE_SOURCE, FILE_SOURCE, *trade)
            for ts_ns, *trade in zip(*columns, strict=True)
        ]
        bars = repairs_from(self._record, ticks)
        return Sample("taifex", {bar.ts_ns: bar for bar in bars}, bars, ticks)

    def _covers(self, ledger: Ledger) -> bool:
        contract = parse_contract(ledger.contract)
        if contract is None or (ledger.session.day, ledger.session.kind) not in self._sessions:
            return False
        whole_market = self._has_futures and len(self._roots) >= _WHOLE_MARKET_PRODUCTS
        return contract.root in self._roots or (whole_market and not contract.right)


class DownloadedFiles:
    """`fetch` gives the path of the futures file that TAIFEX names after a day."""

    def __init__(self, record: Record, fetch: Callable[[date], Path]) -> None:
        self._record, self._fetch = record, fetch
        # A day's session and its night are in two files.
        self._file = lru_cache(maxsize=2)(self._read)

    def sample(self, ledger: Ledger) -> Sample:
        if not is_future(ledger):
            raise NoReferenceError("TAIFEX's trade file holds only futures")
        day = exchange_date(ledger.calendar, ledger.symbol, ledger.session.start_ns)
        if ledger.now_ns < midnight_ns(day) + _PUBLISHED_AT_NS:
            raise NoReferenceError(f"TAIFEX's file for {day} is not out until 17:00")
        file = self._file(day)
        if isinstance(file, str):
            raise NoReferenceError(file)
        try:
            return file.sample(ledger)
        except OutOfScopeError as error:
            raise NoReferenceError(str(error)) from None

    def _read(self, day: date) -> TradeFile | str:
        """A failure is remembered too, so that each symbol does not ask the site again."""
        try:
            return TradeFile(self._record, read_trades(self._fetch(day)))
        except TwtickError as error:
            return str(error)
