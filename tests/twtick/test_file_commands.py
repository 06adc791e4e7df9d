"""`twtick bars`, `import` and `replay`."""

import pandas as pd
import pytest

from schemas import topics
from tests.support.data import assert_same_rows, reference_bars, reference_trades
from tests.support.processes import run_twtick
from tests.support.trade_files import cut_file

TABLES = ("ticks", "bars_1m", "bar_revisions", "coverage")
COLUMNS = (
    "ts symbol contract open high low close volume vwap tick_count buy_volume sell_volume "
    "total_volume volume_gap revision source pinned status"
)


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """The day after an expiry, and then the expiry day."""
    folder = tmp_path_factory.mktemp("days")
    return [cut_file(folder, day, {"TE", "GDF"}) for day in ("2024_12_19", "2024_12_18")]


def expected_bars(days):
    return reference_bars(pd.concat(map(reference_trades, days)))


@pytest.mark.parametrize(("name", "read"), [("a.parquet", pd.read_parquet), ("a.CSV", pd.read_csv)])
def test_bars_need_no_server_and_count_a_repeated_file_once(days, tmp_path, name, read):
    run_twtick("bars", *days, days[0], "-o", tmp_path / name)

    bars = read(tmp_path / name)
    minutes = pd.to_datetime(bars["ts"])
    assert list(bars.columns) == COLUMNS.split()
    assert minutes[0].utcoffset() == pd.Timedelta(hours=8)
    assert bars["buy_volume"].isna().all()
    assert list(bars[bars["symbol"] == "EXFR1"]["contract"].unique()) == ["EXF202412", "EXF202501"]
    stamped = bars.assign(ts_ns=minutes.dt.as_unit("ns").astype("int64"))
    assert_same_rows(stamped, expected_bars(days))


def test_an_unreadable_file_fails_the_command_and_leaves_the_old_output(days, tmp_path):
    output = tmp_path / "bars.csv"
    output.write_text("kept")
    done = run_twtick("bars", days[0], tmp_path / "[red]absent.zip", "-o", output, check=False)
    assert (done.returncode, output.read_text()) == (1, "kept")
    assert "[red]absent.zip: No such file" in done.stderr


def test_importing_or_replaying_again_changes_nothing(servers, days):
    servers.twtick("import", *days)
    assert_same_rows(servers.frame("bars_1m"), expected_bars(days))
    first = {table: servers.frame(table) for table in TABLES}

    servers.twtick("import", *reversed(days))
    servers.twtick("replay", *days, *days)
    servers.run_bars()

    for table, rows in first.items():
        keys = [key for key in ("ts_ns", "symbol", "seq") if key in rows]
        assert_same_rows(servers.frame(table), rows, keys)


def test_a_paced_replay_sends_a_mark_between_the_ticks_of_a_minute(servers, tmp_path):
    path = tmp_path / "day.csv"
    path.write_text(
        "成交日期,商品代號,到期月份,成交時間,成交價格,成交數量\n"
        "20260701,TX,202607,084500,100,2\n20260701,TX,202607,084540,101,2\n"
    )
    servers.twtick("replay", path, "--speed", "60")
    servers.run_bars()
    assert len(servers.events(topics.TICKS, "clock")) == 4 * 4
    assert servers.events(topics.BARS)[-1]["close"] == 101
