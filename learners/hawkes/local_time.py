"""A time zone as arrays. Times are in days since 1970, UTC."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from learners.arrays import Floats, Ints

DAY_SECONDS = 86_400
KNOWN_DAYS = 130 * 365
"""Clock changes are looked up from 1970 to about 2100."""


@dataclass(frozen=True)
class LocalTime:
    changes: Floats
    """When the clocks change. These cut time into periods."""
    offsets: Floats
    """How far the clocks are ahead of UTC in each period."""

    def period(self, days: Floats) -> Ints:
        return np.searchsorted(self.changes, days, "right")

    def reading(self, days: Floats) -> Floats:
        return days + self.offsets[self.period(days)]

    def spans(self, start: float, end: float) -> tuple[Floats, Floats]:
        """The readings from which and to which the clocks ran, in each period between two times."""
        edges = np.concatenate([[-np.inf], self.changes, [np.inf]]).clip(start, end)
        return edges[:-1] + self.offsets, edges[1:] + self.offsets


@cache
def local_time(zone_name: str) -> LocalTime:
    """zoneinfo does not list a zone's changes, so each is found to the day, then to the second."""
    zone = ZoneInfo(zone_name)

    def offset(second: int) -> float:
        ahead = datetime.fromtimestamp(second, zone).utcoffset()
        return ahead.total_seconds() if ahead else 0

    changes, offsets = [], [offset(0)]
    for midnight in range(DAY_SECONDS, KNOWN_DAYS * DAY_SECONDS, DAY_SECONDS):
        if offset(midnight) != offsets[-1]:
            day = range(midnight - DAY_SECONDS, midnight + 1)
            changes.append(day[bisect_left(day, True, key=lambda at: offset(at) != offsets[-1])])
            offsets.append(offset(midnight))
    return LocalTime(np.array(changes) / DAY_SECONDS, np.array(offsets) / DAY_SECONDS)
