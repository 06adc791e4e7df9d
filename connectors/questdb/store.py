"""The record in QuestDB. Every writer of bars and coverage goes through here.

QuestDB keeps the last write, so each of these reads what is stored before it replaces anything.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from connectors.questdb.reader import Reader, one_of
from connectors.questdb.writer import Refusal, Writer
from schemas import tables
from schemas.batches import Records
from schemas.events import Bar
from schemas.ranking import replacement, same_content
from schemas.settings import Settings
from schemas.tables import Coverage, RowT, Table

_BarKey = tuple[str, int]
_COVERAGE_COUNTERS = (
    *("stored_minutes", "tradeless_minutes", "ticks"),
    *("dropped_late", "duplicates", "simtrades", "whole"),
)


@dataclass
class Outcome:
    """`written` changed the record; `confirmed` were offered and found to be there already."""

    written: list[Bar] = field(default_factory=list)
    confirmed: list[Bar] = field(default_factory=list)
    refused: list[tuple[str, Refusal[Any]]] = field(default_factory=list)


def _key(bar: Bar) -> _BarKey:
    return bar.symbol, bar.ts_ns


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

    def save(self, records: Records) -> Outcome:
        """Ticks go before their bars, so that a stored bar can always be rebuilt."""
        outcome = Outcome()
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
        merged: dict[tuple[str, int, str], Coverage] = {}
        for row in rows:
            key = row.symbol, row.ts_ns, row.source
            merged[key] = _higher(row, merged[key]) if key in merged else row
        if merged:
            self.reader.wait_applied(tables.COVERAGE.name)
        for stored in self.reader.rows_around(tables.COVERAGE, [key[:2] for key in merged]):
            key = stored.symbol, stored.ts_ns, stored.source
            if key in merged:
                merged[key] = _higher(merged[key], stored)
                if merged[key] == stored:
                    del merged[key]
        self._write(tables.COVERAGE, list(merged.values()), outcome)
        return outcome

    def _save_bars_once(self, offered: Sequence[Bar], outcome: Outcome) -> list[Bar]:
        """Returns any bars that another writer stored at the same time, to be offered in turn."""
        table = tables.BARS_1M
        transactions = self.reader.transaction_count(table.name)
        self.reader.wait_applied(table.name)
        before = {_key(bar): bar for bar in self.reader.rows_around(table, map(_key, offered))}
        current, winners = before.copy(), []
        for bar in offered:
            stored = current.get(_key(bar))
            if winner := replacement(stored, bar):
                current[_key(bar)] = winner
                winners.append(winner)
            elif stored and same_content(stored, bar):
                outcome.confirmed.append(replace(stored, known_ns=bar.known_ns))
        # History first: after a crash between the two writes, the bar wins again and both repeat.
        winners = self._write(tables.BAR_REVISIONS, winners, outcome)
        latest = {_key(bar): bar for bar in winners}
        accepted = set(map(_key, self._write(table, list(latest.values()), outcome)))
        outcome.written += [bar for bar in winners if _key(bar) in accepted]
        if not accepted or self.reader.transaction_count(table.name) == transactions + 1:
            return []
        return self._rivals(latest, before)

    def _rivals(self, mine: dict[_BarKey, Bar], before: dict[_BarKey, Bar]) -> list[Bar]:
        """QuestDB has no locks, but a writer that raced with us left its bars in the history."""
        self.reader.wait_applied(tables.BAR_REVISIONS.name)
        sources = list({bar.source for bar in mine.values()})
        others = self.reader.rows_around(
            tables.BAR_REVISIONS, mine, f"NOT {one_of('source', sources)}", sources
        )
        rivals = [
            bar
            for bar in others
            if _key(bar) in mine
            and (_key(bar) not in before or bar.revision > before[_key(bar)].revision)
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


def _higher(row: Coverage, other: Coverage) -> Coverage:
    counters = {name: max(getattr(row, name), getattr(other, name)) for name in _COVERAGE_COUNTERS}
    return replace(row, **counters)
