"""The records on market.feeds.v1. `ts_ns` is when the gateway heard; `at_ns` is the source's time.

They hold every verdict of the gateway, so `flows.feeds` needs nothing but this log.
"""

from msgspec import Raw, Struct

from schemas.events import Book, ClockMark, DeadLetter, Event, Instant, Long, Name, Seq, Tick
from schemas.feeds import TableState, Trade
from schemas.ops import OpsEvent

FEEDS_GROUP = "twtick.feeds"
SHIOAJI = "shioaji"
FEEDS_SERVICE = "feeds"


class Revised(Struct, frozen=True, gc=False):
    """A tick as a correction or cancel leaves it."""

    at_ns: Instant
    number: Seq
    recv_ns: Long
    trade: Trade


class FeedEvent(Event, frozen=True, tag="feed_event", omit_defaults=True):
    """An accepted event, exactly as it was sent. `symbol` is empty while its table is unbound."""

    source: Name
    table: Name
    symbol: str
    trusted: bool
    seq: Long
    prev: Long
    at_ns: Instant
    event: Raw
    contract: str = ""
    number: Seq = 0  # The `seq` of the tick or book.
    doubt: str | None = None  # Why the tick is implausible.
    target: Long | None = None
    rev: Seq = 0
    revised: Revised | None = None
    dispute: str | None = None  # Why the correction changes nothing.

    @property
    def key(self) -> str:
        return self.symbol or f"{self.source}/{self.table}"


class FeedBeat(Event, frozen=True, tag="feed_beat"):
    """One table's part of a heartbeat. With no `at_ns`, it moves no clock."""

    source: Name
    table: Name
    symbol: Name
    state: TableState
    at_ns: Instant | None


class FeedPresence(Event, frozen=True, tag="feed_presence"):
    """In every partition: a source was heard or is gone, or (None) its bindings changed."""

    source: Name
    live: bool | None
    priorities: dict[Name, int]


class FeedPulse(Event, frozen=True, tag="feed_pulse"):
    """In every partition each second, so that the log's time passes while sources are silent.

    `shioaji` holds the recorders' streams heard since the last pulse, with the symbols that traded.
    """

    shioaji: dict[Name, list[Name]]
    shioaji_priority: int


FeedRecord = FeedEvent | FeedBeat | FeedPresence | FeedPulse


class FeedOutput(Struct):
    """What some of the log gave rise to. Ticks and marks are listed by symbol, in order."""

    ticks: dict[str, list[Tick | ClockMark]] = {}
    books: list[Book] = []
    ops: list[OpsEvent] = []
    dead: list[DeadLetter] = []
    stale: list[str] = []  # Every symbol of the partition that now has no source.
    failovers: int = 0
    drops: dict[str, int] = {}

    def add(self, symbol: str, event: Tick | ClockMark) -> None:
        self.ticks.setdefault(symbol, []).append(event)
