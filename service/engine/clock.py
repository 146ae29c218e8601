"""Stream time: where the feed has got to, unmoved by stray timestamps and silent detectors."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from learners.arrays import Ints, Records
from learners.timeline import SLOTS_PER_DAY
from service.counts import INTERVAL_SECONDS
from service.engine.tables import SegmentTable

NEVER = 0
"""No interval. Counts from the first quarter-hour of 1970 and before are refused."""
REPORTING_ROUNDS = 3
"""A segment is reporting until the fleet has sent this many counts per segment without it."""

ARRIVALS = np.dtype(
    [
        ("oldest", "i8"),
        ("newest", "i8"),
        ("unconfirmed", "i8"),  # a jump of over a day, waiting for a second count near it
        ("heard", "i8"),  # how many counts the fleet had sent when this segment last did
        ("awaited", "?"),  # the feed has sent its counts, or took over from history that had them
    ]
)


@dataclass
class StreamState:
    time: int = NEVER
    """The median of the reporting segments' newest intervals. It never goes back."""
    counts: int = 0
    heard_at: float = 0.0
    """Wall-clock seconds when some segment last moved forward."""
    jump_row: int = -1
    """The segment whose jump was the last to go unconfirmed."""
    imported_through: int = NEVER
    """The newest imported interval. Nothing that the engine met up to there raises an alert."""


class StreamClock:
    def __init__(self) -> None:
        self.state = StreamState()
        self.arrivals = SegmentTable(ARRIVALS)

    @property
    def time(self) -> int:
        return self.state.time

    @property
    def is_only_history(self) -> bool:
        """Whether counts have been imported, and the feed has yet to take over from them."""
        return self.state.imported_through != NEVER and not self.state.heard_at

    def hear(self, rows: Ints, intervals: Ints, now: float | None) -> None:
        """`now` is None for imported counts, which say nothing about the feed."""
        state, records = self.state, self.arrivals.records
        if now is not None and self.is_only_history:
            records["awaited"] |= records["newest"] > max(state.time - SLOTS_PER_DAY, NEVER)
            self.arrivals.touch(np.arange(len(records)))
        state.jump_row, moved = _record(
            records,
            rows.astype(np.int64),
            intervals.astype(np.int64),
            state.time,
            state.counts,
            state.jump_row,
        )
        self.arrivals.touch(rows)
        state.counts += len(rows)
        if now is None:
            state.imported_through = max(state.imported_through, int(intervals.max()))
        else:
            records["awaited"][rows] = True
            state.heard_at = now if moved else state.heard_at
        lately = state.counts - REPORTING_ROUNDS * np.count_nonzero(records["heard"])
        reporting = records["newest"][(records["heard"] > lately) & (records["newest"] != NEVER)]
        if len(reporting):
            middle = (len(reporting) - 1) // 2
            state.time = max(state.time, int(np.partition(reporting, middle)[middle]))

    def newest(self, rows: Ints) -> Ints:
        """Each segment's newest believable interval, or NEVER."""
        records = self.arrivals.records[rows]
        newest, unconfirmed = records["newest"], records["unconfirmed"]
        near_stream = unconfirmed <= self.time + SLOTS_PER_DAY
        believed = near_stream | (newest == NEVER)
        return np.where(believed, np.maximum(newest, unconfirmed), newest)

    def silence(self, now: float) -> int:
        """Whole intervals of wall time for which the entire feed has said nothing new."""
        if not self.state.heard_at:
            return 0
        return max(0, int((now - self.state.heard_at) // INTERVAL_SECONDS))

    def origins(self, rows: Ints, now: float) -> Ints:
        """Where forecasts start: silent segments are carried to stream time, and it to now."""
        last_complete = int(now // INTERVAL_SECONDS) - 1
        newest = self.newest(rows)
        stream = self.time or np.where(newest == NEVER, last_complete, newest)
        carried = np.minimum(stream + self.silence(now), np.maximum(stream, last_complete))
        origins: Ints = np.maximum(newest, carried)
        return origins


@njit(cache=True, nogil=True)
def _record(
    records: Records, rows: Ints, intervals: Ints, stream: int, heard: int, jump_row: int
) -> tuple[int, bool]:
    moved = False
    for index in range(len(rows)):
        row, interval = rows[index], intervals[index]
        record = records[row]
        record["heard"] = heard + index + 1
        if record["oldest"] == NEVER or interval < record["oldest"]:
            record["oldest"] = interval
        if interval <= record["newest"]:
            continue
        moved = True
        if (
            interval <= max(record["newest"], stream) + SLOTS_PER_DAY
            or 0 < abs(interval - record["unconfirmed"]) <= SLOTS_PER_DAY
            or (
                jump_row not in (-1, row)
                and abs(interval - records[jump_row]["unconfirmed"]) <= SLOTS_PER_DAY
            )
        ):
            if record["unconfirmed"] <= interval + SLOTS_PER_DAY:
                interval = max(interval, record["unconfirmed"])
            record["newest"] = interval
        else:
            record["unconfirmed"] = interval
            jump_row = row
    return jump_row, moved
