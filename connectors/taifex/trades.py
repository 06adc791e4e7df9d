"""The outright trades of a time-and-sales file, in time order."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from connectors.taifex import cells
from connectors.taifex.table import TITLES, RawTable, is_header, read_table
from market.contracts import Contract, from_taifex
from schemas.errors import InputError

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
_CONTRACT_COLUMNS = ("product", "month", "right", "strike")


@dataclass(frozen=True)
class Trades:
    """Parallel arrays. `contract` indexes `contracts`, and `volume` is in lots."""

    contracts: list[Contract]
    contract: Integers
    ts_ns: Integers
    seq: Integers
    price: Floats
    volume: Integers
    spread_rows: int

    def __len__(self) -> int:
        return len(self.ts_ns)


def read_trades(path: Path) -> Trades:
    table = read_table(path)
    reader = _ColumnReader(table)
    contracts, contract = reader.contracts()
    ts_ns = reader.parse("date", cells.date_ns, np.int64)
    ts_ns += reader.parse("time", cells.time_ns, np.int64)
    price = reader.parse("price", reader.number, np.float64)
    quantity = reader.parse("quantity", reader.quantity, np.int64)

    if "right" in table.columns:
        volume = _pair_sides(contract, ts_ns, price, quantity)
    else:
        volume = quantity // 2
    order = np.lexsort((ts_ns, contract))
    order = order[volume[order] > 0]
    seq = np.empty_like(ts_ns)
    seq[order] = _count_within_runs(contract[order], ts_ns[order])
    _check_order(reader, order, contract, seq, price)

    order = order[np.argsort(ts_ns[order], kind="stable")]
    columns = contract[order], ts_ns[order], seq[order], price[order], volume[order]
    return Trades(contracts, *columns, spread_rows=reader.spread_rows)


class _ColumnReader:
    """Parses the columns of the rows that hold outright trades."""

    def __init__(self, table: RawTable) -> None:
        self.table = table
        self._cells = {
            name: list(map(cells.clean, column.cells)) for name, column in table.columns.items()
        }
        self.number = cells.number_reader(self._cells["price"], table.separator)
        blank = np.logical_and.reduce([self._where(name, _is_empty) for name in table.columns])
        # Files joined end to end repeat their header.
        titles = [is_header(cell.encode("latin-1")) for cell in table.columns["date"].cells]
        header = np.array(titles)[table.columns["date"].codes]
        spread = self._where("month", cells.is_spread)
        self.spread_rows = int(spread.sum())
        self.rows = np.flatnonzero(~(blank | header | spread))

    def _where(self, name: str, test: Callable[[str], bool]) -> NDArray[np.bool_]:
        verdicts = np.array(list(map(test, self._cells[name])), dtype=np.bool_)
        return verdicts[self.table.columns[name].codes]

    def parse(self, name: str, read: Callable[[str], object], kind: type) -> NDArray[Any]:
        codes, texts = self.table.columns[name].codes[self.rows], self._cells[name]
        values: NDArray[Any] = np.zeros(len(texts), dtype=kind)
        # Cells are numbered as they first appear, so the first error is on the earliest line.
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            try:
                values[code] = read(texts[code])
            except InputError as error:
                row = int(self.rows[np.argmax(codes == code)])
                raise self.table.error(row, f"{name} ({TITLES[name]}): {error}") from None
        return values[codes]

    def quantity(self, cell: str) -> int:
        quantity = self.number(cell)
        if not quantity.is_integer():
            raise InputError(f"{cell!r} is not a whole number")
        if quantity % 2 and "right" not in self.table.columns:
            raise InputError(f"{cell!r} is odd, but it should count both buyer and seller")
        return int(quantity)

    def contracts(self) -> tuple[list[Contract], Integers]:
        names = [name for name in _CONTRACT_COLUMNS if name in self.table.columns]
        combined = np.zeros(len(self.rows), dtype=np.int64)
        for name in names:
            combined = combined * len(self._cells[name]) + self.table.columns[name].codes[self.rows]
        _, firsts, spelling = np.unique(combined, return_index=True, return_inverse=True)
        spelt = [self._contract_at(row, names) for row in self.rows[firsts].tolist()]
        contracts = sorted(set(spelt), key=str)
        index = {contract: number for number, contract in enumerate(contracts)}
        return contracts, np.array([index[each] for each in spelt], dtype=np.int64)[spelling]

    def _contract_at(self, row: int, names: list[str]) -> Contract:
        parts = {name: self._cells[name][self.table.columns[name].codes[row]] for name in names}
        try:
            return from_taifex(**parts | {"month": cells.month(parts["month"])})
        except InputError as error:
            raise self.table.error(row, str(error)) from None


def _is_empty(cell: str) -> bool:
    return not cell.strip("-")


def _run_starts(*keys: NDArray[Any]) -> Integers:
    """For each item, the index at which its run of equal keys begins."""
    begins = np.ones(len(keys[0]), dtype=np.bool_)
    begins[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.maximum.accumulate(np.where(begins, np.arange(len(begins)), 0))


def _count_within_runs(*keys: NDArray[Any]) -> Integers:
    return np.arange(len(keys[0])) - _run_starts(*keys)


def _pair_sides(contract: Integers, ts_ns: Integers, price: Floats, quantity: Integers) -> Integers:
    """An options file has a row for each side. Give each the lots that it completes."""
    order = np.lexsort((price, ts_ns, contract))
    sides = quantity[order]
    before = np.cumsum(sides) - sides
    before -= before[_run_starts(contract[order], ts_ns[order], price[order])]
    volume = np.empty_like(quantity)
    volume[order] = (before + sides) // 2 - before // 2
    return volume


def _check_order(
    reader: _ColumnReader, order: Integers, contract: Integers, seq: Integers, price: Floats
) -> None:
    """Only the file's order tells which of a second's trades came first, so it must be TAIFEX's."""
    later, earlier = order[1:], order[:-1]
    moved = later[(contract[later] == contract[earlier]) & (later < earlier)]
    order_matters = contract[later[(seq[later] > 0) & (price[later] != price[earlier])]]
    spoilt = moved[np.isin(contract[moved], order_matters)]
    if len(spoilt):
        raise reader.table.error(
            int(reader.rows[spoilt.min()]),
            "this contract's rows are out of time order, so the order of trades within a second "
            "is lost; use the file as published, not sorted",
        )
