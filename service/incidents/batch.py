"""Incidents in the one form that every source produces."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from learners.arrays import Bools, Ints
from service.parts import numbered

SECOND = 1_000_000
DAY = 86_400 * SECOND
"""In microseconds, which is how an incident's time is kept."""


def moment_at(microsecond: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microsecond)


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
        return cls(*numbered(segment_ids), np.array(microseconds, np.int64))

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, which: slice | Ints | Bools) -> "IncidentBatch":
        return IncidentBatch(self.segment_ids, self.segments[which], self.microseconds[which])
