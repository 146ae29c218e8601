"""What a segment usually counts at a time: the profile that its forecasts start from."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import usual
from service.board import RENEW_AT_ONCE
from service.engine.fleet import Fleet
from service.engine.tables import SegmentTable, blocks_of, groups_of
from service.engine.window import cut_window
from service.engine.workers import map_blocks
from service.store.follower import Follower

LONGEST_DAY = 104
"""In intervals. Clocks have been put back by as much as two hours."""
_PROFILES = np.dtype([("day", "i4"), ("version", "i4"), ("counts", "f2", LONGEST_DAY)])


def usual_on(fleet: Fleet, rows: Ints, day: int) -> Floats:
    """[rows, the day's intervals]. NaN for a segment that has yet to be trained on any day."""
    window = cut_window(fleet, rows, fleet.calendar.start_of(day))
    trained = fleet.models.table.records["retrains"][fleet.model_rows(rows)] > 0
    known = trained & ~np.isnan(window.observations.counts[:, :-1]).all(1)
    return np.where(known[:, None], usual(fleet.models.shared, window.observations), np.nan)


class UsualCounts:
    """Keeps a day's profile for each segment that was asked about, until its model changes."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._profiles = follower, SegmentTable(_PROFILES)

    def at(self, rows: Ints, intervals: Ints) -> Floats:
        """One count for each pair of row and interval."""
        calendar, counts = self._follower.fleet.calendar, np.empty(len(rows), np.float32)
        for interval, same_interval in groups_of(intervals):
            day = calendar.day_of(interval)
            column = interval - calendar.start_of(day)
            for at in blocks_of(same_interval, RENEW_AT_ONCE):
                with self._follower.lock:
                    self._renew(rows[at], day)
                    counts[at] = self._profiles.records["counts"][rows[at], column]
        return counts

    def _renew(self, rows: Ints, day: int) -> None:
        fleet = self._follower.fleet
        self._profiles.grow(len(fleet.segments))
        kept = self._profiles.records
        versions = fleet.models.table.records["version"][rows]
        stale = rows[(kept["day"][rows] != day) | (kept["version"][rows] != versions)]

        def keep(block: Ints) -> None:
            profiles = usual_on(fleet, block, day)
            kept["counts"][block, : profiles.shape[1]] = np.minimum(profiles, np.finfo("f2").max)

        map_blocks(keep, stale)
        kept["day"][rows], kept["version"][rows] = day, versions
