"""Working out a series' step from where its stamps fall within the hour."""

from dataclasses import dataclass, field

import numpy as np

from learners.arrays import Ints
from service.counts import HOUR_SECONDS, INTERVAL_SECONDS

_FIT = 0.8
"""A grid must hold more than this share of the stamps. The next coarser one holds half at most."""
_OWN_EVIDENCE = 24
"""With fewer stamps than this, a series is taken to have its file's step."""


@dataclass(frozen=True)
class Grid:
    step: int
    closing: bool = False
    """Whether stamps name the last minute or second of their period, as 08:14 does."""

    @property
    def slack(self) -> int:
        """How far a device's clock may stray from the boundary."""
        return min(60, max(1, self.step // 15))

    @property
    def early(self) -> int:
        if self.closing:
            return 60 if self.step > 60 else 1
        return self.slack - 1

    @property
    def is_usable(self) -> bool:
        return self.step > 1 and INTERVAL_SECONDS % self.step == 0

    def holds(self, stamps: Ints) -> Ints:
        phase = (stamps + self.early) % self.step - self.early
        return (phase < 0 if self.closing else phase <= self.slack).astype(np.int64)

    def __str__(self) -> str:
        if self.step >= HOUR_SECONDS:
            return "an hour or more"
        minutes, seconds = divmod(self.step, 60)
        return f"{self.step} seconds" if seconds else f"{minutes} minute{'s' * (minutes > 1)}"


_STEPS = (3600, 1800, 1200, 900, 600, 360, 300, 180, 120, 60, 30, 20)
GRIDS = (*(Grid(step, closing) for step in _STEPS for closing in (True, False)), Grid(1))
"""Coarsest first. The last fits anything, and so stands for stamps with no pattern."""
_USUAL = GRIDS.index(Grid(INTERVAL_SECONDS))

# Seconds of the hour that lie on the same grids are tallied together, which keeps tallies small.
_MEMBERSHIP, _KIND_OF_SECOND = np.unique(
    np.array([grid.holds(np.arange(HOUR_SECONDS)) for grid in GRIDS]).T, axis=0, return_inverse=True
)
_KINDS = len(_MEMBERSHIP)


@dataclass
class Phases:
    """For each series, how many stamps fell where."""

    tally: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    distinct: set[int] = field(default_factory=set)
    """Some of the stamps: enough to tell whether there are more than a few."""

    def add(self, series: Ints, stamps: Ints, series_count: int) -> None:
        if (growth := series_count * _KINDS - len(self.tally)) > 0:
            self.tally = np.pad(self.tally, (0, growth))
        places = series.astype(np.int64) * _KINDS + _KIND_OF_SECOND.take(stamps % HOUR_SECONDS)
        np.add.at(self.tally, places, np.int32(1))
        if not self.is_telling:
            self.distinct.update(np.unique(stamps)[:4].tolist())

    @property
    def is_telling(self) -> bool:
        return len(self.distinct) >= 4

    @property
    def total(self) -> Ints:
        total: Ints = self.tally.reshape(-1, _KINDS).sum(axis=0)
        return total

    def grids(self, fallback: int) -> Ints:
        """Each series' index into GRIDS, given that of the files as a whole."""
        tally = self.tally.reshape(-1, _KINDS)
        if not self.is_telling:
            return np.full(len(tally), fallback)
        own = tally.sum(axis=1) >= _OWN_EVIDENCE
        return np.where(own, _coarsest(tally), _coarsest(self.total))


def common_grid(files: list[Phases]) -> int:
    """The grid of all the files together, for those that hold only a moment or two."""
    best = int(_coarsest(np.sum([phases.total for phases in files], axis=0)))
    too_few = len(set().union(*(phases.distinct for phases in files))) < 3
    if too_few and GRIDS[best].step % INTERVAL_SECONDS == 0:
        return _USUAL - GRIDS[best].closing
    return best


def _coarsest(tally: Ints) -> Ints:
    fits = tally.astype(float) @ _MEMBERSHIP > _FIT * tally.sum(axis=-1, keepdims=True)
    best: Ints = fits.argmax(axis=-1)
    return best
