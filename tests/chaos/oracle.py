"""What the record must hold, worked out in one batch with none of twtick's code."""

import pandas as pd

from tests.chaos.workload import MINUTE_NS, SECOND_NS

GRACE_NS = 2 * SECOND_NS
REVISION_NS = 120 * SECOND_NS
IDENTITY = ["symbol", "ts_ns", "seq"]


def sent_ticks(log):
    """Each tick of the log, with its place and its partition's watermark on arrival."""
    events = pd.DataFrame(
        {"place": place, "partition": each.partition, "ts_ns": each.ts_ns}
        for place, each in enumerate(log)
        if each.ts_ns
    )
    events["watermark_ns"] = events.groupby("partition")["ts_ns"].cummax()
    ticks = pd.DataFrame(each.tick | {"place": n} for n, each in enumerate(log) if each.tick)
    return ticks.merge(events.drop(columns="ts_ns"), on="place"), events


def expected_revisions(log):
    """Every revision of every bar. A bar's last is what `bars_1m` must hold."""
    ticks, events = sent_ticks(log)
    ticks["minute_ns"] = ticks["ts_ns"] // MINUTE_NS * MINUTE_NS
    in_time = ticks["watermark_ns"] < ticks["minute_ns"] + MINUTE_NS + GRACE_NS + REVISION_NS
    counted = ticks[in_time].drop_duplicates(IDENTITY).sort_values(["ts_ns", "seq"])
    rows = []
    for (symbol, partition), own in counted.groupby(["symbol", "partition"]):
        clock = events[events["partition"] == partition]
        watermarks, places = clock["watermark_ns"].to_numpy(), clock["place"].to_numpy()
        minutes, earlier = {}, []
        for tick in own.itertuples():
            minutes.setdefault(tick.minute_ns, []).append(tick)
        for minute_ns, members in minutes.items():
            closing = watermarks.searchsorted(minute_ns + MINUTE_NS + GRACE_NS)
            closed_at = places[min(closing, len(places) - 1)]
            for revision, bar in enumerate(_versions(members, earlier, closed_at)):
                rows.append({"symbol": symbol, "ts_ns": minute_ns, "revision": revision, **bar})
            earlier.append(members)
    return pd.DataFrame(rows)


def _versions(members, earlier, closed_at):
    """The bar as it stood on closing, and after each later tick that changed it."""
    # Only the three minutes before it can still take a tick once it has closed.
    nearby = [tick for minute in [*earlier[-3:], members] for tick in minute]
    versions = []
    for place in [closed_at, *sorted(tick.place for tick in nearby if tick.place > closed_at)]:
        if known := [tick for tick in members if tick.place <= place]:
            bar = _bar(known, _total_before(earlier, place))
            if not versions or bar != versions[-1]:
                versions.append(bar)
    return versions


def _total_before(earlier, place):
    for minute in reversed(earlier):
        if totals := [tick.total_volume for tick in minute if tick.place <= place]:
            return max(totals)
    return 0


def _bar(ticks, total_before):
    prices = [tick.price for tick in ticks]
    volume = sum(tick.volume for tick in ticks)
    total_volume = max(tick.total_volume for tick in ticks)
    return {
        "open": prices[0],
        "high": max(prices),
        "low": min(prices),
        "close": prices[-1],
        "volume": volume,
        "vwap": sum(tick.price * tick.volume for tick in ticks) / volume,
        "tick_count": len(ticks),
        "buy_volume": sum(tick.volume for tick in ticks if tick.tick_type == 1),
        "sell_volume": sum(tick.volume for tick in ticks if tick.tick_type == 2),
        "total_volume": total_volume,
        "volume_gap": total_volume - total_before - volume,
        "status": "ok",
    }
