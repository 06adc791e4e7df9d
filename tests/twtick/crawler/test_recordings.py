"""Every recorded reply gives the right rows, or is classified rightly."""

import json
import re
import time
from collections import Counter
from datetime import date
from functools import lru_cache
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.web_host import RefusedError
from tests.support.data import shared_data
from tests.support.eod_site import edited, recorded
from twtick.crawler import oddities
from twtick.crawler.dataset import Reply
from twtick.crawler.datasets import DATASETS
from twtick.crawler.errors import LayoutError, NotPublishedError, WrongReplyError
from twtick.crawler.periods import Key

# Recording, dataset, key, and the row count from the recordings' own notes or the verdict.
_CASES = """
twse_mi_index/20251124.json twse_daily 2025-11-24 1323
twse_mi_index/20251124.json twse_index 2025-11-24 139
twse_mi_index/20251124.json twse_return_index 2025-11-24 130
twse_mi_index/20251124.json twse_market_stats 2025-11-24 17
twse_mi_index/20251124.json twse_breadth 2025-11-24 5
twse_mi_index/20230130.json twse_daily 2023-01-30 1182
twse_mi_index/20230130.json twse_index 2023-01-30 118
twse_mi_index/20230130.json twse_return_index 2023-01-30 109
twse_mi_index/20230130.json twse_market_stats 2023-01-30 17
twse_mi_index/20230130.json twse_breadth 2023-01-30 5
twse_mi_index/nodata_20261025.json twse_daily 2026-10-25 0
twse_mi_index/nodata_20230101_typeMS.json twse_index 2023-01-01 0
twse_t86/20230130.json twse_inst 2023-01-30 1120
twse_t86/20141201.json twse_inst 2014-12-01 860
twse_t86/20120502.json twse_inst 2012-05-02 803
twse_t86/20260731_trimmed.json twse_inst 2026-07-31 3
twse_t86/nodata.json twse_inst 2023-01-01 0
twse_bwibbu/20230130.json twse_valuation 2023-01-30 968
twse_bwibbu/20260924_trimmed.json twse_valuation 2026-09-24 37
twse_bwibbu/nodata.json twse_valuation 2023-01-01 0
twse_margin/20230130.json twse_margin 2023-01-30 1103
twse_margin/20260730_trimmed.json twse_margin 2026-07-30 3
twse_margin/nodata.json twse_margin 2023-01-01 0
twse_twt49u/20240304_20240305.json twse_dividends 2024-03-04..2024-03-06 2
twse_twt49u/20260101_20260817_trimmed.json twse_dividends 2026-01-01..2026-08-18 8
twse_twt49u/nodata.json twse_dividends 2023-01 0
twse_qfiis/20230130.json twse_foreign 2023-01-30 1158
twse_qfiis/20260730_sector01.json twse_foreign 2026-07-30 8
twse_qfiis/nodata_20260913.json twse_foreign 2026-09-13 0
twse_qfiis/too_late_20261101.json twse_foreign 2026-11-01 unpublished
twse_twt93u/20230130.json twse_short_sales 2023-01-30 1108
twse_twt93u/20100104_trimmed.json twse_short_sales 2010-01-04 5
twse_twt93u/nodata_20230101.json twse_short_sales 2023-01-01 0
twse_twtb4u/20260924_trimmed.json twse_day_trading 2026-09-24 37
twse_twtb4u/nodata_20261101.json twse_day_trading 2026-11-01 0
twse_holidays/2024.json twse_holidays 2024 20
twse_holidays/nodata_2016.json twse_holidays 2016 0
twse_holidays/openapi_2026.json twse_holidays 2026 layout
twse_blocked/security_page_first400.html twse_daily 2023-01-30 refused
twse_blocked/busy.json twse_dividends 2023-01 refused
tpex_quotes/20251125.json tpex_daily 2025-11-25 12270
tpex_quotes/20230130.json tpex_daily 2023-01-30 7281
tpex_quotes/20100104_trimmed.json tpex_daily 2010-01-04 4
tpex_quotes/oldsite_20230130.json tpex_daily 2023-01-30 layout
tpex_quotes/nodata_20230101.json tpex_daily 2023-01-01 0
tpex_quotes_otc/20261028_trimmed.json tpex_daily 2026-10-28 layout
tpex_quotes_otc/20100104_trimmed.json tpex_daily 2010-01-04 layout
tpex_institutional/20230130.json tpex_inst 2023-01-30 740
tpex_institutional/20141201.json tpex_inst 2014-12-01 430
tpex_institutional/nodata_20230101.json tpex_inst 2023-01-01 0
tpex_valuation/20230130.json tpex_valuation 2023-01-30 808
tpex_valuation/20261028_trimmed.json tpex_valuation 2026-10-28 5
tpex_valuation/nodata_20230101.json tpex_valuation 2023-01-01 0
tpex_margin/20230130.json tpex_margin 2023-01-30 769
tpex_margin/oldsite_20230130.json tpex_margin 2023-01-30 layout
tpex_margin/nodata_20230101.json tpex_margin 2023-01-01 0
mops_revenue/sii_114_6_0.html mops_revenue twse:2025-06 990
mops_revenue/sii_112_1_0.html mops_revenue twse:2023-01 916
mops_revenue/otc_112_1_0.html mops_revenue tpex:2023-01 786
mops_revenue/sii_99_1.html mops_revenue twse:2010-01 767
mops_revenue/sii_115_9_1_foreign_excerpt.html mops_revenue twse-foreign:2026-09 2
mops_revenue/nodata.html mops_revenue twse:2024-01 0
mops_income/t163sb04_sii_112_01.html mops_income twse:2023Q1 994
mops_income/t163sb04_otc_112_01.html mops_income tpex:2023Q1 816
mops_income/t163sb04_nodata.html mops_income twse:2024Q1 0
mops_balance/t163sb05_otc_114_04_trimmed.html mops_balance tpex:2025Q4 8
mops_balance/t164sb03_2330_115Q1.html mops_company_cashflow 2330:2026Q1 layout
mops_cashflow/t163sb20_otc_114_04_trimmed.html mops_cashflow tpex:2025Q4 8
mops_cashflow/t163sb20_sii_115_02_trimmed.html mops_cashflow twse:2026Q2 4
mops_cashflow/t164sb05_2330_115Q1.html mops_company_cashflow 2330:2026Q1 74
mops_cashflow/t164sb05_2330_104Q1.html mops_company_cashflow 2330:2015Q1 66
mops_blocked/no_record_2015.html mops_company_cashflow 2330:2015Q3 0
mops_blocked/too_frequent_2015.html mops_company_cashflow 2330:2015Q3 refused
mops_blocked/unreachable.html mops_revenue twse:2026-08 refused
taifex_futures/20240729_all.csv taifex_futures 2024-07-29 2135
taifex_futures/20230130_all.csv taifex_futures 2023-01-30 1854
taifex_futures/20260729_TX.utf8.csv taifex_futures 2026-07-29 24
taifex_futures/nodata.csv taifex_futures 2023-01-01 0
taifex_options/20230130_all.csv taifex_options 2023-01-30 5922
taifex_options/20260729_TXO.utf8.csv taifex_options 2026-07-29 6724
taifex_options/nodata.csv taifex_options 2023-01-01 0
taifex_institutional/futures_20260729_all.utf8.csv taifex_inst_futures 2026-07-29 69
taifex_institutional/futures_20240729_TMF.csv taifex_inst_futures 2024-07-29 3
taifex_institutional/options_20230130_TXO.csv taifex_inst_options 2023-01-30 6
taifex_institutional/nodata.html taifex_inst_futures 2023-01-01 0
taifex_institutional/date_error.html taifex_inst_futures 2100-01-01 unpublished
taifex_pc_ratio/20230130.csv taifex_put_call 2023-01-30 1
taifex_pc_ratio/20260729.utf8.csv taifex_put_call 2026-07-29 1
taifex_pc_ratio/nodata.csv taifex_put_call 2023-01-01 0
taifex_large_traders/futures_20230130.csv taifex_large_futures 2023-01-30 1062
taifex_large_traders/futures_20260729.utf8.csv taifex_large_futures 2026-07-29 1366
taifex_large_traders/options_20230130.csv taifex_large_options 2023-01-30 436
taifex_large_traders/nodata.html taifex_large_futures 2023-01-01 0
tdcc_holders/20241025.csv tdcc_holders 2024-W43 60792
"""
CASES = [tuple(line.split()) for line in _CASES.strip().splitlines()]
WITH_ROWS = [case[:3] for case in CASES if case[3].isdigit() and int(case[3])]
VERDICTS = {"layout": LayoutError, "refused": RefusedError, "unpublished": NotPublishedError}


