import pytest

from operators.corrected_bars import corrected_bar
from operators.rules import BarRules
from tests.support.events import bar, tick


def corrected(stored, *ticks):
    sent = [tick("09:00:01", source="beta", seq=seq, **fields) for seq, fields in enumerate(ticks)]
    found = corrected_bar(BarRules(), sent, stored, 0)
    return found and (found.volume, found.status, found.pinned)


@pytest.mark.parametrize("tick_count", [60, None])
@pytest.mark.parametrize(
    "ticks", [[{"status": "void", "rev": 1}], [{"volume": 2}, {"volume": 2, "rev": 1}]]
)
def test_a_source_that_missed_trades_leaves_a_fuller_bar_alone(ticks, tick_count):
    assert corrected(bar("09:00", volume=120, tick_count=tick_count), *ticks) is None


def test_a_cancel_counts_though_the_other_source_splits_its_trades_finer():
    stored = bar("09:00", volume=9, tick_count=9)
    cancelled = {"volume": 5, "status": "void", "rev": 1}
    assert corrected(stored, {"volume": 4}, cancelled) == (4, "ok", True)


def test_a_lowered_volume_counts_from_a_source_that_saw_every_trade():
    stored = bar("09:00", volume=51, tick_count=2)
    assert corrected(stored, {"volume": 1}, {"volume": 5, "rev": 1}) == (6, "ok", True)


def test_cancelling_the_only_trade_voids_the_bar():
    stored = bar("09:00", volume=3, tick_count=1)
    assert corrected(stored, {"volume": 3, "status": "void", "rev": 1}) == (0, "void", True)


def test_a_source_always_corrects_its_own_bar():
    stored = bar("09:00", volume=50, tick_count=2, source="beta")
    assert corrected(stored, {"volume": 5, "rev": 1}) == (5, "ok", True)
