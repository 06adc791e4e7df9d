"""Keeps this release's recovery state for later releases' tests. The ticks are synthetic.

python -m tests.upgrades.save_snapshot
"""

import re
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.chaos.machines import own_stack
from tests.support.events import mark, tick
from tests.support.servers import Servers

FOLDER = Path(__file__).with_name("snapshots")
DAY = "2024-12-20"
BEFORE_THE_UPGRADE = [
    mark(f"{DAY} 08:45"),
    tick(f"{DAY} 08:45:10", 100, 2, total_volume=2, tick_type=1),  # Past revising at 08:49.
    tick(f"{DAY} 08:47:30", 103, 1, total_volume=6, tick_type=2),  # Closed, and 3 lots short.
    tick(f"{DAY} 08:49:20", 105, 4, total_volume=11, tick_type=1),  # Open.
    tick(f"{DAY} 08:49:10", 104, 1, total_volume=7, tick_type=2),  # Out of order.
]


def _postdate(state):
    """Last heard in 2100, or the stream would have fallen silent before a test resumes it."""
    return state and re.sub(rb'"heard_ms":\d{13}', b'"heard_ms":4102444800000', state)


def _dump(path):
    with closing(sqlite3.connect(path)) as database:
        database.create_function("postdate", 1, _postdate)
        database.execute("UPDATE snaps SET ser_change = postdate(ser_change)")
        [(schema_version,)] = database.execute("PRAGMA user_version")
        return "\n".join([*database.iterdump(), f"PRAGMA user_version = {schema_version};", ""])


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with own_stack(folder / "stack") as stack, Servers(stack, folder / "home") as servers:
            servers.publish(BEFORE_THE_UPGRADE)
            servers.run_bars()
            dump = _dump(servers.settings.recovery_dir("bars") / "part-0.sqlite3")
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{version('twtick')}.sql").open("x") as file:
        file.write(dump)


if __name__ == "__main__":
    main()
