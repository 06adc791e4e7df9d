"""The arithmetic and the writes that the Python peers have in common."""

import os
from typing import Any

from questdb import Sender, TimestampNanos

Row = dict[str, Any]
_TICK_NAMES = ("symbol", "contract", "source", "status")
_TICK_VALUES = ("simtrade", "seq", "recv_ns", "price", "volume", "total_volume", "tick_type", "rev")
_BAR_VALUES = ("open", "high", "low", "close", "volume", "tick_count")


def connect() -> Sender:
    """Flushes are as large as twtick's when it is behind, which is what QuestDB likes."""
    address = os.environ["QUESTDB_URL"].removeprefix("http://")
    sender = Sender.from_conf(
        f"http::addr={address};auto_flush_rows=100000;auto_flush_interval=off;"
    )
    sender.establish()
    return sender


def add_trade(bar: Row, contract: str, price: float, volume: int) -> Row:
    if not bar:
        bar.update(open=price, high=price, low=price, volume=0, turnover=0.0, tick_count=0)
    bar["high"], bar["low"] = max(bar["high"], price), min(bar["low"], price)
    bar["close"], bar["contract"] = price, contract
    bar["volume"] += volume
    bar["turnover"] += price * volume
    bar["tick_count"] += 1
    return bar


def write_tick(sender: Sender, tick: Row) -> None:
    sender.row(
        "ticks",
        symbols={name: tick[name] for name in _TICK_NAMES},
        columns={name: tick[name] for name in _TICK_VALUES},
        at=TimestampNanos(tick["ts_ns"]),
    )


def write_bar(sender: Sender, symbol: str, minute_ns: int, bar: Row) -> None:
    sender.row(
        "bars_1m",
        symbols={"symbol": symbol, "contract": bar["contract"]},
        columns={name: bar[name] for name in _BAR_VALUES}
        | {"vwap": bar["turnover"] / bar["volume"]},
        at=TimestampNanos(minute_ns),
    )
