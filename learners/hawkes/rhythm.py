"""The week's rhythm, as a clock that runs fast in rush hours and slowly at night.

On that clock events come evenly through the week, which is what a Hawkes process assumes. Times
here are in days.
"""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from learners.arrays import Floats, Ints
from learners.hawkes.predictors import Predictor
from learners.hawkes.sequences import Moments, Sequences

HOURS = 7 * 24
Inner = TypeVar("Inner", bound=Predictor)


@dataclass(frozen=True)
class Rhythm:
    pace: Floats
    """How busy each hour of the week is, with a mean of 1."""

    @classmethod
    def flat(cls) -> "Rhythm":
        return cls(np.ones(HOURS))

    @classmethod
    def fit(cls, sequences: Sequences) -> "Rhythm":
        """Hours of the day, then of the week, each kept only as far as alternate weeks agree."""
        if not len(sequences.times):
            return cls.flat()
        hours, events = np.unique(_hour(sequences.times), return_counts=True)
        events = np.minimum(events, 2 * np.quantile(events, 0.98))  # a pile-up is no rhythm
        counts = np.bincount(hours % (2 * HOURS), events, 2 * HOURS).reshape(2, HOURS)
        watched = (_hours_seen(sequences.end) - _hours_seen(sequences.start)).reshape(2, HOURS)
        pace = np.ones(HOURS)
        for period in (24, HOURS):
            folded = (part.reshape(2, -1, period).sum(axis=1) for part in (counts, watched * pace))
            pace = pace * np.tile(_shrunk_ratio(*folded), HOURS // period)
        return cls(pace / pace.mean())

    def clock(self, days: Moments) -> Floats:
        weeks, hours = np.divmod(np.asarray(days) * 24, HOURS)
        marks = np.concatenate([[0], self.pace.cumsum()])
        reading: Floats = 7 * weeks + np.interp(hours, np.arange(HOURS + 1), marks) / 24
        return reading

    def retime(self, sequences: Sequences) -> Sequences:
        start, end = self.clock(np.array([sequences.start, sequences.end])).tolist()
        return replace(sequences, times=self.clock(sequences.times), start=start, end=end)


@dataclass(frozen=True)
class Paced(Generic[Inner]):
    """A predictor that was fitted on a rhythm's clock, asked about real time."""

    inner: Inner
    rhythm: Rhythm

    def log_density(self, sequences: Sequences, begin: Moments, end: Moments) -> Floats:
        rhythm = self.rhythm
        pace = rhythm.pace[_hour(sequences.times) % HOURS]
        stretch = sequences.total(np.log(pace) * sequences.between(begin, end))
        retimed = rhythm.retime(sequences)
        return stretch + self.inner.log_density(retimed, rhythm.clock(begin), rhythm.clock(end))

    def expected(self, sequences: Sequences, begin: float, end: float) -> Floats:
        window = self.rhythm.clock(np.array([begin, end])).tolist()
        return self.inner.expected(self.rhythm.retime(sequences), *window)


def _hour(days: Floats) -> Ints:
    return np.floor(days * 24).astype(np.int64)


def _hours_seen(days: float) -> Floats:
    """How many times each hour of the fortnight has gone by since day 0."""
    fortnights, hours = divmod(days * 24, 2 * HOURS)
    seen: Floats = fortnights + (hours - np.arange(2 * HOURS)).clip(0, 1)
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
