"""Numbering a table's series: each lane of each segment, wherever the table keeps their names."""

import numpy as np

from learners.arrays import Bools, Ints
from service.counts import id_fault
from service.files.cells import Lookup, joined
from service.files.header import listed
from service.files.plan import Plan
from service.files.sheets import Chunk, Sheet

MAX_SERIES = 250_000
"""Segments times lanes, in one file."""
NO_ID, BAD_ID = -1, -2
_JOINT = "\0\x1f"


class SeriesIndex:
    """A row's segment and lane cells make its key. A key has a series for each count column."""

    def __init__(self, plan: Plan, sheet: Sheet) -> None:
        self._sheet = sheet
        self._plan = plan
        self._per_key = 1 if plan.slots else len(plan.counts)
        self._keys: dict[tuple[str, str], int] = {}
        self._lookup = Lookup(self._number, np.int64)

    def __len__(self) -> int:
        return len(self._keys) * self._per_key

    def keys_of(self, chunk: Chunk) -> Ints:
        """Each row's key, or NO_ID or BAD_ID."""
        labels = [chunk.cells[column.number] for column in (*self._plan.segment, *self._plan.lane)]
        return self._lookup(joined(labels, _JOINT)) if labels else np.zeros(len(chunk), np.int64)

    def series_of(self, keys: Ints) -> Ints:
        """The series of every count cell, row by row."""
        columns = np.arange(len(self._plan.counts)) % self._per_key
        return keys if len(columns) == 1 else (keys[:, None] * self._per_key + columns).ravel()

    def names(self, reported: Bools) -> list[tuple[str, str]]:
        """The segment and lane of each series."""
        plan = self._plan
        columns = [self._sheet.text(c.name) or str(c.number + 1) for c in plan.counts]
        if plan.is_wide:
            return [(column, lane) for _, lane in self._keys for column in columns]
        names = [
            (segment, f"{lane} {column}".strip())
            for segment, lane in self._keys
            for column in (columns if self._per_key > 1 else [""])
        ]
        if plan.segment_id is None:
            return names
        if len(ids := sorted({names[series][0] for series in np.flatnonzero(reported)})) > 1:
            raise ValueError(f"--segment-id is for a file of one segment, not {listed(ids)}")
        return [(plan.segment_id, lane) for _, lane in names]

    def _number(self, text: str) -> int:
        cells = [self._sheet.text(cell) for cell in text.split(_JOINT)]
        lane = cells.pop() if self._plan.lane else ""
        if self._plan.segment and not any(cells):
            return NO_ID
        segment = "-".join(cells)
        if self._plan.segment and id_fault(segment):
            return BAD_ID
        if len(self) > MAX_SERIES:
            raise ValueError(f"it has over {MAX_SERIES:,} segments and lanes")
        return self._keys.setdefault((segment, lane), len(self._keys))
