"""Forecasts that need no model."""

import numpy as np

from benchmarks.accuracy_cases import Case
from benchmarks.reference import ahead
from learners.arrays import Floats
from learners.timeline import SLOTS_PER_DAY, STEPS, WEEK


def carried_forward(counts: Floats) -> Floats:
    """Gaps take the last count before them, or zero."""
    latest = np.maximum.accumulate(np.isfinite(counts) * np.arange(counts.shape[1]), axis=1)
    return np.nan_to_num(np.take_along_axis(counts, latest, axis=1))


def filled(counts: Floats) -> Floats:
    """For peers that take no gaps: last week's count, or yesterday's, or the last one."""
    result = counts.copy()
    for lag in (WEEK, SLOTS_PER_DAY):
        result[:, lag:] = np.where(np.isnan(result[:, lag:]), counts[:, :-lag], result[:, lag:])
    return carried_forward(result)


def last_value(case: Case, steps: int = STEPS) -> Floats:
    return np.broadcast_to(carried_forward(case.counts)[..., None], (*case.counts.shape, steps))


def last_week(case: Case, steps: int = STEPS) -> Floats:
    earlier = np.pad(case.counts, ((0, 0), (WEEK, 0)), constant_values=np.nan)
    forecasts = ahead(earlier, steps)[:, :-WEEK]
    return np.where(np.isnan(forecasts), last_value(case, steps), forecasts)
