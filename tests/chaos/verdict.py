"""Compares the record with what was sent."""

import base64
import json
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from schemas import topics
from tests.chaos.oracle import GRACE_NS, IDENTITY, REVISION_NS, expected_revisions, sent_ticks
from tests.chaos.workload import MINUTE_NS

_BAR = ["symbol", "ts_ns"]
_REVISION = [*_BAR, "revision"]


class Gap(NamedTuple):
    start_ns: int
    end_ns: int
    reason: str


class Loss(NamedTuple):
    """The places in the log that Kafka destroyed in one partition, and the gap on record."""

    partition: int
    places: set[int]
    gap: Gap


def recorded_gaps(servers):
    bodies = map(json.loads, servers.frame("ops_events", "body", "type = 'gap'")["body"])
    return {
        Gap(pd.Timestamp(body["start"]).value, pd.Timestamp(body["end"]).value, body["reason"])
        for body in bodies
        if body["kind"] == "ticks" and not body["symbols"]
    }


def _differing(expected, found, keys):
    """Rows that either side lacks, or in which a column of `expected` has another value."""
    both = expected.merge(found[expected.columns], "outer", on=keys, suffixes=("", "_found"))
    wrong = np.zeros(len(both), dtype=bool)
    for name in expected.columns.difference(keys):
        mine, theirs = both[name], both[f"{name}_found"]
        same = (
            np.isclose(mine, theirs.astype(float), 1e-12, 0) if name == "vwap" else mine == theirs
        )
        wrong |= ~np.asarray(same)
    return both[wrong]


class Verdict:
    """`problems` is empty if nothing was lost; `counts` says how much was looked at."""

    def __init__(self, servers, log, losses):
        self.problems, self.counts = [], Counter()
        self._servers, self._log, self._losses = servers, log, losses
        self._ticks, _ = sent_ticks(log)
        self._check_ticks()
        self._check_poison()
        self._check_bars()

    def _report(self, rows, what):
        if len(rows):
            self.problems.append(f"{len(rows):,} {what}, such as {rows.iloc[0].to_dict()}")

    def _check_ticks(self):
        sent = self._ticks.drop(columns=["place", "partition", "watermark_ns"]).drop_duplicates()
        stored = self._servers.frame("ticks")
        self._report(stored[stored.duplicated(IDENTITY)], "ticks are stored twice")
        wrong = _differing(sent, stored, IDENTITY)
        absent = wrong["price_found"].isna()
        self._report(wrong[~absent], "stored ticks were not sent as they stand")

        copies = self._ticks.merge(wrong.loc[absent, IDENTITY]).assign(excused=False)
        for loss in self._losses:
            inside = copies["ts_ns"].between(loss.gap.start_ns, loss.gap.end_ns, "left")
            copies["excused"] |= inside & copies["place"].isin(loss.places)
        lost = copies[~copies["excused"]].drop_duplicates(IDENTITY)
        self._report(lost[IDENTITY], "acknowledged ticks are lost")
        self.counts.update(
            ticks_sent=len(sent),
            ticks_stored=len(stored),
            ticks_in_recorded_gaps=int(absent.sum()) - len(lost),
            ticks_lost=len(lost),
        )

    def _check_poison(self):
        kept = {base64.b64decode(letter["raw"]) for letter in self._servers.events(topics.DLQ)}
        destroyed = {place for loss in self._losses for place in loss.places}
        poison = {place: each.value for place, each in enumerate(self._log) if not each.ts_ns}
        missing = [at for at, value in poison.items() if value not in kept and at not in destroyed]
        self._report(pd.DataFrame({"place": missing}), "poison messages are not in the DLQ")
        strays = kept - set(poison.values())
        self._report(pd.DataFrame({"raw": list(strays)}), "sound messages are in the DLQ")
        self.counts.update(poison_sent=len(poison), poison_in_dlq=len(kept))

    def _check_bars(self):
        history = expected_revisions(self._log)
        bars = history.drop_duplicates(_BAR, keep="last")
        stored, stored_history = map(self._servers.frame, ("bars_1m", "bar_revisions"))
        self._report(stored[stored.duplicated(_BAR)], "bars are stored twice")
        blurred, following = self._blurred(bars)

        def sure(rows, *unsure):
            keys = pd.MultiIndex.from_frame(rows[_BAR])
            return rows[~keys.isin(set().union(*unsure))]

        wrong = _differing(bars, stored, _BAR)
        self._report(sure(wrong, blurred, following), "bars differ")
        self._report(wrong[wrong["volume_found"] > wrong["volume"]], "bars have too many lots")
        # The first bar after a gap tells of the missing lots, but its own trades are all there.
        trades_only = bars.drop(columns=["volume_gap", "revision", "status"])
        self._report(sure(_differing(trades_only, stored, _BAR), blurred), "bars' trades differ")
        wrong_history = _differing(history, stored_history, _REVISION)
        self._report(sure(wrong_history, blurred, following), "revisions differ")

        events = self._servers.events(topics.BARS, "bar")
        announced = {tuple(event[key] for key in _REVISION) for event in events if event["final"]}
        silent = ~pd.MultiIndex.from_frame(stored[_REVISION]).isin(announced)
        self._report(sure(stored[silent], blurred, following), "stored bars were never published")
        compared = sure(bars, blurred, following)
        self.counts.update(
            bars_compared=len(compared),
            revisions_compared=int(compared["revision"].sum()),
            bars_at_recorded_gaps=len(bars) - len(compared),
        )

    def _blurred(self, bars):
        """The bars that a Kafka loss may have touched, and each symbol's next bar after them.

        A recorded gap reaches to the present, so this stops where the destroyed messages do.
        """
        blurred, following = set(), set()
        for loss in self._losses:
            symbols = self._ticks.loc[self._ticks["partition"] == loss.partition, "symbol"]
            own = bars.loc[bars["symbol"].isin(symbols), _BAR]
            newest_ns = max((self._log[place].ts_ns or 0 for place in loss.places), default=0)
            end_ns = min(loss.gap.end_ns, newest_ns + GRACE_NS + REVISION_NS)
            inside = own["ts_ns"].between(loss.gap.start_ns - MINUTE_NS, end_ns, "right")
            blurred.update(own[inside].itertuples(index=False, name=None))
            after = own[own["ts_ns"] > end_ns].groupby("symbol").head(1)
            following.update(after.itertuples(index=False, name=None))
        return blurred, following
