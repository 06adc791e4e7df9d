"""The fullest bar wins: the one rule that decides what a stored bar is replaced by."""

from msgspec.structs import replace

from schemas.events import Bar


def _rank(bar: Bar) -> tuple[int, int, int, bool, int]:
    optional = (
        bar.contract,
        bar.vwap,
        bar.tick_count,
        bar.buy_volume,
        bar.sell_volume,
        bar.total_volume,
        bar.volume_gap,
    )
    # The last two only break ties, which arise because each stream numbers its own revisions.
    whole, missing_lots = bar.status != "short", abs(bar.volume_gap or 0)
    return bar.volume, -optional.count(None), bar.revision, whole, -missing_lots


def same_content(first: Bar, second: Bar) -> bool:
    return replace(first, revision=second.revision, known_ns=second.known_ns) == second


def may_be_own_revision(stored: Bar, offered: Bar) -> bool:
    """Whether `offered` loses only by its number, which replacing another source raises."""
    return (
        0 < offered.revision <= stored.revision
        and offered.source == stored.source
        and not stored.pinned
        and _rank(offered)[:2] == _rank(stored)[:2]
    )


def replacement(stored: Bar | None, offered: Bar) -> Bar | None:
    """What to store in place of `stored`, or None if it stays. A pinned offer is an overwrite."""
    if stored is None:
        return offered
    wins = offered.pinned or (not stored.pinned and _rank(offered) > _rank(stored))
    if not wins or same_content(stored, offered):
        return None
    return replace(offered, revision=max(offered.revision, stored.revision + 1))
