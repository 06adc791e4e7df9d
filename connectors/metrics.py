"""The Prometheus metrics of the bars flow. No label holds a symbol, so their count is bounded."""

from prometheus_client import Counter, Gauge, Histogram

LAG_MESSAGES = Gauge("twtick_lag_messages", "Messages not yet read", ["topic", "partition"])
LAG_SECONDS = Gauge(
    "twtick_lag_seconds", "Age of the last message read, 0 once caught up", ["topic", "partition"]
)
TICKS = Counter("twtick_ticks", "Ticks stored")
BOOKS = Counter("twtick_books", "Order books stored")
BARS = Counter("twtick_bars", "Bars stored for the first time")
REVISIONS = Counter("twtick_bar_revisions", "Stored bars replaced by fuller ones")
DROPS = Counter("twtick_drops", "Items left out of bars, by reason", ["reason"])
FAILURES = Counter("twtick_failures", "Failed calls to a server", ["server"])
DEGRADED = Gauge("twtick_degraded", "1 until five minutes after the last failure")
FLUSH_SECONDS = Histogram("twtick_flush_seconds", "Time until a flush is wholly acknowledged")

# A series that exists from the start lets rate() see its first increase.
for _server in ("kafka", "questdb"):
    FAILURES.labels(_server)
for _reason in (
    *("malformed", "invalid", "too_large", "future", "refused"),
    *("unknown_type", "duplicate", "dropped_late", "simtrade"),
):
    DROPS.labels(_reason)
