"""What a correction or cancel does to its tick. Whether it came in time is for `flows.feeds`."""

from typing import Any

from msgspec.structs import replace

from market.calendar import Calendar
from schemas.feed_log import FeedEvent, Revised
from schemas.feed_parsing import check_data, invalid, parse_event
from schemas.feeds import Cancel, Correction, TickEvent, Trade
from schemas.instants import floor_minute
from twtick.gateway.history import History, TableKey
from twtick.gateway.plausibility import doubt_about, terms_of


def judge_correction(
    history: History, calendar: Calendar, record: FeedEvent, change: Correction | Cancel
) -> FeedEvent:
    """`record` with the tick as it now stands, or with the reason that nothing changes."""
    if change.target >= record.seq:
        raise invalid("`data.target` must be the seq of an earlier tick of this table")
    check_data(change)
    record = replace(record, target=change.target, rev=change.rev)
    key = TableKey(record.source, record.table)
    original = history.event(key, change.target)
    if original is None:
        unknown = f"`data.target` {change.target} never arrived, or is no longer remembered"
        return replace(record, doubt=unknown, dispute=unknown)
    tick = parse_event(original.event)
    if not isinstance(tick, TickEvent):
        raise invalid(f"`data.target` {change.target} is not a tick")
    if original.symbol != record.symbol:
        return replace(record, dispute="the tick came before the table's present binding")
    earlier = sorted(history.corrections(key, change.target), key=lambda event: event.seq)
    if any(event.rev >= change.rev for event in earlier):
        return replace(record, dispute=_superseded(earlier, change))

    applied = [event.revised.trade for event in earlier if event.revised]
    trade = applied[-1] if applied else replace(tick.data, contract=original.contract)
    doubt = None
    if isinstance(change, Correction):
        trade = _corrected(trade, change, original)
        terms = terms_of(calendar, original.contract, floor_minute(original.at_ns))
        doubt = doubt_about(trade, original.at_ns, terms, None)
        if not record.trusted and (doubt or not change.complete):
            return replace(record, doubt=doubt, dispute=doubt or "the new value is not complete")
    revised = Revised(original.at_ns, original.number, original.ts_ns, trade)
    return replace(record, doubt=doubt, revised=revised)


def _superseded(earlier: list[FeedEvent], change: Correction | Cancel) -> str | None:
    """None for a mere repeat, which no person needs to read."""
    first = next((event for event in earlier if event.rev == change.rev), None)
    if first is None:
        return f"rev {change.rev} is lower than rev {max(event.rev for event in earlier)}"
    if parse_event(first.event).data == change:
        return None
    return f"RESULT_CONFLICT: rev {change.rev} came as seq {first.seq} with other content"


def _corrected(trade: Trade, change: Correction, original: FeedEvent) -> Trade:
    values: dict[str, Any] = {
        "price": change.price or trade.price,
        "volume": change.volume or trade.volume,
    }
    if original.doubt and "total_volume" in original.doubt:
        values["total_volume"] = None  # A correction cannot restate it, and it was not believed.
    return replace(trade, **values)
