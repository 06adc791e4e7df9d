"""How far a range of bars can be trusted: its open gaps, and which of its days are verified."""

import time
from datetime import date
from functools import lru_cache
from typing import Any

from connectors.questdb.sql import Sql, during, sql
from market.calendar import Calendar, trading_date
from market.sessions import Session, session_on
from schemas.audit import OPEN_CASE_SQL
from schemas.instants import DAY_NS, MINUTE_NS, to_iso
from twtick.api.frames import minute_of_day, session_window
from twtick.api.record import EARLIEST_NS, LATEST_NS, Minutes, Record


def quality(record: Record, minutes: Minutes) -> dict[str, Any]:
    sessions = _sessions(record, minutes)
    checks = _checks(record, minutes)
    days = {each.day for each in sessions}
    mismatched = {each.day for each in sessions if checks.get(each.start_ns, "ok") != "ok"}
    unchecked = {each.day for each in sessions if each.start_ns not in checks} - mismatched
    return {
        "open_gaps": _open_gaps(record, minutes),
        "verified": bool(days) and not mismatched and not unchecked,
        "days": len(days),
        "mismatched_days": [day.isoformat() for day in sorted(mismatched)],
        "unchecked_days": [day.isoformat() for day in sorted(unchecked)],
    }


def overlapping(start_ns: int, end_ns: int) -> Sql:
    """The gap cases that touch [start, end). A case lies within one session."""
    return sql("{} AND end_ns > {}", during(start_ns - DAY_NS, end_ns), start_ns)


@lru_cache(maxsize=20_000)
def trading_sessions(calendar: Calendar, symbol: str, ordinal: int) -> tuple[Session, ...]:
    day = date.fromordinal(ordinal)
    both = session_on(calendar, symbol, day, "day"), session_on(calendar, symbol, day, "night")
    return tuple(session for session in both if session.trades)


def _sessions(record: Record, minutes: Minutes) -> list[Session]:
    """An open end of the range stops at the stored bars, and any range stops at the present."""
    start_ns, end_ns = minutes.start_ns, minutes.end_ns
    if start_ns <= EARLIEST_NS:
        start_ns = minutes.edge_ns(record.database, 1) or end_ns
    if end_ns >= LATEST_NS:
        end_ns = (minutes.edge_ns(record.database, -1) or 0) + MINUTE_NS
    end_ns = min(end_ns, minutes.as_of_ns or time.time_ns())
    if start_ns >= end_ns:
        return []
    days = range(trading_date(start_ns).toordinal(), trading_date(end_ns - 1).toordinal() + 1)
    return [
        session
        for ordinal in days
        for session in trading_sessions(record.calendar, minutes.symbol, ordinal)
        if minutes.session in ("all", session.kind)
        and session.start_ns < end_ns
        and start_ns < session.end_ns
    ]


def _checks(record: Record, minutes: Minutes) -> dict[int, str]:
    found = record.database.table(
        sql(
            "SELECT ts::long AS ts, status FROM coverage_checks "
            "WHERE symbol = {} AND {} AND checked_ns <= {}",
            minutes.symbol,
            during(minutes.start_ns - DAY_NS, minutes.end_ns),
            minutes.as_of_ns or LATEST_NS,
        )
    )
    return dict(zip(found["ts"].to_pylist(), found["status"].to_pylist(), strict=True))


def _open_gaps(record: Record, minutes: Minutes) -> list[dict[str, Any]]:
    """A gap filled after `as_of` is still a hole in the bars known then."""
    cases = record.database.rows(
        sql(
            "SELECT ts::long AS ts, end_ns, minutes, kind, status FROM gaps "
            "WHERE symbol = {} AND {} AND kind != 'books' "
            "AND ({} OR (status = 'filled' AND updated_ns > {}))",
            minutes.symbol,
            overlapping(minutes.start_ns, minutes.end_ns),
            Sql(OPEN_CASE_SQL),
            minutes.as_of_ns or LATEST_NS,
        )
    )
    window = session_window(minutes.symbol, minutes.session)
    return [
        {"start": to_iso(case["ts"]), "end": to_iso(case["end_ns"])}
        | {name: case[name] for name in ("minutes", "kind", "status")}
        for case in cases
        if (window is None or minute_of_day(case["ts"]) in window)
        and case["ts"] < (minutes.as_of_ns or LATEST_NS)
    ]
