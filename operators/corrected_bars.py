"""The bar of a minute in which a tick was corrected or cancelled."""

from collections.abc import Sequence

from msgspec.structs import replace

from operators.rebuild import rebuild_bars
from operators.rules import BarRules
from schemas.events import Bar, Tick


def corrected_bar(
    rules: BarRules, ticks: Sequence[Tick], stored: Bar | None, known_ns: int
) -> Bar | None:
    """A pinned bar of one source's stored ticks of one minute. None if nothing is to change."""
    if stored and ticks and stored.source != ticks[0].source and _saw_less(ticks, stored):
        return None
    bars = rebuild_bars(ticks, rules, known_ns)
    if not bars:
        return _voided(stored, ticks[0].source, known_ns) if stored and ticks else None
    [bar] = bars
    if stored is not None and stored.source == bar.source:
        # A correction brings back none of the ticks that were lost.
        status = "short" if stored.status == "short" else bar.status
        bar = replace(bar, status=status, volume_gap=stored.volume_gap)
    return replace(bar, pinned=True)


def _saw_less(ticks: Sequence[Tick], other: Bar) -> bool:
    """Whether the source missed trades that `other` has. Those that it cancelled, it saw.

    Either measure alone would mislead: a correction can lower the lots, and vendors merge trades.
    """
    lots = [tick.volume for tick in ticks if not tick.simtrade]
    return sum(lots) < other.volume and (other.tick_count is None or len(lots) < other.tick_count)


def _voided(stored: Bar, source: str, known_ns: int) -> Bar:
    """QuestDB cannot delete a row, so the bar stays and says that none of its trades stands."""
    prices = stored.open, stored.high, stored.low, stored.close
    return Bar(
        *(stored.ts_ns, stored.symbol, stored.contract, source, *prices),
        volume=0,
        tick_count=0,
        status="void",
        pinned=True,
        known_ns=known_ns,
    )
