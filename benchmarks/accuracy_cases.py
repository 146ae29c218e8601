"""Which forecasts on a file of real counts are scored, and how."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.reference import WARM_UP_DAYS, Reference, ahead, without_dead_runs
from learners.arrays import Bools, Floats, Ints
from learners.timeline import SLOTS_PER_DAY, STEPS, Timeline
from service.calendar import Calendar

JOINING_DAY = 14
SAMPLE = 1000


@dataclass(frozen=True)
class Case:
    zone: str
    first: int
    """The UTC interval of column 0."""
    timeline: Timeline
    """Runs two days past the counts."""
    counts: Floats
    wanted: Bools
    """The origins to score, where they have a count."""

    @classmethod
    def read(cls, path: Path, days: int) -> "Case":
        """Scored after the warm-up, once a segment has a day's counts."""
        file = Reference.read(path)
        counts = file.first_days(days)[np.argsort(file.segment_ids)]
        counts, dates = counts[np.isfinite(counts).any(1)], file.timeline.day[: counts.shape[1]]
        timeline = Calendar(file.zone).timeline(file.first_day, int(dates[-1]) + 2)
        warm = dates >= file.first_day + WARM_UP_DAYS
        wanted = warm & (np.isfinite(counts).cumsum(1) >= SLOTS_PER_DAY)
        return cls(file.zone, file.first, timeline, counts, wanted)

    def with_newcomers(self, scored_days: int = 3) -> "Case":
        """Every fifth segment joins late, and only its first days are scored."""
        joins = np.arange(len(self.counts))[:, None] % 5 == 0
        counts = np.where(joins & (self.days < JOINING_DAY), np.nan, self.counts)
        late = replace(self, counts=counts)
        return replace(late, wanted=joins & (late.ages <= scored_days * SLOTS_PER_DAY))

    @property
    def days(self) -> Ints:
        return self.timeline.day[: self.counts.shape[1]] - self.timeline.day[0]

    @property
    def ages(self) -> Ints:
        """Intervals since each segment's first count, that one included."""
        return np.logical_or.accumulate(np.isfinite(self.counts), axis=1).cumsum(1)

    @cached_property
    def truth(self) -> Floats:
        return without_dead_runs(self.counts)

    @property
    def origins(self) -> Bools:
        return self.wanted & np.isfinite(self.truth)

    def targets(self, steps: int = STEPS) -> Floats:
        return ahead(self.truth, steps)

    def blank(self, steps: int = STEPS) -> Floats:
        return np.full((*self.counts.shape, steps), np.nan, np.float32)

    def sample(self, size: int = SAMPLE) -> Bools:
        """Evenly scattered origins with every target, for peers too slow to forecast them all."""
        complete = np.flatnonzero(self.origins & np.isfinite(self.targets()).all(-1))
        places = np.modf(np.arange(size) * (np.sqrt(5) - 1) / 2)[0] * len(complete)
        chosen = np.zeros(self.counts.shape, bool)
        chosen.flat[complete[places.astype(int)]] = True
        return chosen

    def errors(self, forecasts: Floats, origins: Bools) -> Floats:
        """Every scored error at some origins. A forecast that is absent there makes NaN."""
        targets = self.targets(forecasts.shape[-1])[origins]
        return (forecasts[origins] - targets)[np.isfinite(targets)].astype(float)

    def mae(self, forecasts: Floats, origins: Bools) -> float:
        return float(np.abs(self.errors(forecasts, origins)).mean())
