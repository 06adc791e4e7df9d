"""The script that a quant would write: `pandas_bars.py OUT.parquet FILE...`."""

import sys

import pandas as pd

_COLUMNS = ["date", "product", "month", "time", "price", "quantity"]


def bars_of(path: str) -> pd.DataFrame:
    rows = pd.read_csv(
        path, encoding="cp950", header=0, names=_COLUMNS, usecols=range(6), dtype={"month": str}
    )
    rows = rows[~rows["month"].str.contains("/", regex=False)]
    rows["minute"] = rows["date"] * 10_000 + rows["time"] // 100
    rows["volume"] = rows["quantity"] // 2
    rows["turnover"] = rows["price"] * rows["volume"]
    bars = rows.groupby(["product", "month", "minute"], as_index=False).agg(
        open=("price", "first"),
        high=("price", "max"),
        low=("price", "min"),
        close=("price", "last"),
        volume=("volume", "sum"),
        tick_count=("volume", "size"),
        turnover=("turnover", "sum"),
    )
    return bars.assign(
        ts=pd.to_datetime(bars.pop("minute"), format="%Y%m%d%H%M").dt.tz_localize("Asia/Taipei"),
        product=bars["product"].str.strip(),
        month=bars["month"].str.strip(),
        vwap=bars.pop("turnover") / bars["volume"],
    )


if __name__ == "__main__":
    pd.concat(map(bars_of, sys.argv[2:])).to_parquet(sys.argv[1])
