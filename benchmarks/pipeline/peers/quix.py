"""Quix Streams with a tumbling window and no changelog. It runs in an environment of its own."""

import os
import sys
from collections.abc import Callable
from secrets import token_hex
from typing import Any

from quixstreams import Application
from quixstreams.sinks import BatchingSink, SinkBatch

from benchmarks.pipeline.peers.shared import Row, add_trade, connect, write_bar, write_tick


class QuestDBSink(BatchingSink):
    def __init__(self, write: Callable[..., None]) -> None:
        super().__init__()
        self._write, self._sender = write, connect()

    def write(self, batch: SinkBatch) -> None:
        for item in batch:
            self._write(self._sender, item)
        self._sender.flush()


def _fold(bar: Row, tick: Row) -> Row:
    return add_trade(bar, tick["contract"], tick["price"], tick["volume"])


def _write_window(sender: Any, item: Any) -> None:
    write_bar(sender, item.key.decode(), item.value["start"] * 10**6, item.value["value"])


def main(state_dir: str) -> None:
    app = Application(
        broker_address=os.environ["KAFKA_BOOTSTRAP_SERVERS"],
        consumer_group=token_hex(4),
        auto_offset_reset="earliest",
        use_changelog_topics=False,
        state_dir=state_dir,
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="WARNING",
    )
    topic = app.topic(
        "market.ticks.v1", timestamp_extractor=lambda tick, *_: tick["ts_ns"] // 10**6
    )
    ticks = app.dataframe(topic).filter(lambda message: message["type"] == "tick")
    ticks.sink(QuestDBSink(lambda sender, item: write_tick(sender, item.value)))
    windows = ticks.filter(lambda tick: not tick["simtrade"]).tumbling_window(60_000, 2000)
    bars = windows.reduce(_fold, lambda tick: _fold({}, tick)).final()
    bars.sink(QuestDBSink(_write_window))
    app.run()


if __name__ == "__main__":
    main(sys.argv[1])
