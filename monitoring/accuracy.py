"""Rolling error totals, and the figures that traffic engineers read from them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from learners.arrays import Floats, Ints, Records
from learners.timeline import STEPS

FORECASTERS = ("served", "shared", "last_value", "last_week")
SERVED, SHARED, LAST_VALUE, LAST_WEEK = range(len(FORECASTERS))
TOTALS = ("scored", "error", "absolute_error", "squared_error", "geh", "good_geh")
_SCORED, _ERROR, _ABSOLUTE, _SQUARED, _GEH, _GOOD_GEH = range(len(TOTALS))
GOOD_GEH = 5
_LARGEST_ERROR = 1e6
"""A broken model's error is cut here, so that its square stays finite."""


@njit(cache=True, nogil=True, inline="always")
def add_error(totals: Floats, forecaster: int, step: int, forecast: float, actual: float) -> None:
    if not math.isfinite(forecast):
        return
    error = min(max(forecast, 0) - actual, _LARGEST_ERROR)
    # GEH is defined on hourly flows, which are four times these counts.
    geh = abs(error) * math.sqrt(8 / (2 * actual + error)) if error else 0.0
    totals[forecaster, _SCORED, step] += 1
    totals[forecaster, _ERROR, step] += error
    totals[forecaster, _ABSOLUTE, step] += abs(error)
    totals[forecaster, _SQUARED, step] += error * error
    totals[forecaster, _GEH, step] += geh
    totals[forecaster, _GOOD_GEH, step] += geh < GOOD_GEH


@dataclass(frozen=True)
class Accuracy:
    """Figures of shape [..., forecaster, step], NaN where nothing has been scored."""

    scored: Floats
    """How many forecasts stand behind each figure, old ones counting for less."""
    mae: Floats
    rmse: Floats
    bias: Floats
    """Positive when forecasts run high."""
    geh: Floats
    good_geh_share: Floats
    coverage: Floats
    """[..., step]: the share of counts inside the served interval."""

    @classmethod
    def from_totals(cls, totals: Floats, covered: Floats) -> "Accuracy":
        scored = totals[..., _SCORED, :]
        divisor = np.where(scored > 0, scored, np.nan)
        return cls(
            scored=scored.copy(),
            mae=totals[..., _ABSOLUTE, :] / divisor,
            rmse=np.sqrt(totals[..., _SQUARED, :] / divisor),
            bias=totals[..., _ERROR, :] / divisor,
            geh=totals[..., _GEH, :] / divisor,
            good_geh_share=totals[..., _GOOD_GEH, :] / divisor,
            coverage=covered / divisor[..., SERVED, :],
        )


class Summary:
    """Views of some rows' rolling totals, each worked out when first read."""

    def __init__(self, scores: Records, rows: Ints) -> None:
        self._scores, self._rows = scores, rows
        self._totals, self._covered = scores["totals"], scores["covered"]

    @cached_property
    def by_step(self) -> Accuracy:
        """[segment, forecaster, step]."""
        return Accuracy.from_totals(self._totals[self._rows], self._covered[self._rows])

    @cached_property
    def overall(self) -> Accuracy:
        """[segment, forecaster, 1]: all steps together."""
        totals, covered = (sums.sum(-1, keepdims=True) for sums in (self._totals, self._covered))
        return Accuracy.from_totals(totals[self._rows], covered[self._rows])

    @cached_property
    def fleet(self) -> Accuracy:
        """[forecaster, step]: all segments together."""
        return Accuracy.from_totals(*self._survey[:2])

    @property
    def badness(self) -> Floats:
        """Each segment's served error over the best reference's: past 1, it is being beaten.

        It is 0 until two hours of forecasts have been scored.
        """
        return self._survey[2]

    @cached_property
    def _survey(self) -> tuple[Floats, Floats, Floats]:
        return _survey(self._scores, self._rows)


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _survey(scores: Records, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """The fleet's sums and each row's badness, in one pass: a scrape is bound by memory."""
    fleet_totals, fleet_covered = np.zeros((len(FORECASTERS), len(TOTALS), STEPS)), np.zeros(STEPS)
    badness, errors = np.zeros(len(rows), np.float32), np.empty(len(FORECASTERS))
    sums = fleet_totals.reshape(-1)
    for index, row in enumerate(rows):
        # Taken from the record, their layout is known, and they are added by vector instructions.
        totals, covered = scores[row]["totals"], scores[row]["covered"]
        for cell in range(totals.size):
            sums[cell] += totals.flat[cell]
        for step in range(STEPS):
            fleet_covered[step] += covered[step]
        for forecaster in range(len(FORECASTERS)):
            scored = error = np.float32(0)
            for step in range(STEPS):
                scored += totals[forecaster, _SCORED, step]
                error += totals[forecaster, _ABSOLUTE, step]
            # Half a vehicle on each side keeps an empty road from topping the list.
            errors[forecaster] = error / scored + 0.5 if scored >= STEPS * STEPS else np.inf
        if errors[SERVED] < np.inf:
            best = min(errors[SHARED], errors[LAST_VALUE], errors[LAST_WEEK])
            badness[index] = errors[SERVED] / best
    return fleet_totals, fleet_covered, badness
