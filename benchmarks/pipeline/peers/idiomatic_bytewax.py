"""An item a tick, pydantic and `fold_window`: `python -m bytewax.run` this module."""

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from bytewax import operators as op
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from pydantic import BaseModel

from benchmarks.pipeline.peers.shared import add_trade, connect, write_bar, write_tick

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Message(BaseModel):
    type: str
    ts: datetime
    ts_ns: int
    source: str
    symbol: str = ""
    contract: str = ""
    seq: int = 0
    price: float = 0
    volume: int = 0
    recv_ns: int | None = None
    total_volume: int | None = None
    tick_type: int = 0
    simtrade: bool = False
    rev: int = 0
    status: str = "ok"


class _Rows(StatelessSinkPartition[Any]):
    def __init__(self, write: Callable[..., None]) -> None:
        self._write, self._sender = write, connect()

    def write_batch(self, items: list[Any]) -> None:
        for item in items:
            self._write(self._sender, item)

    def close(self) -> None:
        self._sender.close()


class QuestDBSink(DynamicSink[Any]):
    def __init__(self, write: Callable[..., None]) -> None:
        self._write = write

    def build(self, step_id: str, worker_index: int, worker_count: int) -> _Rows:
        return _Rows(self._write)


def _write_window(sender: Any, item: Any) -> None:
    symbol, (minute, bar) = item
    write_bar(sender, symbol, minute * 60 * 10**9, bar)


flow = Dataflow("idiomatic")
source = KafkaSource(
    [os.environ["KAFKA_BOOTSTRAP_SERVERS"]],
    ["market.ticks.v1"],
    tail=False,
    batch_size=1000,
    add_config={"fetch.queue.backoff.ms": "10"},
)
messages = op.input("kafka", flow, source)
decoded = op.map("decode", messages, lambda message: Message.model_validate_json(message.value))
ticks = op.filter("ticks", decoded, lambda message: message.type == "tick")
op.output("store_ticks", ticks, QuestDBSink(lambda sender, tick: write_tick(sender, vars(tick))))
trades = op.filter("trades", ticks, lambda tick: not tick.simtrade)
windows = fold_window(
    "bars",
    op.key_on("by_symbol", trades, lambda tick: tick.symbol),
    # System time stands still, or a replay's quiet symbols would lose ticks as late.
    EventClock(
        lambda tick: tick.ts.astimezone(UTC), timedelta(seconds=2), lambda: EPOCH, lambda _: None
    ),
    TumblingWindower(timedelta(minutes=1), EPOCH),
    dict,
    lambda bar, tick: add_trade(bar, tick.contract, tick.price, tick.volume),
    lambda first, second: first | second,
)
op.output("store_bars", windows.down, QuestDBSink(_write_window))
