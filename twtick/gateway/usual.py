"""Recognises what nearly every batch holds: a table's plain trades, in turn and in time order."""

from operator import lt
from typing import NamedTuple, cast

from market.price_steps import missed_step
from schemas.feed_frames import ProtocolError
from schemas.feed_parsing import parse_times
from schemas.feeds import SourceEvent, TickEvent
from twtick.gateway.plausibility import Terms


class Trades(NamedTuple):
    """`totals` is empty if the source gives no cumulative volume."""

    seqs: list[int]
    at_ns: list[int]
    totals: list[int]


def usual_trades(
    events: list[SourceEvent | ProtocolError], last_seq: int, terms: Terms
) -> Trades | None:
    """The events as columns, unless one of them needs a look of its own.

    A column is checked at once, which is several times faster than an event at a time.
    """
    if not terms.in_hours or set(map(type, events)) != {TickEvent}:
        return None
    ticks = cast(list[TickEvent], events)
    seqs, prevs = [tick.seq for tick in ticks], [tick.prev for tick in ticks]
    if prevs != [last_seq, *seqs[:-1]] or not all(map(lt, prevs, seqs)):
        return None

    trades, code = [tick.data for tick in ticks], terms.code
    prices = {t.price if t.volume and t.contract == code and not t.simtrade else 0 for t in trades}
    if 0 in prices or any(missed_step(terms.ladder, price) for price in prices):
        return None
    totals = [trade.total_volume for trade in trades if trade.total_volume is not None]
    if len(totals) not in (0, len(trades)) or totals != sorted(totals):
        return None

    at_ns = parse_times([tick.ts for tick in ticks])
    if not at_ns or at_ns != sorted(at_ns):
        return None
    in_session = terms.from_ns <= at_ns[0] and at_ns[-1] < terms.until_ns
    return Trades(seqs, at_ns, totals) if in_session else None
