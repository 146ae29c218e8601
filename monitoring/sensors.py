"""Which counts are a broken detector's rather than the road's.

Each row is read once from left to right, beside a running picture of what is usual there. A flag
therefore depends only on earlier counts of the same segment, and is never revised.
"""

import math
from enum import IntEnum

import numpy as np
from numba import njit
from numpy.typing import NDArray

from learners.arrays import Floats, Ints
from learners.timeline import SLOTS_PER_DAY, Timeline

Flags = NDArray[np.uint8]


class Flag(IntEnum):
    OK = 0
    DEAD = 1
    """Zeros where traffic was all but certain."""
    STUCK = 2
    """One value repeated for longer than chance allows."""
    IMPOSSIBLE = 3
    """More than the road can carry, or less than none."""
    SPIKE = 4
    """Far from the profile and from the count before it."""


SENSOR_STATES = ("ok", "dead", "stuck", "impossible", "spike", "silent")
"""Indexed by `sensor_states`. The first five are the flags."""
SILENT = SENSOR_STATES.index("silent")
SILENT_AFTER_INTERVALS = 4

LANE_CAPACITY = 600
"""Vehicles in a quarter-hour: one every second and a half."""
ASSUMED_LANES = 4
PEAK_FACTOR = 4
"""With lanes unknown, a count is impossible past `ASSUMED_LANES` and this many times the peak."""
DEAD_VEHICLES = 25.0
"""How many vehicles, at a cautious estimate, must have gone uncounted."""
STUCK_SURPRISE = 17.0
"""The negative log of a run's probability: about once in 700 years of a healthy detector."""
SPIKE_RATIO = 1.55
"""Between square roots, so about 2.4 between counts."""
SPIKE_SPREADS = 5.0
FOLLOW_AFTER_DAYS = 3
"""What was doubted at the same time on this many days running is the road's new habit."""

_POISSON_SPREAD = 0.4
"""The mean absolute deviation of a Poisson count's square root, whatever its mean."""
_POISSON_REPEAT = 0.4
"""Over a count's square root, this bounds the chance that the next count is the same."""
_LEAST_SURE = 0.4
"""However erratic a road, this share of its likely level is counted on."""
_DAY_KINDS = 3


def check_counts(counts: Floats, timeline: Timeline, lanes: Floats) -> Flags:
    """A `Flag` for each of a segments-by-intervals array of counts. Missing counts are OK.

    `lanes` is NaN where unknown. The timeline may run on past the last column.
    """
    if len(timeline) < counts.shape[1] or len(lanes) != len(counts):
        raise ValueError("the timeline and the lanes must cover the counts")
    weekday = timeline.weekday
    day_kind = np.where(timeline.holiday, 2, np.maximum(weekday - 4, 0))
    flags = np.zeros(counts.shape, np.uint8)
    _check_rows(
        np.ascontiguousarray(counts, np.float32),
        timeline.slot.astype(np.uint16),
        (day_kind * SLOTS_PER_DAY + timeline.slot).astype(np.uint16),
        np.ascontiguousarray(lanes, np.float32),
        flags,
    )
    return flags


def sensor_states(counts: Floats, flags: Flags, origin_column: int) -> Flags:
    """Each row's index into `SENSOR_STATES`: the flag of its newest count, if that is recent.

    A dead sensor stays dead until it counts a vehicle, even once its zeros are being followed.
    """
    return _states(np.asarray(counts, np.float32), flags, origin_column)


@njit(cache=True, nogil=True)
def _states(counts: Floats, flags: Flags, origin_column: int) -> Flags:
    states = np.full(len(counts), SILENT, np.uint8)
    for row in range(len(counts)):
        for column in range(min(origin_column, counts.shape[1] - 1), -1, -1):
            count, flag = counts[row, column], flags[row, column]
            if states[row] == SILENT and origin_column - column >= SILENT_AFTER_INTERVALS:
                break
            if math.isnan(count):
                continue
            if states[row] == SILENT or flag == Flag.DEAD:
                states[row] = flag
            if count != 0 or flag == Flag.DEAD:
                break
    return states


