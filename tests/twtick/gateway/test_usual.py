"""The short cuts that make the gateway fast change no verdict."""

import random
from unittest.mock import patch

import pytest

from market.calendar import Calendar
from tests.support.feeds import raws, source, trade
from twtick.gateway.core import Core
from twtick.gateway.ledger import Ledger
from twtick.gateway.table import Table

NOW_NS = 1_782_871_200 * 10**9  # 10:00 on 2026-07-01.
ODDITIES = [
    {"price": 22000.5},
    {"price": 0},
    {"volume": 0},
    {"simtrade": True},
    {"contract": "MXFG6"},
    {"total_volume": 0},
    {"total_volume": None},
    {"prev": 0},
    {"ts": "09:00:00"},
    {"ts": "08:00:00"},
    {"ts": "13:00:00"},
    {"ts": "09:59:6"},
]


def play(seed, sealing):
    chance, core, last, seen = random.Random(seed), Core(Ledger(), Calendar()), 0, []
    for _ in range(30):
        events = []
        for seq in range(last + 1, last + chance.choice([2, 3, 8, 300])):
            fields = {"ts": f"09:{seq // 180:02d}:{seq // 3 % 60:02d}", "total_volume": seq}
            fields |= chance.choice(ODDITIES) if chance.random() < 0.3 / (seq - last) ** 2 else {}
            events.append(trade(seq, fields.pop("ts"), **fields))
        if chance.random() < 0.1:
            events.append(trade(last or 1, volume=9))
        verdict = core.offer(source(), raws(events), NOW_NS)
        last = verdict.reply.acks.get("TXF", last)
        seen += [verdict.reply, +verdict.outcomes]
        seen += [record for run in verdict.runs for record in run.records()]
        if sealing:
            core.history.seal(verdict.runs)
    return seen


@pytest.mark.parametrize("seed", range(8))
def test_columns_and_sealed_runs_give_what_one_event_at_a_time_does(seed):
    with patch.object(Table, "accept_usual", return_value=False):
        expected = play(seed, sealing=False)

    assert play(seed, sealing=True) == expected
