"""One session of a real TAIFEX day as a feed would send it: with stragglers and repeats."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.support.data import reference_trades

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS
PARTITIONS = range(4)
SOURCE = "chaos"

_PRODUCTS = r"(TXF|MXF|TMF|EXF|FXF|CDF)\d{6}"
_SESSIONS = {"day": ("08:45", 301), "night": ("15:00", 841)}
_CONTRACTS = 8
_MARK_EVERY_NS = 30 * SECOND_NS
_LATE_SHARE, _REPEAT_SHARE = 0.01, 0.005
# Long enough that some ticks revise a bar and some come too late for it.
_LONGEST_DELAY_SECONDS = 180
_TICK_FIELDS = ["symbol", "ts_ns", "seq", "price", "volume", "total_volume", "tick_type"]


class Message(NamedTuple):
    """`tick` is a sound tick's fields. Poison has no `ts_ns`."""

    partition: int
    value: bytes
    ts_ns: int | None = None
    tick: dict | None = None


def _event(kind, **fields):
    return json.dumps({"type": kind, "source": SOURCE, "stream": SOURCE, **fields}).encode()


def marks(ts_ns, end=False):
    return [Message(each, _event("clock", ts_ns=ts_ns, end=end), ts_ns) for each in PARTITIONS]


def _session_trades(path, session, most_trades, rng):
    opens, minutes = _SESSIONS[session]
    trades = reference_trades(path)
    trades = trades[trades["contract"].str.fullmatch(_PRODUCTS)]
    within = trades["ts_ns"].max() if session == "day" else trades["ts_ns"].min()
    day = pd.Timestamp(within, tz="Asia/Taipei").date()
    open_ns = pd.Timestamp(f"{day} {opens}", tz="Asia/Taipei").value
    trades = trades[trades["ts_ns"].between(open_ns, open_ns + minutes * MINUTE_NS - 1)]
    counts = trades["contract"].value_counts().sort_index()
    eligible = counts[counts.between(20, most_trades)]
    chosen = [eligible.idxmax(), *rng.permutation(eligible.index)[: _CONTRACTS - 1]]
    return trades[trades["contract"].isin(chosen)].sort_values("ts_ns", kind="stable"), open_ns


def session_messages(path, session, most_trades, seed):
    """Messages in the order they are sent, for contracts with at most `most_trades` trades."""
    rng = np.random.default_rng(seed)
    trades, open_ns = _session_trades(path, session, most_trades, rng)
    ticks = trades.assign(
        symbol=trades["contract"],
        seq=trades.groupby(["contract", "ts_ns"]).cumcount(),
        total_volume=trades.groupby("contract")["volume"].cumsum(),
        tick_type=rng.integers(0, 3, len(trades)),  # Files do not say which side took the trade.
    )

    def delays(count):
        return rng.integers(1, _LONGEST_DELAY_SECONDS, count) * SECOND_NS

    late = rng.random(len(ticks)) < _LATE_SHARE
    ticks["sent_ns"] = ticks["ts_ns"] + late * delays(len(ticks))
    repeats = ticks[rng.random(len(ticks)) < _REPEAT_SHARE]
    ticks = pd.concat([ticks, repeats.assign(sent_ns=repeats["ts_ns"] + delays(len(repeats)))])

    partitions = {name: n % len(PARTITIONS) for n, name in enumerate(ticks["symbol"].unique())}
    last_ns = int(ticks["sent_ns"].max()) + MINUTE_NS
    timed = [(at, mark) for at in range(open_ns, last_ns, _MARK_EVERY_NS) for mark in marks(at)]
    for sent_ns, tick in zip(ticks["sent_ns"], ticks[_TICK_FIELDS].to_dict("records"), strict=True):
        value = _event("tick", contract=tick["symbol"], **tick)
        timed.append((sent_ns, Message(partitions[tick["symbol"]], value, tick["ts_ns"], tick)))
    timed.sort(key=lambda pair: pair[0])
    return [message for _, message in timed] + marks(last_ns, end=True)


def poison(like, rng):
    """Spoilt copies of a sound tick, each unique, which would corrupt its bar if let through."""
    label = rng.randbytes(8).hex()

    def spoilt(**fields):
        tick = like.tick | {"contract": like.tick["symbol"], "seq": 10**6, "label": label}
        return _event("tick", **tick | fields)

    values = [
        spoilt()[:-7],
        b"\xff\x00" + label.encode(),
        b"[" * 5000 + label.encode(),
        spoilt(price=float("nan")),
        spoilt(price="high"),
        spoilt(volume=0),
        spoilt(symbol="TXF\nR1"),
        spoilt(ts_ns=2**63 - 1),
        spoilt(padding="x" * 70_000),
    ]
    return [Message(like.partition, value) for value in values]
