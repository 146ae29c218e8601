"""The week's rhythm, as a clock that runs fast in rush hours and slowly at night.

On that clock events come evenly through the week, which is what a Hawkes process assumes. Times
here are in days since 1970, UTC, and the hours of the week are local.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from learners.arrays import Floats, Ints
from learners.hawkes.local_time import local_time
from learners.hawkes.predictors import Predictor
from learners.hawkes.sequences import Moments, Sequences

HOURS = 7 * 24
FORTNIGHT = 2 * HOURS
Inner = TypeVar("Inner", bound=Predictor)


@dataclass(frozen=True)
class Rhythm:
    pace: Floats
    """How busy each hour of the week is, with a mean of 1."""
    zone: str = "UTC"

    @classmethod
    def flat(cls, zone: str = "UTC") -> "Rhythm":
        return cls(np.ones(HOURS), zone)

    @classmethod
    def fit(cls, sequences: Sequences, zone: str = "UTC") -> "Rhythm":
        """Hours of the day, then of the week, each kept only as far as alternate weeks agree."""
        if not len(sequences.times):
            return cls.flat(zone)
        hours, events = np.unique(_local_hour(sequences.times, zone), return_counts=True)
        events = np.minimum(events, 2 * np.quantile(events, 0.98))  # a pile-up is no rhythm
        counts = np.bincount(hours % FORTNIGHT, events, FORTNIGHT).reshape(2, HOURS)
        starts, ends = local_time(zone).spans(sequences.start, sequences.end)
        watched = (_hours_seen(ends) - _hours_seen(starts)).sum(axis=0).reshape(2, HOURS)
        pace = np.ones(HOURS)
        for period in (24, HOURS):
            folded = (part.reshape(2, -1, period).sum(axis=1) for part in (counts, watched * pace))
            pace = pace * np.tile(_shrunk_ratio(*folded), HOURS // period)
        return cls(pace / pace.mean(), zone)

    def pace_at(self, days: Floats) -> Floats:
        return self.pace[_local_hour(days, self.zone) % HOURS]

    def clock(self, days: Moments) -> Floats:
        """The pace summed over time. It runs straight on when local time skips or repeats."""
        local, days = local_time(self.zone), np.asarray(days)
        return self._summed_pace(local.reading(days)) - self._jumps[local.period(days)]

    def retime(self, sequences: Sequences) -> Sequences:
        start, end = self.clock(np.array([sequences.start, sequences.end])).tolist()
        return replace(sequences, times=self.clock(sequences.times), start=start, end=end)

    @cached_property
    def _jumps(self) -> Floats:
        """For each period of local time, the pace that clock changes have so far skipped."""
        local = local_time(self.zone)
        before = self._summed_pace(local.changes + local.offsets[:-1])
        after = self._summed_pace(local.changes + local.offsets[1:])
        return np.concatenate([[0], np.cumsum(after - before)])

    def _summed_pace(self, local_days: Floats) -> Floats:
        weeks, hours = np.divmod(local_days * 24, HOURS)
        marks = np.concatenate([[0], self.pace.cumsum()])
        summed: Floats = 7 * weeks + np.interp(hours, np.arange(HOURS + 1), marks) / 24
        return summed


@dataclass(frozen=True)
class Paced(Generic[Inner]):
    """A predictor that was fitted on a rhythm's clock, asked about real time."""

    inner: Inner
    rhythm: Rhythm

    def log_density(self, sequences: Sequences, begin: Moments, end: Moments) -> Floats:
        rhythm = self.rhythm
        pace = rhythm.pace_at(sequences.times)
        stretch = sequences.total(np.log(pace) * sequences.between(begin, end))
        retimed = rhythm.retime(sequences)
        return stretch + self.inner.log_density(retimed, rhythm.clock(begin), rhythm.clock(end))

    def expected(self, sequences: Sequences, begin: float, end: float) -> Floats:
        window = self.rhythm.clock(np.array([begin, end])).tolist()
        return self.inner.expected(self.rhythm.retime(sequences), *window)


def _local_hour(days: Floats, zone: str) -> Ints:
    return np.floor(local_time(zone).reading(days) * 24).astype(np.int64)


def _hours_seen(local_days: Floats) -> Floats:
    """For each reading, how many times each hour of the fortnight has gone by since day 0."""
    fortnights, hours = np.divmod(local_days[:, None] * 24, FORTNIGHT)
    seen: Floats = fortnights + (hours - np.arange(FORTNIGHT)).clip(0, 1)
    return seen


def _shrunk_ratio(counts: Floats, exposure: Floats) -> Floats:
    """Counts over what their exposure leads one to expect, drawn towards 1.

    The two rows are halves of the data, and the pull is the one with which each best predicts the
    other. A stormy day falls in one half only, and so is not taken for a rhythm.
    """
    totals = counts.sum(axis=1, keepdims=True)
    if not totals.all():
        return np.ones(counts.shape[1])
    expected = exposure * totals / exposure.sum(axis=1, keepdims=True)
    pulls = np.geomspace(1e7, 1, 29)
    ratios = (pulls[:, None, None] + counts) / (pulls[:, None, None] + expected)
    fits = (counts[::-1] * np.log(ratios) - expected[::-1] * ratios).sum(axis=(1, 2))
    pull = pulls[fits.argmax()]
    ratio: Floats = (pull + counts.sum(axis=0)) / (pull + expected.sum(axis=0))
    return ratio
