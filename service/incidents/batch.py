"""Incidents in the one form that every source produces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Ints

SECOND = 1_000_000
DAY = 86_400 * SECOND
"""In microseconds, which is how an incident's time is kept."""


@dataclass(frozen=True)
class IncidentBatch:
    """Validated incidents, as columns."""

    segment_ids: Sequence[str]
    segments: Ints
    """Each incident's index into `segment_ids`."""
    microseconds: Ints
    """Since 1970-01-01 UTC."""

    @classmethod
    def of(cls, segment_ids: Sequence[str], microseconds: Sequence[int] | Ints) -> "IncidentBatch":
        """From an id and a time for each incident."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(segment_ids))}
        segments = np.array([numbers[name] for name in segment_ids], np.int64)
        return cls(list(numbers), segments, np.array(microseconds, np.int64))

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, which: slice | Ints | Bools) -> "IncidentBatch":
        return IncidentBatch(self.segment_ids, self.segments[which], self.microseconds[which])
