"""Detector swaps: a new detector takes on its predecessor's past, rescaled to its own level."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from learners.arrays import Bools, Floats, Ints
from learners.timeline import SLOTS_PER_DAY, WEEK
from service.engine.fleet import Fleet
from service.engine.periods import Period, covered

CountReader = Callable[[Ints, int, int], Floats]
DAILY_SWING = 0.05
"""How far a road's level strays from its usual on an ordinary day, as a log ratio."""
OVERDISPERSION = 2
"""The variance of a sum of counts, over that sum."""


def with_inherited(
    fleet: Fleet, rows: Ints, first: int, counts: Floats, read: CountReader | None = None
) -> Floats:
    """A copy of `counts` in which what lies before a replacement's first count is filled in.

    The predecessors' counts come from `read`, which by default is the fleet's history.
    """
    joined, stop = counts.copy(), first + counts.shape[1]
    predecessors = fleet.segments.predecessors(rows)
    heirs = np.flatnonzero(predecessors >= 0)
    if not len(heirs):
        return joined
    old_rows, new, periods = predecessors[heirs], counts[heirs], fleet.periods.values()
    old_counts = (read or fleet.history.read)(old_rows, first, stop)
    old = with_inherited(fleet, old_rows, first, old_counts, read)
    before_swap = np.cumsum(~np.isnan(new), axis=1) == 0
    old[~before_swap | covered(periods, old_rows, first, stop)] = np.nan
    old[_last_run(old)] = np.nan
    set_aside = covered(periods, rows[heirs], first, stop)
    gain = _gain(*(np.where(set_aside, np.nan, each) for each in (old, new)))
    joined[heirs] = np.where(before_swap, old * gain[:, None], new)
    return joined


def young_heirs(fleet: Fleet, interval: int) -> Ints:
    """The replacement detectors whose window at this interval still reaches back past the swap."""
    rows = fleet.segments.active()
    heirs = rows[fleet.segments.predecessors(rows) >= 0]
    return heirs[fleet.clock.arrivals.records["oldest"][heirs] >= fleet.context_start(interval)]


def closures_of_roads(fleet: Fleet) -> Iterator[Period]:
    """Each closure, once for every detector that its road has had: a swap hands it to the new."""
    for closure in (period for period in fleet.periods.values() if period.closed):
        row = closure.row
        while row is not None:
            yield replace(closure, row=row)
            row = fleet.segments[row].replaces


def _last_run(counts: Floats) -> Bools:
    """Detectors are swapped because they broke, so a closing run of one value is not traffic."""
    backwards = counts[:, ::-1]
    missing = np.isnan(backwards)
    last = np.take_along_axis(backwards, missing.argmin(1)[:, None], axis=1)
    alike = backwards == last
    run = np.logical_and.accumulate(missing | alike, axis=1) & alike
    repeated: Bools = run[:, ::-1] & (run.sum(1, keepdims=True) > 1)
    return repeated


def _gain(old: Floats, new: Floats) -> Floats:
    """The new detector's counts over what the old one saw at those times of the week.

    A ratio that an ordinary day could explain is held near 1.
    """
    weeks = np.pad(old, ((0, 0), (0, -old.shape[1] % WEEK))).reshape(len(old), -1, WEEK)
    seen = weeks > 0
    usual = weeks.sum(1, where=seen) / np.maximum(seen.sum(1), 1)
    expected = usual[:, np.arange(old.shape[1]) % WEEK]
    paired = (expected > 0) & (new > 0)
    then, now = expected.sum(1, where=paired) + 1, new.sum(1, where=paired) + 1
    days = np.maximum(paired.sum(1) / SLOTS_PER_DAY, 1)
    chance = OVERDISPERSION / np.minimum(then, now) + DAILY_SWING**2 / days
    change = np.log(now / then)
    gain: Floats = np.exp(change * change**2 / (change**2 + chance)).astype(np.float32)
    return gain
