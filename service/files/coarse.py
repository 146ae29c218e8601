"""Spells of hourly or half-hourly totals, within a series that otherwise has quarter-hours.

Their stamps lie on the grid, so they would pass for quarter-hours with gaps between them.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from learners.arrays import Bools, Ints
from learners.timeline import SLOTS_PER_DAY
from service.counts import CountBatch

_EVIDENCE = 20
"""So many counts in a day, all in even intervals or all in odd ones, are not the work of chance."""


class CoarseSpells:
    def __init__(self, segment_count: int) -> None:
        self._segment_count = segment_count
        self._found: list[Ints] = []

    def __bool__(self) -> bool:
        return bool(self._found)

    def watch(self, batches: Iterable[CountBatch]) -> Iterator[CountBatch]:
        """Passes on batches that are in time order, and notes the days that have coarse counts."""
        today, tally = 0, np.zeros(2 * self._segment_count, np.int64)
        for batch in filter(len, batches):
            first, last = batch.intervals[[0, -1]]
            midnights = np.arange(first - first % SLOTS_PER_DAY, last + 1, SLOTS_PER_DAY)
            starts = np.unique(np.searchsorted(batch.intervals, midnights))
            days = batch.intervals[starts] // SLOTS_PER_DAY
            places = np.split(2 * batch.segments + (batch.intervals & 1), starts[1:])
            for day, of_day in zip(days.tolist(), places, strict=True):
                if day != today:
                    self._close(today, tally)
                    today, tally = day, np.zeros_like(tally)
                tally += np.bincount(of_day, minlength=len(tally))
            yield batch
        self._close(today, tally)

    def cover(self, batch: CountBatch) -> Bools:
        """Marks those days' counts, and those of the day on either side, where a spell may end."""
        keys = self._key(batch.intervals // SLOTS_PER_DAY, batch.segments)
        return np.isin(keys, np.concatenate(self._found))

    def _close(self, day: int, tally: Ints) -> None:
        even, odd = tally[::2], tally[1::2]
        coarse = np.flatnonzero((np.minimum(even, odd) == 0) & (even + odd >= _EVIDENCE))
        if len(coarse):
            self._found += [self._key(near, coarse) for near in (day - 1, day, day + 1)]

    def _key(self, days: Ints | int, segments: Ints) -> Ints:
        return days * self._segment_count + segments
