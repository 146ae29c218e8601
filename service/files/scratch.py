"""Arrays parked in a temporary file, so that memory does not grow with the input."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from learners.arrays import Floats, Ints
from service.counts import CountBatch

_IN_MEMORY_BYTES = 16 << 20
_TYPES = (np.int32, np.uint32, np.float32)
_ITEM_BYTES = 4
ROWS_PER_MARK = 64


class Scratch:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def park(self, keys: Ints, times: Ints, counts: Floats) -> "Parked":
        offset = self._file.seek(0, 2)
        for column, dtype in zip((keys, times, counts), _TYPES, strict=True):
            self._file.write(np.ascontiguousarray(column, dtype).data)
        return Parked(self, offset, len(keys))

    def read(self, offset: int, length: int, dtype: Any) -> Any:
        column = np.empty(length, dtype)
        self._file.seek(offset)
        self._file.readinto(column.data)
        return column


@dataclass(frozen=True)
class Parked:
    scratch: Scratch
    offset: int
    length: int

    def load(self, start: int = 0, stop: int | None = None) -> tuple[Ints, Ints, Floats]:
        length = (self.length if stop is None else stop) - start
        keys, times, counts = (
            self.scratch.read(
                self.offset + (place * self.length + start) * _ITEM_BYTES, length, kind
            )
            for place, kind in enumerate(_TYPES)
        )
        return keys, times.astype(np.int64), counts


class Run:
    """Parked rows in order of time, with a sparse index that finds a window of them."""

    def __init__(self, scratch: Scratch, keys: Ints, times: Ints, counts: Floats) -> None:
        if (times[1:] < times[:-1]).any():
            order = np.argsort(times, kind="stable")
            keys, times, counts = keys[order], times[order], counts[order]
        self._rows = scratch.park(keys, times, counts)
        self._last = int(times[-1])
        self.marks = times[::ROWS_PER_MARK].copy()

    def around(self, first: int, stop: int) -> tuple[Ints, Ints, Floats] | None:
        """The rows from `first` to `stop`, and a few on either side."""
        if self._last < first or stop <= self.marks[0]:
            return None
        low, high = (np.searchsorted(self.marks, [first, stop]) * ROWS_PER_MARK).tolist()
        return self._rows.load(max(0, low - ROWS_PER_MARK), min(high, self._rows.length))


class ParkedCounts:
    """Batches in order of time, parked as they come, and what they add up to."""

    def __init__(self, segment_ids: Sequence[str], batches: Iterable[CountBatch]) -> None:
        self.segment_ids = segment_ids
        self.has_counts = np.zeros(len(segment_ids), bool)
        self.size = self.first = self.last = 0
        self.vehicles = 0.0
        self._pieces: list[Parked] = []
        scratch = Scratch()
        for batch in filter(len, batches):
            self._pieces.append(scratch.park(batch.segments, batch.intervals, batch.counts))
            self.has_counts[batch.segments] = True
            self.size += len(batch)
            self.first, self.last = self.first or int(batch.intervals[0]), int(batch.intervals[-1])
            self.vehicles += float(batch.counts.sum(dtype=float))

    def batches(self) -> Iterator[CountBatch]:
        return (CountBatch(self.segment_ids, *piece.load()) for piece in self._pieces)
