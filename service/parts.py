"""Lanes and sub-intervals, and the one rule that sums them into counts, for files and messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from learners.arrays import Bools, Floats, Ints
from service.counts import INTERVAL_SECONDS, MAX_COUNT, CountBatch

LANE_GRACE = 96
"""A lane is expected from this many intervals before its first report to as many after its last."""


@dataclass(frozen=True)
class Parts:
    """Counts of one lane, or of less than an interval. None crosses an interval's boundary."""

    segment_ids: Sequence[str]
    lane_ids: Sequence[str]
    segments: Ints
    lanes: Ints
    """Each part's index into `lane_ids`, where the empty id stands for the whole road."""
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
    """For each lane of each segment, the first and last interval in which it reported."""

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


def sum_parts(parts: Parts, spans: LaneSpans) -> CountBatch:
    """One count for each segment and interval that has parts, ordered by interval, then segment.

    It is NaN unless the parts of every expected lane cover the interval exactly once.
    """
    if not len(parts):
        return CountBatch(parts.segment_ids, parts.segments, parts.intervals, parts.counts)
    cells = parts.intervals * len(parts.segment_ids) + parts.segments
    # Laying an interval's lanes end to end lets one comparison find every overlap.
    places = parts.lanes.astype(np.int64) * INTERVAL_SECONDS + parts.starts % INTERVAL_SECONDS
    order = np.lexsort((places, cells))
    cells, places, seconds = cells[order], places[order], parts.seconds[order].astype(np.int64)
    opens = np.r_[True, cells[1:] != cells[:-1]]
    overlaps = ~opens & np.r_[False, places[1:] < (places + seconds)[:-1]]

    heads = np.flatnonzero(opens)
    intervals, segments = np.divmod(cells[heads], len(parts.segment_ids))
    totals = np.add.reduceat(np.where(overlaps, np.nan, parts.counts[order]), heads, dtype=float)
    due = spans.expected(segments, intervals) * INTERVAL_SECONDS
    usable = (np.add.reduceat(seconds, heads) == due) & (totals <= MAX_COUNT)
    counts = np.where(usable, totals, np.nan).astype(np.float32)
    return CountBatch(parts.segment_ids, segments, intervals, counts)


def numbered(names: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct names in order of appearance, and the index of each name among them."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) == len(names):
        return distinct, np.arange(len(names))
    numbers = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))
