"""Per-segment state: one structured array that grows with the fleet and knows what changed."""

from collections.abc import Iterator

import numpy as np

from learners.arrays import Ints, Records

BLOCK = 1024
"""Segments that are computed and stored together. It is part of the store's format."""


def blocks_of(rows: Ints, size: int = BLOCK) -> Iterator[Ints]:
    """Cut rows into pieces small enough to work on at once."""
    return (rows[start : start + size] for start in range(0, len(rows), size))


def groups_of(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, with the positions that hold it, in their original order."""
    order = np.argsort(keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions):
            yield int(keys[positions[0]]), positions


class SegmentTable:
    """A record for each segment. An all-zero record must mean "nothing known yet"."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._reserve: Records = np.zeros(0, dtype)
        self._changed: set[int] = set()
        self.records = self._reserve

    def grow(self, size: int) -> None:
        if size > len(self._reserve):
            self._reserve = np.zeros(2 * size, self.records.dtype)  # untouched pages cost nothing
            self._reserve[: len(self.records)] = self.records
        self.records = self._reserve[:size]

    def touch(self, rows: Ints) -> None:
        self._changed.update(np.unique(rows // BLOCK).tolist())

    def take_changes(self) -> dict[int, Records]:
        changed, self._changed = self._changed, set()
        return {block: self.records[block * BLOCK : (block + 1) * BLOCK] for block in changed}

    def restore(self, block: int, saved: Records) -> None:
        """Fields go by name, so records saved before a field existed still load."""
        target = self.records[block * BLOCK : block * BLOCK + len(saved)]
        for name in set(saved.dtype.names or ()) & set(target.dtype.names or ()):
            target[name] = saved[name]
