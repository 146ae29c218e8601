"""Counts in the one form that every reader produces and every consumer takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Floats, Ints

INTERVAL_SECONDS = 900
HOUR_SECONDS = 3600
MAX_ID_LENGTH = 200
MAX_COUNT = 60_000
"""Far above any road's quarter-hour, and within what the engine's half-precision arrays hold."""


def id_fault(text: str) -> str | None:
    """What keeps this text from being an id, if anything."""
    if len(text) > MAX_ID_LENGTH:
        return f"is longer than {MAX_ID_LENGTH} characters"
    if "\0" in text:
        return "holds a NUL character"
    return None if text.strip() else "is blank"


@dataclass(frozen=True)
class CountBatch:
    """Validated counts, as columns. Where a segment and interval repeat, the last one wins."""

    segment_ids: Sequence[str]
    segments: Ints
    """Each count's index into `segment_ids`."""
    intervals: Ints
    """Quarter-hours since 1970-01-01 UTC, at the interval's start."""
    counts: Floats
    """Vehicles, with NaN for a count reported as missing."""

    @classmethod
    def from_grid(cls, segment_ids: Sequence[str], first: int, grid: Floats) -> "CountBatch":
        """The counts present in a segments-by-intervals array, in time order."""
        columns, rows = np.nonzero(~np.isnan(grid.T))
        return cls(segment_ids, rows, columns + first, grid[rows, columns].astype(np.float32))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, which: slice | Ints | Bools) -> "CountBatch":
        return CountBatch(
            self.segment_ids, self.segments[which], self.intervals[which], self.counts[which]
        )

    def split(self, size: int) -> Iterator["CountBatch"]:
        return (self[start : start + size] for start in range(0, len(self), size))
