"""A file of real counts as a grid, which forecasts on it are scored, and how."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from learners.arrays import Bools, Floats, Ints
from learners.timeline import SLOTS_PER_DAY, STEPS, Timeline
from service.calendar import Calendar
from service.files.options import ReadOptions
from service.files.reading import read_counts

WARM_UP_DAYS = 10
JOINING_DAY = 14
DEAD_RUN = 48
"""So many equal counts in a row come from a dead or stuck sensor, and are not scored."""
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
        """Scored after the warm-up, once a segment has a day's counts. A .json names the zone."""
        zone = json.loads(path.with_suffix(".json").read_text())["timezone"]
        reading, calendar = read_counts([path], ReadOptions(timezone=zone)), Calendar(zone)
        first_day = calendar.day_of(reading.first)
        last_day = min(first_day + days - 1, calendar.day_of(reading.last))
        first, stop = calendar.start_of(first_day), calendar.start_of(last_day + 1)
        counts = np.full((len(reading.segment_ids), stop - first), np.nan, np.float32)
        for batch in reading.batches():
            kept = batch.intervals < stop
            counts[batch.segments[kept], batch.intervals[kept] - first] = batch.counts[kept]
        counts = counts[np.argsort(reading.segment_ids)]
        counts = counts[np.isfinite(counts).any(1)]
        timeline = calendar.timeline(first_day, last_day + 2)
        warm = timeline.day[: stop - first] >= first_day + WARM_UP_DAYS
        wanted = warm & (np.isfinite(counts).cumsum(1) >= SLOTS_PER_DAY)
        return cls(zone, first, timeline, counts, wanted)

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
        truth = self.counts.copy()
        for row in truth:
            columns = np.flatnonzero(np.isfinite(row))
            _, runs, lengths = np.unique(
                np.cumsum(np.diff(row[columns], prepend=np.nan) != 0),
                return_inverse=True,
                return_counts=True,
            )
            row[columns[lengths[runs] >= DEAD_RUN]] = np.nan
        return truth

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


def ahead(values: Floats, steps: int = STEPS) -> Floats:
    """By segment, origin and step."""
    padded = np.pad(values[:, 1:], ((0, 0), (0, steps)), constant_values=np.nan)
    return sliding_window_view(padded, steps, axis=1)