@njit(cache=True, nogil=True)
def _check_rows(counts: Floats, slots: Ints, cells: Ints, lanes: Floats, flags: Flags) -> None:
    for row in range(len(counts)):
        _check_row(counts[row], slots, cells, lanes[row] * LANE_CAPACITY, flags[row])


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "arcp"})
def _check_row(counts: Floats, slots: Ints, cells: Ints, capacity: float, flags: Flags) -> None:
    """A cell is a slot of one kind of day. Levels and spreads are of the counts' square roots."""
    profile = np.zeros(_DAY_KINDS * SLOTS_PER_DAY)
    scatter = np.zeros(_DAY_KINDS * SLOTS_PER_DAY)
    seen = np.zeros(_DAY_KINDS * SLOTS_PER_DAY, np.int32)
    cell_doubts = np.zeros(_DAY_KINDS * SLOTS_PER_DAY, np.int32)
    slot_doubts = np.zeros(SLOTS_PER_DAY, np.int32)

    spread, departure, level, peak, extra_repeats = 2 * _POISSON_SPREAD, 0.0, 0.0, 0.0, 0.0
    previous, previous_root, previous_column = -1.0, 0.0, -SLOTS_PER_DAY
    uncounted, surprise, trusted, closed = 0.0, 0.0, 0, False

    for column in range(len(counts)):
        count = counts[column]
        if math.isnan(count):
            continue
        if count < 0 or count > capacity or math.isinf(count):
            flags[column] = Flag.IMPOSSIBLE
            continue
        root, slot, cell = math.sqrt(count), slots[column], cells[column]
        known = seen[cell] > 0
        usual = profile[cell] if known else level
        expected = max(usual + departure, 0.0) if known else level
        repeated = count == previous
        flag = Flag.OK

        if count > 0:
            uncounted, closed = 0.0, False
        elif not closed:
            likely = min(usual, expected)
            cautious = max(likely - 2 * max(scatter[cell], spread), _LEAST_SURE * likely)
            uncounted += cautious**2
            if uncounted > DEAD_VEHICLES:
                flag = Flag.DEAD

        if repeated and count > 0:
            # Some feeds repeat by nature, such as hourly totals shared among their quarters.
            chance = _POISSON_REPEAT / root + max(extra_repeats, 0.0)
            surprise -= math.log(min(chance, 1.0))
            if surprise > STUCK_SURPRISE:
                flags[column] = Flag.STUCK
                previous_column = column
                continue
        else:
            surprise = 0.0

        ceiling = max(LANE_CAPACITY * ASSUMED_LANES, PEAK_FACTOR * peak)
        if count > ceiling and math.isnan(capacity) and trusted >= SLOTS_PER_DAY:
            flag = Flag.IMPOSSIBLE
        miss, margin = abs(root - expected), SPIKE_SPREADS * max(spread, _POISSON_SPREAD)
        adjacent = column - previous_column <= 2
        if miss > margin and flag == Flag.OK and (known or adjacent):
            # Beside the count before, even a doubted one: two alike are a change, not a spike.
            neighbour = previous_root if adjacent else usual
            high, low = max(usual, expected, neighbour), min(usual, expected, neighbour)
            too_high = root > max(high * SPIKE_RATIO, high + margin)
            if too_high or root < min(low / SPIKE_RATIO, low - margin):
                flag = Flag.SPIKE
        previous, previous_root, previous_column = count, root, column

        if flag != Flag.OK:
            slot_doubts[slot] += 1
            cell_doubts[cell] += 1
            if max(slot_doubts[slot], cell_doubts[cell]) <= FOLLOW_AFTER_DAYS:
                flags[column] = flag
                continue
            closed = count == 0
        if flag != Flag.OK or closed:
            profile[slot::SLOTS_PER_DAY] = usual = root
            miss = 0.0
        slot_doubts[slot] = cell_doubts[cell] = 0

        trusted += 1
        seen[cell] += 1
        if known:
            rate = 1 / seen[cell] if seen[cell] < 4 else 0.25
            scatter[cell] += rate * (abs(root - usual) - scatter[cell])
            profile[cell] += rate * (root - usual)
        else:
            profile[cell] = root
        if count > 0:
            # Zeros not yet doubted must not lower the expectations that the next are judged by.
            departure += 0.4 * ((root - usual if known else 0.0) - departure)
            spread += 0.02 * (min(miss, 4 * spread + 1) - spread)
            extra_repeats += 0.01 * (repeated - _POISSON_REPEAT / max(root, 1.0) - extra_repeats)
        level, peak = root, max(peak, count)
