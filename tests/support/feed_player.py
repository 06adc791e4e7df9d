"""A source's own program: plays trades into the gateway, going on from where it was killed.

It prints how far each table is acknowledged, so that a test knows what must never be lost.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from twtick import Feeder

_STRIDE = 250
_FIVE_MINUTES_NS = 300 * 10**9


def play(url, name, key, outbox, trades_path, allowance_path):
    """It plays no further than the allowance file says, so kills land all through the day."""
    trades = json.loads(Path(trades_path).read_text())
    tables = sorted({contract for contract, *_ in trades})
    counts, allowed = Counter(), 0
    with Feeder(url, name, key, tables=tables, outbox=outbox, replay=True) as feeder:
        done = {table: feeder.last_number(table) for table in tables}
        for played, (contract, ts_ns, price, volume, total) in enumerate(trades):
            counts[contract] += 1
            if counts[contract] <= done[contract]:
                continue
            while played >= allowed:
                allowed = int(Path(allowance_path).read_text() or 0)
                print(
                    json.dumps({table: feeder.acknowledged(table) for table in tables}), flush=True
                )
                time.sleep(0.1 * (played >= allowed))
            feeder.tick(contract, ts_ns, contract, price, volume, total_volume=total)
            if not played % _STRIDE:
                print(
                    json.dumps({table: feeder.acknowledged(table) for table in tables}), flush=True
                )
        feeder.advance(trades[-1][1] + _FIVE_MINUTES_NS)
        feeder.flush()


if __name__ == "__main__":
    play(*sys.argv[1:])