def key_of(name, text):
    if ".." in text:
        return Key(*map(date.fromisoformat, text.split("..")), text)
    return DATASETS[name].source.cadence.parse(text)


def parse(body, name, key):
    dataset, key = DATASETS[name], key_of(name, key) if isinstance(key, str) else key
    return dataset.rows(key, dataset.source.open(Reply(key, body, time.time(), Path())))


@lru_cache
def frame(recording, name=None):
    name, key = next(
        case[1:3] for case in CASES if case[0].startswith(recording) and name in (None, case[1])
    )
    recording = next(case[0] for case in CASES if case[0].startswith(recording))
    return pl.from_arrow(parse(recorded(recording), name, key))


def one(table, code, **where):
    return table.filter(code=code, **where).row(0, named=True)


def number(text):
    return int(text.replace(",", ""))


def holds(table, condition):
    return table.select(condition.fill_null(False).all()).item()


def test_every_recording_is_listed():
    folder = shared_data("eod")
    names = {str(path.relative_to(folder)).removesuffix(".gz") for path in folder.glob("*/*.gz")}
    assert names == {case[0] for case in CASES}


@pytest.mark.parametrize(("recording", "name", "key", "expected"), CASES)
def test_rows_or_verdict(recording, name, key, expected):
    if expected in VERDICTS:
        with pytest.raises(VERDICTS[expected], match=r"\w") as raised:
            parse(recorded(recording), name, key)
        assert raised.type is VERDICTS[expected]
        return
    table, key = parse(recorded(recording), name, key), key_of(name, key)
    assert len(table) == int(expected)
    assert all(key.start <= day < key.end for day in table["date"].unique().to_pylist())
    assert all(code and code == code.strip() for code in table["code"].unique().to_pylist())
    assert not oddities.impossible_prices(table.append_column("key", table["code"]))


