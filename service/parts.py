"""Lanes and sub-intervals, and the one rule that sums them into counts, for files and messages."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

import numpy as np

from learners.arrays import Bools, Floats, Ints
from service.counts import INTERVAL_SECONDS, MAX_COUNT, CountBatch

LANE_GRACE = 96
"""A lane is expected from this many intervals before its first report to as many after its last."""
_TOTALS = {"total", "totals", "grandtotal", "subtotal", "subtotals", "sum", "summe", "gesamt"}
_TOTALS |= {"all", "alllanes", "combined"}

Name = TypeVar("Name", bound=Hashable)


@lru_cache(maxsize=4096)
def is_total(lane_id: str) -> bool:
    """Whether this names the whole road, and so no lane."""
    return not lane_id or "".join(filter(str.isalnum, lane_id.casefold())) in _TOTALS


@dataclass(frozen=True)
class Parts:
    """Counts of one lane, or of less than an interval. None crosses an interval's boundary."""

    segment_ids: Sequence[str]
    lane_ids: Sequence[str]
    segments: Ints
    lanes: Ints
    """Each part's index into `lane_ids`."""
    starts: Ints
    """Seconds since 1970-01-01 UTC."""
    seconds: Ints
    counts: Floats

    @property
    def intervals(self) -> Ints:
        return self.starts // INTERVAL_SECONDS

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, which: slice | Ints | Bools) -> "Parts":
        columns = ("segments", "lanes", "starts", "seconds", "counts")
        return replace(self, **{name: getattr(self, name)[which] for name in columns})


@dataclass(frozen=True)
class LaneSpans:
    """For each lane of each segment, the first and last interval in which it reported.

    Totals have no span.
    """

    segments: Ints
    first: Ints
    last: Ints

    def expected(self, segments: Ints, intervals: Ints) -> Ints:
        """How many lanes each segment should have at each interval."""
        lanes = self.segments.astype(np.int64) << 32
        opened = np.sort(lanes + (self.first - LANE_GRACE))
        closed = np.sort(lanes + (self.last + LANE_GRACE))
        asked = (segments.astype(np.int64) << 32) + intervals
        return np.searchsorted(opened, asked, "right") - np.searchsorted(closed, asked, "left")

    def redundant(self, parts: Parts) -> Bools:
        """Marks the totals of roads whose lanes are expected singly."""
        marks: Bools = np.array(list(map(is_total, parts.lane_ids)), bool)[parts.lanes]
        if marks.any() and len(self.segments):
            return marks & (self.expected(parts.segments, parts.intervals) > 0)
        return np.zeros(len(parts), bool)


def sum_parts(parts: Parts, spans: LaneSpans) -> CountBatch:
    """One count for each segment and interval that has parts, ordered by interval, then segment.

    It is NaN unless the parts of every expected lane cover the interval exactly once. A total
    counts only where no lane is expected.
    """
    if not len(parts):
        return CountBatch(parts.segment_ids, parts.segments, parts.intervals, parts.counts)
    counted = ~spans.redundant(parts)
    seconds, counts = np.where(counted, parts.seconds, 0), np.where(counted, parts.counts, 0)
    cells = parts.intervals * len(parts.segment_ids) + parts.segments
    # Laying an interval's lanes end to end lets one comparison find every overlap.
    places = parts.lanes.astype(np.int64) * INTERVAL_SECONDS + parts.starts % INTERVAL_SECONDS
    order = np.lexsort((places, cells))
    cells, places, seconds, counts = cells[order], places[order], seconds[order], counts[order]
    opens = np.r_[True, cells[1:] != cells[:-1]]
    overlaps = ~opens & np.r_[False, places[1:] < (places + seconds)[:-1]]

    heads = np.flatnonzero(opens)
    intervals, segments = np.divmod(cells[heads], len(parts.segment_ids))
    totals = np.add.reduceat(np.where(overlaps, np.nan, counts), heads, dtype=float)
    due = np.maximum(spans.expected(segments, intervals), 1) * INTERVAL_SECONDS
    usable = (np.add.reduceat(seconds, heads) == due) & (totals <= MAX_COUNT)
    totals[~usable] = np.nan
    return CountBatch(parts.segment_ids, segments, intervals, totals.astype(np.float32))


def numbered(names: Sequence[Name]) -> tuple[list[Name], Ints]:
    """The distinct names in order of appearance, and the index of each name among them."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) == len(names):
        return distinct, np.arange(len(names))
    numbers = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))
