"""A file of real counts as a grid, and which of its counts are worth scoring."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from learners.arrays import Floats
from learners.timeline import STEPS, Timeline
from service.calendar import Calendar
from service.files.options import ReadOptions
from service.files.reading import read_counts

WARM_UP_DAYS = 10
"""Scoring starts after these."""
DEAD_RUN = 48
"""So many equal counts in a row come from a dead or stuck sensor, and are not scored."""


@dataclass(frozen=True)
class Reference:
    zone: str
    segment_ids: list[str]
    first: int
    """The UTC interval of column 0."""
    timeline: Timeline
    counts: Floats
    """Segments by the intervals of whole local days."""

    @classmethod
    def read(cls, path: Path) -> "Reference":
        """A .json beside the file names its zone."""
        zone = json.loads(path.with_suffix(".json").read_text())["timezone"]
        reading, calendar = read_counts([path], ReadOptions(timezone=zone)), Calendar(zone)
        first_day, last_day = calendar.day_of(reading.first), calendar.day_of(reading.last)
        first, timeline = calendar.start_of(first_day), calendar.timeline(first_day, last_day)
        counts = reading.grid(first, first + len(timeline))
        return cls(zone, list(reading.segment_ids), first, timeline, counts)

    @property
    def first_day(self) -> int:
        return int(self.timeline.day[0])

    def first_days(self, days: int) -> Floats:
        return self.counts[:, : np.searchsorted(self.timeline.day, self.first_day + days)]


def without_dead_runs(counts: Floats) -> Floats:
    truth = counts.copy()
    for row in truth:
        present = np.flatnonzero(~np.isnan(row))
        changes = np.flatnonzero(np.diff(row[present], prepend=-1, append=-1))
        lengths = np.diff(changes)
        row[present[np.repeat(lengths >= DEAD_RUN, lengths)]] = np.nan
    return truth


def ahead(values: Floats, steps: int = STEPS) -> Floats:
    """What follows each column, by segment, origin and step."""
    padded = np.pad(values[:, 1:], ((0, 0), (0, steps)), constant_values=np.nan)
    return sliding_window_view(padded, steps, axis=1)
