"""The record in QuestDB. Every writer of bars and coverage goes through here.

QuestDB keeps the last write, so each of these reads what is stored before it replaces anything.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, Self

from msgspec.structs import astuple, replace

from connectors.questdb.reader import Reader, time_range
from connectors.questdb.writer import Refusal, TickBuffer, Writer
from schemas import tables
from schemas.batches import Records
from schemas.errors import TwtickError
from schemas.events import Bar
from schemas.instants import DAY_NS
from schemas.ranking import may_be_own_revision, replacement, same_content
from schemas.settings import Settings
from schemas.tables import Coverage, RowT, Table

_BarKey = tuple[str, int]


@dataclass
class Outcome:
    """`written` changed the record; `confirmed` were offered and found to be there already."""

    written: list[Bar] = field(default_factory=list)
    confirmed: list[Bar] = field(default_factory=list)
    refused: list[tuple[str, Refusal[Any]]] = field(default_factory=list)

    def without_refusals(self) -> Self:
        """For writers with no DLQ, to whom a refused row is an error."""
        for table, (row, reason) in self.refused[:1]:
            raise TwtickError(f"QuestDB refused a row of {table}: {row}: {reason}")
        return self


_key: Callable[[Bar], _BarKey] = attrgetter("symbol", "ts_ns")
_coverage_key = attrgetter("symbol", "ts_ns", "source")


class Store:
    """Each method is safe to call again with the same rows, as after `UnavailableError`."""

    def __init__(self, settings: Settings) -> None:
        self.reader = Reader(settings)
        self.writer = Writer(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.reader.close()
        self.writer.close()

    def save(self, records: Records, buffered: TickBuffer | None = None) -> Outcome:
        """Ticks go before their bars, so that a stored bar can always be rebuilt."""
        outcome = Outcome()
        if buffered:
            refusals = self.writer.write_buffer(buffered)
            outcome.refused += [(tables.TICKS.name, refusal) for refusal in refusals]
        self._write(tables.TICKS, records.ticks, outcome)
        self._write(tables.BIDASK, records.books, outcome)
        self._write(tables.OPS_EVENTS, records.ops, outcome)
        self._write(tables.CONTRACT_MAP, records.mappings, outcome)
        self.save_bars(records.bars, outcome)
        self.save_coverage(records.coverage, outcome)
        return outcome

    def save_bars(self, offered: Sequence[Bar], outcome: Outcome | None = None) -> Outcome:
        """Store each bar that outranks the stored one. A pinned bar is an explicit overwrite."""
        outcome = outcome or Outcome()
        while offered:
            offered = self._save_bars_once(offered, outcome)
        return outcome

    def save_coverage(self, rows: Iterable[Coverage], outcome: Outcome | None = None) -> Outcome:
        """Counters only rise, so a run that saw part of a session cannot lower them."""
        outcome = outcome or Outcome()
        offers: dict[tuple[str, int, str], list[Coverage]] = defaultdict(list)
        for row in rows:
            offers[_coverage_key(row)].append(row)
        if not offers:
            return outcome
        self.reader.wait_applied(tables.COVERAGE.name)
        found = self.reader.rows_around(tables.COVERAGE, [key[:2] for key in offers])
        stored = {_coverage_key(row): row for row in found}
        merged = (_highest(stored.get(key), offered) for key, offered in offers.items())
        changed = [row for row in merged if row != stored.get(_coverage_key(row))]
        self._write(tables.COVERAGE, changed, outcome)
        return outcome

    def _save_bars_once(self, offered: Sequence[Bar], outcome: Outcome) -> list[Bar]:
        """Returns any bars that another writer stored at the same time, to be offered in turn."""
        table = tables.BARS_1M
        transactions = self.reader.transaction_count(table.name)
        self.reader.wait_applied(table.name)
        keys = list(map(_key, offered))
        before = {_key(bar): bar for bar in self._stored_bars(keys)}
        current = before.copy()
        winners: list[Bar] = []
        for key, bar in zip(keys, offered, strict=True):
            stored = current.get(key)
            winner = replacement(stored, bar)
            if stored and not winner and self._is_unheard_revision(stored, bar, winners):
                winner = replace(bar, revision=stored.revision + 1)
            if winner:
                current[key] = winner
                winners.append(winner)
            elif stored and same_content(stored, bar):
                outcome.confirmed.append(replace(stored, known_ns=bar.known_ns))
        # History first: after a crash between the two writes, the bar wins again and both repeat.
        winners = self._write(tables.BAR_REVISIONS, winners, outcome)
        latest = dict(zip(map(_key, winners), winners, strict=True))
        accepted = self._write(table, list(latest.values()), outcome)
        if len(accepted) < len(latest):
            kept = set(map(_key, accepted))
            winners = [bar for bar in winners if _key(bar) in kept]
        outcome.written += winners
        if not accepted or self.reader.transaction_count(table.name) == transactions + 1:
            return []
        return self._rivals(latest, before)

    def _stored_bars(self, keys: list[_BarKey]) -> list[Bar]:
        """Most bars come after their symbol's newest of that day, and then no row is fetched."""
        times = {ts_ns for _, ts_ns in keys}
        newest: dict[tuple[str, int], int] = {}
        for day, same_day in groupby(sorted(times), lambda ts_ns: ts_ns // DAY_NS):
            minutes = list(same_day)
            span = time_range(minutes[0], minutes[-1] + 1)
            found = self.reader.query(f"SELECT symbol, max(ts::long) FROM bars_1m WHERE {span}")
            newest |= {(symbol, day): ts_ns for symbol, ts_ns in found}
        doubtful = [key for key in keys if key[1] <= newest.get((key[0], key[1] // DAY_NS), -1)]
        return self.reader.rows_around(tables.BARS_1M, doubtful)

    def _is_unheard_revision(self, stored: Bar, offered: Bar, unwritten: list[Bar]) -> bool:
        """A stream's new word on its own bar stands; a replay of an old one is in the history."""
        if not may_be_own_revision(stored, offered) or same_content(stored, offered):
            return False
        self.reader.wait_applied(tables.BAR_REVISIONS.name)
        history = self.reader.rows_around(tables.BAR_REVISIONS, [_key(stored)])
        history += [bar for bar in unwritten if _key(bar) == _key(stored)]
        earlier = [bar for bar in history if bar.revision <= stored.revision]
        contested = any(bar.source != offered.source for bar in earlier)
        return contested and not any(same_content(bar, offered) for bar in earlier)

    def _rivals(self, mine: dict[_BarKey, Bar], before: dict[_BarKey, Bar]) -> list[Bar]:
        """QuestDB has no locks, but a writer that raced with us left its bars in the history."""
        self.reader.wait_applied(tables.BAR_REVISIONS.name)
        others: list[Bar] = []
        for source in {bar.source for bar in mine.values()}:
            keys = {key for key, bar in mine.items() if bar.source == source}
            found = self.reader.rows_around(tables.BAR_REVISIONS, keys, "source != %s", [source])
            others += [bar for bar in found if _key(bar) in keys]
        rivals = [
            bar
            for bar in others
            if _key(bar) not in before or bar.revision > before[_key(bar)].revision
        ]
        # Whose write came last is unknown, so ours compete again too.
        return [mine[_key(bar)] for bar in rivals] + rivals

    def _write(self, table: Table[RowT], rows: list[RowT], outcome: Outcome) -> list[RowT]:
        """Returns the rows that were accepted."""
        refusals = self.writer.write(table, rows)
        if not refusals:
            return rows
        outcome.refused += [(table.name, refusal) for refusal in refusals]
        refused = {id(refusal.row) for refusal in refusals}
        return [row for row in rows if id(row) not in refused]


def _highest(stored: Coverage | None, offered: list[Coverage]) -> Coverage:
    """Each column's highest value. Only the expected minutes can fall, when a day is closed."""
    columns = zip(*map(astuple, [stored, *offered] if stored else offered), strict=True)
    return replace(Coverage(*map(max, columns)), expected_minutes=offered[-1].expected_minutes)
