"""Rebuilds the minutes whose stored ticks were corrected."""

import time
from collections.abc import Callable, Sequence

from connectors.questdb.reader import time_range
from connectors.questdb.store import Outcome, Store
from schemas import tables
from schemas.events import Bar, Tick
from schemas.instants import MINUTE_NS

# One source's ticks of a minute, the bar stored for it and the time, to the bar that replaces it.
Correct = Callable[[Sequence[Tick], Bar | None, int], Bar | None]


def save_corrected(
    store: Store, minutes: Sequence[tuple[str, str, int]], correct: Correct, outcome: Outcome
) -> None:
    """Overwrite the bar of each (symbol, source, minute_ns), whose ticks have been written."""
    if not minutes:
        return
    reader = store.reader
    reader.wait_applied(tables.TICKS.name)
    reader.wait_applied(tables.BARS_1M.name)
    bars = []
    for symbol, source, minute_ns in dict.fromkeys(minutes):
        where = f"{time_range(minute_ns, minute_ns + MINUTE_NS)} AND symbol = %s"
        ticks = reader.rows(
            tables.TICKS, f"{where} AND source = %s", [symbol, source], stream=source
        )
        stored = reader.rows(tables.BARS_1M, where, [symbol])
        bars.append(correct(ticks, next(iter(stored), None), time.time_ns()))
    store.save_bars([bar for bar in bars if bar], outcome)
