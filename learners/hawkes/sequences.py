"""Many event sequences of different lengths, in flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from learners.arrays import Bools, Floats, Ints

Moments = Floats | float
"""One time for all sequences, or one for each."""


@dataclass(frozen=True)
class Sequences:
    """Sequences that were all watched after `start`, up to and including `end`."""

    times: Floats
    """Each sequence's events in order, one sequence after another."""
    offsets: Ints
    """Sequence i is `times[offsets[i] : offsets[i + 1]]`."""
    start: float
    end: float

    @classmethod
    def from_events(
        cls, owners: Ints, times: Floats, count: int, start: float, end: float
    ) -> "Sequences":
        """Gather events, in any order, into `count` sequences. Those not watched are left out."""
        if not start < end:
            raise ValueError(f"the watch must start before it ends, not run from {start} to {end}")
        if not np.isfinite(times).all():
            raise ValueError("event times must be finite")
        if len(owners) and not 0 <= owners.min() <= owners.max() < count:
            raise ValueError(f"events must belong to sequences numbered from 0 to {count - 1}")
        watched = (times > start) & (times <= end)
        owners, times = owners[watched], times[watched].astype(np.float64)
        offsets = _offsets(np.bincount(owners, minlength=count))
        return cls(times[np.lexsort((times, owners))], offsets, float(start), float(end))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The sequence of each event."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def each(self, moments: Moments) -> Floats:
        return np.full(len(self), moments, np.float64)

    def total(self, values: Floats | Bools) -> Floats:
        """Sum a value of each event over each sequence."""
        return np.bincount(self.owners, values, len(self)).astype(np.float64)

    def between(self, begin: Moments, end: Moments) -> Bools:
        """Which events come after `begin` and no later than `end`."""
        after = self.times > self.each(begin)[self.owners]
        return after & (self.times <= self.each(end)[self.owners])

    def keep(self, events: Bools) -> "Sequences":
        return replace(self, times=self.times[events], offsets=_offsets(self.total(events)))

    def until(self, end: float) -> "Sequences":
        """What had been seen by `end`."""
        return replace(self.keep(self.times <= end), end=end)

    def early_part(self) -> "Sequences":
        """All but the last fifth of the watch, which is kept for choosing between fits."""
        return self.until(self.end - self.span / 5)

    def take(self, rows: Ints) -> "Sequences":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = _offsets(lengths)
        events = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        return replace(self, times=self.times[events], offsets=offsets)


def _offsets(lengths: Ints | Floats) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
