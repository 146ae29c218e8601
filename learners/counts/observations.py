"""What the forecaster is given, and the square-root space that it works in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit

from learners.arrays import Floats, Ints
from learners.counts.kernel import F
from learners.timeline import SLOTS_PER_DAY, STEPS, Timeline

CONTEXT_DAYS = 28
COMMUNITIES = 4
HOLIDAY = 7
KINDS = 8
"""Kinds of day: the seven weekdays, and holidays."""
LOOKBACK = 24
SPAN = LOOKBACK + SLOTS_PER_DAY + STEPS
"""A day's forecasts touch the evening before it and the first hours after it."""
ZERO = 0.5
"""The root of a count of zero. A root of 0 stands for a missing count."""
_LARGEST_COUNT = 1e7


def roots_of(counts: Floats) -> Floats:
    """Square roots, in which counting noise is about as large on any road at any hour."""
    return _roots(np.ascontiguousarray(counts, F).ravel()).reshape(counts.shape)


@njit(cache=True, nogil=True, fastmath={"nsz", "afn"})
def _roots(counts: Floats) -> Floats:
    roots = np.empty_like(counts)
    for at in range(len(counts)):
        count = counts[at]
        square = min(max(count, F(0)), F(_LARGEST_COUNT)) + F(ZERO**2)
        roots[at] = math.sqrt(F(0) if math.isnan(count) else square)
    return roots


def counts_of(roots: Floats) -> Floats:
    return np.square(np.maximum(roots, ZERO)) - ZERO**2


@dataclass(frozen=True)
class Observations:
    """A window of counts, NaN where missing. A forecast at column `o` reads `counts[:, : o + 1]`
    and `pulse[:o]`, since other segments' counts for the same interval may not have arrived.
    """

    counts: Floats
    timeline: Timeline
    """Starts with the counts and runs at least two whole days past them."""
    pulse: Floats
    level_hint: Floats | None = None
    """Each road's expected mean count, for when it has few of its own. NaN where unknown."""
    share_hint: Floats | None = None
    """Each road's prior over communities. NaN where unknown."""

    def __post_init__(self) -> None:
        if self.counts.ndim != 2 or not self.counts.shape[1]:
            raise ValueError(f"counts must be segments by intervals, not {self.counts.shape}")
        columns, days = self.counts.shape[1], self.timeline.day
        if len(self.pulse) != columns:
            raise ValueError(f"the pulse has {len(self.pulse)} intervals and the counts {columns}")
        if len(days) <= columns or days[-1] < days[columns - 1] + 2:
            raise ValueError("the timeline must run two whole days past the counts")

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | Ints) -> "Observations":
        return replace(
            self,
            counts=self.counts[rows],
            level_hint=None if self.level_hint is None else self.level_hint[rows],
            share_hint=None if self.share_hint is None else self.share_hint[rows],
        )

    def blocks(self, rows: int) -> Iterator["Observations"]:
        """At least one block, even if it is empty."""
        return (self[first : first + rows] for first in range(0, max(len(self), 1), rows))

    def until(self, end: int) -> "Observations":
        return replace(self, counts=self.counts[:, :end], pulse=self.pulse[:end])

    @property
    def last_day(self) -> int:
        """Days are numbered from the first of the window."""
        return int(self.timeline.day[self.counts.shape[1] - 1] - self.timeline.day[0])

    def last_days(self, days: int) -> range:
        return range(self.last_day + 1)[-days:]

    def columns_of(self, day: int) -> range:
        first, end = np.searchsorted(self.timeline.day, self.timeline.day[0] + day + np.arange(2))
        return range(first, end)

    def kinds_of(self, days: Ints) -> Ints:
        """The weekday, or HOLIDAY, of any days, including those before the window."""
        dates = days + self.timeline.day[0]
        columns = np.searchsorted(self.timeline.day, dates).clip(max=len(self.timeline) - 1)
        holiday = self.timeline.holiday[columns] & (self.timeline.day[columns] == dates)
        return np.where(holiday, HOLIDAY, (dates + 3) % 7)

    def roots_at(self, columns: Ints) -> Floats:
        """Roots of the counts at columns that may lie outside the window."""
        inside = (columns >= 0) & (columns < self.counts.shape[1])
        return np.asarray(self._roots.take(columns, axis=1, mode="clip") * inside)

    def days_before(self, day: int) -> Floats:
        """A new array of roots for the CONTEXT_DAYS before a day, by segment, day and slot."""
        days = np.zeros((len(self), CONTEXT_DAYS * SLOTS_PER_DAY), F)
        cells = self.cells[: self.counts.shape[1]] - (day - CONTEXT_DAYS) * SLOTS_PER_DAY
        columns = np.flatnonzero((cells >= 0) & (cells < days.shape[1]))
        # The columns run on unbroken, except where the clocks change.
        for run in np.split(columns, np.flatnonzero(np.diff(cells[columns]) != 1) + 1):
            if len(run):
                days[:, cells[run[0]] : cells[run[-1]] + 1] = self._roots[:, run[0] : run[-1] + 1]
        return days.reshape(len(self), CONTEXT_DAYS, SLOTS_PER_DAY)

    @cached_property
    def fleet(self) -> "Observations":
        """The pulse as one more road, so that it gets profiles like any other."""
        return Observations(self.pulse[:, :1].T, self.timeline, self.pulse)

    @cached_property
    def cells(self) -> Ints:
        """Each column's place on a grid with 96 slots in every day, whatever the clocks do."""
        return np.asarray(
            (self.timeline.day - self.timeline.day[0]) * SLOTS_PER_DAY + self.timeline.slot
        )

    @cached_property
    def _roots(self) -> Floats:
        return roots_of(self.counts)
