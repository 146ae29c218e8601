"""Detector swaps: a new detector takes on its predecessor's past, rescaled to its own level."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.timeline import SLOTS_PER_DAY
from service.engine.fleet import Fleet

WEEK = 7 * SLOTS_PER_DAY
PRIOR_VEHICLES = 100
"""How much traffic it takes to half believe that the new detector counts differently."""


def with_inherited(fleet: Fleet, rows: Ints, first: int, counts: Floats) -> Floats:
    """A copy of `counts` in which what lies before a replacement's first count is filled in."""
    joined = counts.copy()
    predecessors = fleet.segments.predecessors(rows)
    heirs = np.flatnonzero(predecessors >= 0)
    if not len(heirs):
        return joined
    old_rows = predecessors[heirs]
    old_counts = fleet.history.read(old_rows, first, first + counts.shape[1])
    old, new = with_inherited(fleet, old_rows, first, old_counts), counts[heirs]
    before_swap = np.cumsum(~np.isnan(new), axis=1) == 0
    joined[heirs] = np.where(before_swap, old * _gain(old, new)[:, None], new)
    return joined


def _gain(old: Floats, new: Floats) -> Floats:
    """The new detector's counts over the old one's a week earlier, where both saw traffic."""
    paired = (old[:, :-WEEK] > 0) & (new[:, WEEK:] > 0)
    then, now = old[:, :-WEEK].sum(1, where=paired), new[:, WEEK:].sum(1, where=paired)
    gain: Floats = (now + PRIOR_VEHICLES) / (then + PRIOR_VEHICLES)
    return gain