@pytest.mark.parametrize(("recording", "name", "key"), WITH_ROWS)
def test_a_reply_is_not_taken_for_the_period_before(recording, name, key):
    key, cadence = key_of(name, key), DATASETS[name].source.cadence
    earlier = cadence.key(date.fromordinal(key.start.toordinal() - 1), key.scope)
    with pytest.raises(WrongReplyError, match="the reply is for"):
        parse(recorded(recording), name, earlier)


@pytest.mark.parametrize(("recording", "name", "key"), WITH_ROWS)
def test_half_a_reply_is_refused(recording, name, key):
    body = recorded(recording)
    with pytest.raises(RefusedError, match="not "):
        parse(body[: len(body) // 2].rstrip(), name, key)


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize(
    "page",
    [
        "twse_blocked/security_page_first400.html",
        "twse_blocked/busy.json",
        "mops_blocked/too_frequent_2015.html",
        "mops_blocked/unreachable.html",
    ],
)
def test_no_dataset_takes_a_block_page_for_no_data(name, page):
    source = DATASETS[name].source
    key = source.cadence.key(date(2023, 1, 30), next(iter(source.scopes)))
    with pytest.raises(RefusedError, match=r"\w") as raised:
        parse(recorded(page), name, key)
    assert raised.type is RefusedError


@pytest.mark.parametrize(
    ("recording", "name", "key"),
    [
        ("mops_revenue/sii_112_1_0.html", "mops_revenue", "tpex:2023-01"),
        ("mops_revenue/sii_112_1_0.html", "mops_revenue", "twse-foreign:2023-01"),
        ("mops_revenue/sii_115_9_1_foreign_excerpt.html", "mops_revenue", "twse:2026-09"),
        ("mops_revenue/nodata.html", "mops_revenue", "twse:2023-01"),
        ("mops_income/t163sb04_otc_112_01.html", "mops_income", "twse:2023Q1"),
        ("mops_cashflow/t164sb05_2330_115Q1.html", "mops_company_cashflow", "2317:2026Q1"),
        ("tpex_quotes/nodata_20230101.json", "tpex_daily", "2023-01-30"),
        ("twse_twt49u/20240304_20240305.json", "twse_dividends", "2024-03"),
    ],
)
def test_a_reply_about_something_else_is_neither_rows_nor_empty(recording, name, key):
    with pytest.raises(WrongReplyError, match="the reply is for"):
        parse(recorded(recording), name, key)


@pytest.mark.parametrize("day", ["20230130", "20251124"])
def test_twse_quotes_add_up_to_the_replys_statistics(day):
    quotes = frame(f"twse_mi_index/{day}", "twse_daily")
    stats = frame(f"twse_mi_index/{day}", "twse_market_stats")
    total, warrants = one(stats, "總計"), one(stats, "認購(售)權證")
    for column in ("volume", "trades"):
        assert quotes[column].sum() == total[column] - warrants[column]
    # The total converts foreign-currency ETFs into NT$.
    assert quotes["turnover"].sum() == pytest.approx(total["turnover"] - warrants["turnover"], 1e-4)


@pytest.mark.parametrize("day", ["20230130", "20251124"])
def test_twse_changes_agree_with_the_advance_and_decline_counts(day):
    stocks = frame(f"twse_mi_index/{day}", "twse_daily").filter(
        pl.col("code").str.contains(r"^[1-9]\d{3}$") & ~pl.col("name").str.ends_with("DR")
    )
    breadth = frame(f"twse_mi_index/{day}", "twse_breadth")
    signs = Counter(stocks["change"].sign())
    assert [signs[1], signs[-1], signs[0]] == [
        one(breadth, code)["stocks"] for code in ("up", "down", "unchanged")
    ]


def test_twse_cells():
    quotes = frame("twse_mi_index/20230130", "twse_daily")
    assert one(quotes, "0050") == {
        **{"date": date(2023, 1, 30), "code": "0050", "name": "元大台灣50"},
        **{"open": 120.8, "high": 121.0, "low": 120.0, "close": 120.7, "change": None, "pe": None},
        **{"volume": 44_330_389, "turnover": 5_335_880_299, "trades": 31_199},
        **{"bid": 120.65, "bid_lots": 12, "ask": 120.75, "ask_lots": 98},
    }
    untraded = quotes.filter(pl.col("close").is_null())
    assert len(untraded) == untraded["change"].null_count() == 10
    index = one(frame("twse_mi_index/20230130", "twse_index"), "電子類反向指數")
    assert (index["change"], index["change_pct"]) == (-213.53, -5.16)
    assert index["group"] == "臺灣證券交易所"
    up = one(frame("twse_mi_index/20230130", "twse_breadth"), "up")
    assert list(up.values())[2:] == [4916, 55, 764, 14]


@pytest.mark.parametrize(("day", "untraded"), [("20230130", 3336), ("20251125", 6962)])
def test_tpex_quotes_add_up_to_the_replys_totals(day, untraded):
    quotes = frame(f"tpex_quotes/{day}")
    totals = json.loads(recorded(f"tpex_quotes/{day}.json"))["tables"][0]
    shares = quotes.filter(pl.col("code").str.contains(r"^[1-9]\d{3}[A-Z]?$"))  # All it totals.
    assert shares["volume"].sum() == number(totals["totalTradingShares"])
    assert shares["turnover"].sum() == number(totals["totalTradingAmount"])
    assert shares["trades"].sum() == number(totals["totalTranscations"])
    assert quotes["close"].null_count() == untraded


def test_no_trade_is_null_and_keeps_its_volume():
    quotes = frame("tpex_quotes/20230130")
    odd_lots = one(quotes, "2740")
    assert (odd_lots["close"], odd_lots["volume"], odd_lots["average"]) == (None, 12, 50.42)
    assert one(quotes, "020001")["average"] is None
    assert quotes.filter(ex_event="除息")["change"].to_list() == [None] * 15
    zeros = recorded("tpex_quotes/20100104_trimmed.json").replace(b'"0.93"', b'"0.00"')
    assert one(pl.from_arrow(parse(zeros, "tpex_daily", "2010-01-04")), "1107")["open"] is None


@pytest.mark.parametrize("recording", [case[0] for case in WITH_ROWS if case[1].endswith("_inst")])
def test_institutional_flows_add_up(recording):
    flows, col = frame(recording), pl.col
    for who in ("foreign", "trust", "dealer"):
        assert holds(flows, col(f"{who}_buy") - col(f"{who}_sell") == col(f"{who}_net"))
    assert holds(
        flows, col("foreign_net") + col("trust_net") + col("dealer_net") == col("total_net")
    )


def test_tpex_repeated_headers_are_told_apart():
    row = one(frame("tpex_institutional/20230130"), "006201")
    investors = ("foreign", "foreign_dealer", "trust", "dealer_own", "dealer_hedge", "dealer")
    assert [row[f"{who}_buy"] for who in investors] == [5000, 0, 35000, 0, 21000, 21000]


def test_margin_adds_up_to_the_replys_totals():
    sides = ("buy", "sell", "repaid", "previous", "balance")
    summary = json.loads(recorded("twse_margin/20230130.json"))["tables"][0]["data"]
    for kind, totals in zip(("margin", "short"), summary, strict=False):
        sums = [frame("twse_margin/20230130")[f"{kind}_{side}"].sum() for side in sides]
        assert sums == list(map(number, totals[1:]))
    totals = json.loads(recorded("tpex_margin/20230130.json"))["tables"][0]["summary"][0]
    sums = [
        frame("tpex_margin/20230130")[f"{kind}_{side}"].sum()
        for kind, first, second in (("margin", "buy", "sell"), ("short", "sell", "buy"))
        for side in ("previous", first, second, "repaid", "balance")
    ]
    assert sums == [number(cell) for cell in totals[2:] if cell]


def test_short_sales_add_up_to_the_total_row():
    totals = json.loads(recorded("twse_twt93u/20230130.json"))["data"][-1]
    sums = frame("twse_twt93u/20230130").select("^.*_shares$").sum().row(0, named=True)
    found = [total for name, total in sums.items() if "limit" not in name]
    assert found == list(map(number, totals[2:7] + totals[8:13]))
    old = one(frame("twse_twt93u/20100104"), "1101")
    assert (old["lent_sell_shares"], old["lent_balance_shares"]) == (84_000, 1_035_500)


def test_other_twse_and_tpex_cells():
    twse, tpex = one(frame("twse_bwibbu/2026"), "1101"), one(frame("tpex_valuation/2026"), "6488")
    fields = ("pe", "pb", "dividend_yield_pct", "dividend_year", "report_quarter")
    assert [twse[name] for name in fields] == [None, 0.82, 3.17, 2025, "2026Q2"]
    assert [tpex[name] for name in fields] == [41.21, 4.2, 0.91, 2025, "2026Q2"]
    foreign = frame("twse_qfiis/20230130")
    share = 100 * pl.col("shares_held") / pl.col("shares_issued")
    assert holds(foreign, (share - pl.col("held_pct")).abs() < 0.011)
    assert one(foreign, "2308")["change_reason"] == "4"
    assert one(frame("twse_twtb4u/2026"), "6918")["sell_turnover"] == 74_300
    dividend = one(frame("twse_twt49u/2026"), "2330")
    assert (dividend["date"], dividend["reference"]) == (date(2026, 3, 17), 1838.99)
    open_days = frame("twse_holidays/2024").filter("trading")["date"].cast(str).to_list()
    assert open_days == ["2024-01-02", "2024-02-05", "2024-02-15"]


@pytest.mark.parametrize("page", ["sii_114_6_0", "sii_112_1_0", "otc_112_1_0"])
def test_revenue_adds_up_to_the_closing_total(page):
    text = recorded(f"mops_revenue/{page}.html").decode("cp950")
    total = re.search(r"公司合計</th><td nowrap>\s*([\d,]+)", text)[1]
    assert frame(f"mops_revenue/{page}")["revenue"].sum() == number(total)


def test_revenue_lists_a_company_once_under_its_own_industry():
    old = frame("mops_revenue/sii_99_1")
    assert one(old, "2330")["industry"] == "半導體業"
    assert old.filter(industry="水泥工業")["revenue"].to_list()[:2] == [2_054_868, 833_884]
    row = one(frame("mops_revenue/sii_114_6_0"), "1101")
    assert (row["date"], row["period"], row["foreign"]) == (date(2025, 6, 30), "2025-06", False)
    assert (row["revenue"], row["mom_pct"], row["yoy_pct"]) == (10_107_877, -19.9, -26.0)


def test_statements_balance():
    col = pl.col
    income = frame("mops_income/t163sb04_sii")
    assert [one(income, code)["eps"] for code in ("1101", "2801", "2880")] == [0.2, 0.33, 0.37]
    assert one(income, "1101")["items"]["營業成本"] == 23_826_708
    assert income["net_income"].null_count() == 0
    assert holds(frame("mops_balance/t163"), col("assets") == col("liabilities") + col("equity"))
    for page in ("t163sb20_otc", "t163sb20_sii"):
        flows = frame(f"mops_cashflow/{page}")
        moved = pl.sum_horizontal("^.*_cash_flow$", "exchange_effect")
        assert holds(flows, (moved == col("cash_end") - col("cash_start")) & col("year_to_date"))


@pytest.mark.parametrize("page", ["115Q1", "104Q1"])
def test_a_companys_cash_flow_balances(page):
    lines = frame(f"mops_cashflow/t164sb05_2330_{page}")
    amounts = dict(lines.select("item", "amount").iter_rows())
    moved = sum(amounts[f"{kind}活動之淨現金流入（流出）"] for kind in ("營業", "投資", "籌資"))
    moved += amounts["匯率變動對現金及約當現金之影響"]
    assert moved == amounts["期末現金及約當現金餘額"] - amounts["期初現金及約當現金餘額"]
    assert one(lines, "2330", item="折舊費用")["depth"] == 3


@pytest.mark.parametrize("spelling", ["{0}年度", "{0}年01月01日至{0}年12月31日"])
def test_a_fourth_quarter_reads_under_either_heading(spelling):
    page = recorded("mops_cashflow/t164sb05_2330_115Q1.html").decode().replace("第1季", "第4季")
    for year in (115, 114):
        page = page.replace(f"{year}年01月01日至{year}年03月31日", spelling.format(year))
    lines = pl.from_arrow(parse(page.encode(), "mops_company_cashflow", "2330:2026Q4"))
    row = one(lines, "2330", item="折舊費用")
    assert (row["amount"], row["amount_last_year"]) == (163_312_605, 173_004_927)


def test_taifex_reports_agree_with_each_other():
    ratio = frame("taifex_pc_ratio/20230130").row(0, named=True)
    options = frame("taifex_options/20230130").filter(code="TXO")
    large = frame("taifex_large_traders/options").filter(month="999999", traders="all")
    for right in ("put", "call"):
        assert options.filter(right=right)["volume"].sum() == ratio[f"{right}_volume"]
        assert one(large, "TXO", right=right)["open_interest"] == ratio[f"{right}_open_interest"]
    positions, col = frame("taifex_institutional/futures_2026"), pl.col
    assert holds(positions, col("long_volume") - col("short_volume") == col("net_volume"))


def test_taifex_cells():
    futures = frame("taifex_futures/20230130")
    spread = one(futures, "TX", month="202306/202309")
    assert (spread["close"], spread["change"], spread["spread_volume"]) == (-515, None, 4)
    expired = one(futures, "ZFF", month="202301", session="day")
    assert (expired["close"], expired["change_pct"], expired["settlement"]) == (1570.2, 1.28, None)
    weekly = one(frame("taifex_options/2026"), "TXO", strike=37400, right="put")
    assert (weekly["month"], weekly["expiry"]) == ("202607W5", date(2026, 7, 29))


def test_holder_bands_add_up_to_the_total_level():
    holders = frame("tdcc_holders")
    bands = holders.filter(pl.col("level") <= 15).group_by("code").agg(pl.sum("holders"))
    assert dict(bands.iter_rows()) == dict(holders.filter(level=17)["code", "holders"].iter_rows())


def test_a_day_trading_list_without_figures_is_not_yet_the_report():
    name = "twse_twtb4u/nodata_20261101.json"
    listed = json.loads(recorded(name))["tables"][0] | {"data": [["2330", "台積電", ""]]}
    with pytest.raises(NotPublishedError, match="no figures"):
        parse(edited(name, tables=[listed]), "twse_day_trading", "2026-11-01")


def test_both_markets_give_a_field_one_type():
    for kind in ("daily", "inst", "valuation", "margin"):
        twse, tpex = (set(DATASETS[f"{market}_{kind}"].schema) for market in ("twse", "tpex"))
        assert {field.name for field in twse - tpex} <= {"pe"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields, rows: ([*fields, "新欄"], [[*row, "1"] for row in rows]), "unknown column"),
        (lambda fields, rows: (["代碼", *fields[1:]], rows), "no table with the column"),
        (lambda fields, rows: (["代碼", *fields[1:]], []), "no table with the column"),
        (lambda fields, rows: (fields[:2], [row[:2] for row in rows]), "no column 本益比"),
        (lambda fields, rows: (fields, [rows[0][1:]]), "6 cells under 7 headers"),
        (lambda fields, rows: (fields, [[*rows[0][:2], "高", *rows[0][3:]]]), "column 殖利率"),
        (lambda fields, rows: (None, None), "no table"),
    ],
)
def test_an_unknown_layout_is_a_failure(change, message):
    reply = json.loads(recorded("twse_bwibbu/20230130.json"))
    fields, rows = change(reply["fields"], reply["data"])
    body = edited("twse_bwibbu/20230130.json", fields=fields, data=rows, total=0)
    with pytest.raises(LayoutError, match=message):
        parse(body, "twse_valuation", "2023-01-30")


@given(st.permutations(range(16)), st.permutations(range(10)))
@settings(max_examples=15)
def test_tables_and_columns_are_found_in_any_order(columns, tables):
    reply = json.loads(recorded("twse_mi_index/20230130.json"))
    quotes = reply["tables"][8]
    quotes["fields"] = [quotes["fields"][place] for place in columns]
    quotes["data"] = [[row[place] for place in columns] for row in quotes["data"]]
    reply["tables"] = [reply["tables"][place] for place in tables]
    table = parse(json.dumps(reply).encode(), "twse_daily", "2023-01-30")
    assert pl.from_arrow(table).equals(frame("twse_mi_index/20230130", "twse_daily"))
