"""The record as repairs see it: ledgers out, mends in."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from connectors.questdb.reader import time_range
from connectors.questdb.store import Outcome, Store
from operators.rules import BarRules
from schemas import tables
from schemas.audit import COVERAGE_CHECKS, GAPS, RECORD_SOURCE
from schemas.events import Bar
from schemas.ranking import replacement
from schemas.settings import Settings
from schemas.tables import Coverage, RowT, Table
from twtick.backfill.ledger import Ledger
from twtick.backfill.shelf import Shelf, of_symbols

READ_TABLES = (
    *(tables.TICKS.name, tables.BARS_1M.name, tables.COVERAGE.name, tables.CONTRACT_MAP.name),
    *(tables.OPS_EVENTS.name, GAPS.name, COVERAGE_CHECKS.name),
)


class Record:
    """With `dry_run` nothing is written, while ledgers change just as if it had been."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        clock: Callable[[], int] = time.time_ns,
        on_bars: Callable[[list[Bar]], object] | None = None,
        dry_run: bool = False,
    ) -> None:
        self.reader, self.clock, self.dry_run = store.reader, clock, dry_run
        self.rules = BarRules.of(settings, show_forming=False)
        self.calendar = self.rules.calendar
        self.bars_written = 0
        self._store, self._on_bars = store, on_bars

    def wait_applied(self) -> None:
        """Return once every acknowledged write is visible. Fails while a table is suspended."""
        for table in READ_TABLES:
            self.reader.wait_applied(table)

    def stored_spans(
        self, symbols: Collection[str] | None, where: str = "true"
    ) -> dict[str, tuple[int, int]]:
        """The first and last minute of each symbol that has a bar."""
        condition, values = of_symbols(symbols)
        found = self.reader.query(
            "SELECT symbol, min(ts::long), max(ts::long) FROM bars_1m "
            f"WHERE {where} AND {condition} AND status != 'void'",
            values,
        )
        return {symbol: (first_ns, last_ns) for symbol, first_ns, last_ns in found}

    def stored_symbols(self, start_ns: int, end_ns: int) -> list[str]:
        return sorted(self.stored_spans(None, time_range(start_ns, end_ns)))

    def ledgers(
        self, symbols: Collection[str], start_ns: int, end_ns: int, and_stored: bool = False
    ) -> list[Ledger]:
        """Each session of `symbols` that overlaps the range; with `and_stored`, any with a bar."""
        shelf = Shelf(self.calendar, self.clock(), start_ns, end_ns)
        return shelf.load(self.reader, symbols, and_stored)

    def mend(self, offers: Mapping[Ledger, Iterable[Bar]]) -> list[Bar]:
        """Offer bars under "the fullest bar wins". None is ever written outside its session."""
        now_ns = self.clock()
        homes: dict[tuple[str, int], Ledger] = {}
        winners = []
        for ledger, bars in offers.items():
            for bar in bars:
                winner = replacement(ledger.bars.get(bar.ts_ns), bar)
                if winner and ledger.holds(bar.ts_ns):
                    homes[bar.symbol, bar.ts_ns] = ledger
                    # The store ranks it again, against whatever is there by then.
                    winners.append(replace(winner if self.dry_run else bar, known_ns=now_ns))
        written = self.save_bars(winners)
        for bar in written:
            if home := homes.get((bar.symbol, bar.ts_ns)):
                home.put_bar(bar)
        return written

    def save_bars(self, bars: list[Bar]) -> list[Bar]:
        """Returns those that changed the record."""
        if bars and not self.dry_run:
            bars = self._store.save_bars(bars).without_refusals().written
            if bars and self._on_bars:
                self._on_bars(bars)
        self.bars_written += len(bars)
        return bars

    def write(self, table: Table[RowT], rows: Sequence[RowT]) -> None:
        if rows and not self.dry_run:
            refusals = self._store.writer.write(table, rows)
            Outcome(refused=[(table.name, refusal) for refusal in refusals]).without_refusals()

    def save_coverage(self, rows: Sequence[Coverage]) -> None:
        if rows and not self.dry_run:
            self._store.save_coverage(rows).without_refusals()

    def save_findings(self, ledgers: Collection[Ledger]) -> None:
        """The cases that changed, and coverage as it now stands."""
        changed = [ledger.cases[key] for ledger in ledgers for key in ledger.changed_cases]
        self.write(GAPS, changed)
        self.save_coverage([row for ledger in ledgers for row in _raised_coverage(ledger)])


def _raised_coverage(ledger: Ledger) -> list[Coverage]:
    session, tradeless = ledger.session, len(ledger.tradeless())
    stored = sum(map(session.expects, ledger.traded()))
    rows = [
        replace(row, tradeless_minutes=tradeless)
        for row in ledger.coverage
        if row.tradeless_minutes < tradeless
    ]
    counted = max((row.stored_minutes for row in ledger.coverage), default=-1)
    if stored > counted and (stored or tradeless):
        key = session.start_ns, ledger.symbol, RECORD_SOURCE
        rows.append(Coverage(*key, session.kind, session.expected_count, stored, tradeless))
    return rows
