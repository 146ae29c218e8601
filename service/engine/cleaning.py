"""The steps between stored counts and those that may be learned from."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import CONTEXT_DAYS
from learners.timeline import Timeline
from service.engine.fleet import Fleet
from service.engine.periods import covered, overlapping
from service.engine.swaps import with_inherited

DAYS_AHEAD = 2
"""How far the timeline runs past the last count, to cover a forecast of 96 steps."""


def context_timeline(fleet: Fleet, last: int, extra_days: int = 0) -> Timeline:
    today = fleet.calendar.day_of(last)
    return fleet.calendar.timeline(today - CONTEXT_DAYS - extra_days, today + DAYS_AHEAD)


def admitted(fleet: Fleet, rows: Ints, first: int, counts: Floats, inherit: bool = True) -> Floats:
    """A copy, with any replaced detector's counts put in and the periods set aside taken out."""
    clean = with_inherited(fleet, rows, first, counts) if inherit else counts.copy()
    stop = first + counts.shape[1]
    if periods := overlapping(fleet.periods.values(), first, stop):
        clean[covered(periods, rows, first, stop)] = np.nan
    return clean
