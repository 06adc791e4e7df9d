"""Real TAIFEX days through Kafka, the bars flow and QuestDB."""

from tests.support.data import assert_same_rows, reference_bars, reference_trades, trade_file


def test_a_real_day_gives_its_trades_and_their_bars(servers):
    path = trade_file("2024_12_26")

    servers.twtick("replay", path)
    servers.run_bars()

    trades = reference_trades(path)
    assert_same_rows(servers.frame("bars_1m"), reference_bars(trades))
    assert len(servers.frame("ticks", "seq")) == len(trades)
