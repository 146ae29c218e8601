"""Slow decay of a model and lasting change on a road, found in the stored hourly figures.

Array code picks the few segments whose shift is big enough to matter, and a Page-Hinkley detector
says whether it is more than noise. Each detector is rebuilt from the stored hours when it is
needed, so a healthy segment costs no memory and a restart loses nothing.
"""

from enum import StrEnum

import numpy as np

from learners.arrays import Bools, Floats, Ints, Records
from monitoring.scores import HOURS_KEPT, LOG_UNITS

CHECK_EVERY_HOURS = 6
BLOCK_HOURS = 3
"""Neighbouring hours err alike, which a detector takes for drift, so it is fed their means."""
LASTING_DAYS = 3
"""One odd day can straddle two."""
DECAY_RATIO = 1.04
CHANGE_RATIO = 1.2
CHANGE_REST_INTERVALS = 7 * 96
"""A change is measured against last week, so it goes on showing for this long."""


class Drift(StrEnum):
    DECAY = "decay"
    """The segment's own weights have trailed the shared ones for days."""
    CHANGE = "change"
    """The road's traffic has moved to a new level."""


def find_drift(scores: Records, interval: int) -> list[tuple[int, Drift]]:
    """Call after `observe`, with any rows. A change is noted in `scores` and reported once."""
    if interval % (4 * CHECK_EVERY_HOURS):
        return []
    oldest_first = np.arange(interval // 4 - HOURS_KEPT, interval // 4) % HOURS_KEPT
    current = scores["interval"] == interval
    rested = interval - scores["changed_at"] > CHANGE_REST_INTERVALS
    excess, growth = scores["hourly_excess"], scores["hourly_growth"]
    decayed = _drifted(excess, oldest_first, current, DECAY_RATIO, signs=(1,))
    changed = _drifted(growth, oldest_first, current & rested, CHANGE_RATIO, signs=(1, -1))
    scores["changed_at"][changed] = interval
    return [(row, Drift.DECAY) for row in decayed] + [(row, Drift.CHANGE) for row in changed]


def _drifted(
    ring: Ints, oldest_first: Ints, eligible: Bools, ratio: float, signs: tuple[int, ...]
) -> list[int]:
    """The rows that were past `ratio` on each of the last few days, and beyond doubt."""
    days = ring[:, oldest_first.reshape(-1, 24)[-LASTING_DAYS:]]
    hours = np.count_nonzero(days, axis=2)
    means = days.sum(2) / np.maximum(hours, 12) / LOG_UNITS
    shifted = np.any([(sign * means > np.log(ratio)).all(1) for sign in signs], axis=0)
    suspects = np.flatnonzero(eligible & shifted & (hours >= 12).all(1))
    return [int(row) for row in suspects if _is_drift(_block_means(ring[row, oldest_first]))]


def _block_means(hours: Ints) -> Floats:
    """Blocks without a figure are left out, since one NaN would blind a detector for good."""
    blocks = hours.reshape(-1, BLOCK_HOURS)
    present = np.count_nonzero(blocks, axis=1)
    means: Floats = blocks.sum(1)[present > 0] / present[present > 0] / LOG_UNITS
    return means


def _is_drift(series: Floats) -> bool:
    """Whether the series has left zero, where a healthy one stays.

    The detector first sees a healthy past made of the series' own noise, so that a shift older than
    the stored hours is still a shift. It is given both in units of that noise.
    """
    from river.drift import PageHinkley  # A second to import, and most processes never need it.

    noise = np.diff(series) / np.sqrt(2)
    scale = max(float(noise.std()), 0.01)
    detector = PageHinkley(delta=0.25, threshold=10)
    for value in np.concatenate([noise, -noise, series]) / scale:
        detector.update(value)
        if detector.drift_detected:
            return True
    return False
