"""The second pass: all the runs, a window of time at once, become counts of whole intervals."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from learners.arrays import Bools, Floats, Ints
from service.counts import HOUR_SECONDS, INTERVAL_SECONDS, MAX_COUNT, CountBatch
from service.files.grid import GRIDS, common_grid
from service.files.report import Report, utc_text
from service.files.scan import Scanned
from service.files.scratch import ROWS_PER_MARK
from service.parts import LANE_GRACE, LaneSpans, Parts, is_total, numbered, sum_parts
from service.stamps import LATEST

WINDOW_ROWS = 500_000
CONFLICTS = "times with different counts for one segment"
_REACH = 2 * INTERVAL_SECONDS
"""A stamp is less than this far from the start of its period."""

_STEP, _EARLY, _SLACK, _CLOSING, _USABLE = (
    np.array([getattr(grid, name) for grid in GRIDS])
    for name in ("step", "early", "slack", "closing", "is_usable")
)

Rows = tuple[Ints, Ints, Ints, Floats]
"""Series, starts, seconds and counts."""


class Merger:
    """Series are numbered in the order of their ids, so sorting by number sorts by id."""

    def __init__(self, files: Sequence[Scanned], report: Report) -> None:
        self._files = [file for file in files if file.runs]
        self._report = report
        self._series = sorted({series for file in self._files for series in file.series})
        numbers = {series: number for number, series in enumerate(self._series)}
        self._numbers = [np.array([numbers[name] for name in file.series]) for file in self._files]
        self.segment_ids, self._segment_of = numbered([segment for segment, _ in self._series])
        self._lane_ids, self._lane_of = numbered([lane for _, lane in self._series])
        self._spans = self._lane_spans()
        fallback = common_grid([file.phases for file in self._files])
        self._grids = [self._grids_of(file, fallback) for file in self._files]

    def batches(self) -> Iterator[CountBatch]:
        files = list(zip(self._files, self._numbers, self._grids, strict=True))
        for first, stop in self._windows():
            if found := [rows for file in files if (rows := self._placed(*file, first, stop))]:
                yield self._summed(*self._distinct(*_joined(found)))

    def _grids_of(self, file: Scanned, fallback: int) -> Ints:
        grids = file.phases.grids(fallback)
        used = [GRIDS[index] for index in np.unique(grids[file.last > 0])]
        if not any(grid.is_usable for grid in used):
            step = used[0].step
            fault = "follow no regular step" if step == 1 else f"are {used[0]} apart"
            advice = (
                "which is too coarse to split into quarter-hours"
                if step > INTERVAL_SECONDS
                else "so they cannot be summed into quarter-hours"
            )
            raise ValueError(f"{file.name}: its times {fault}, {advice}")
        ends = file.stamp == "end" or all(grid.closing for grid in used)
        steps = " or ".join(dict.fromkeys(str(grid) for grid in used if grid.is_usable))
        step_fact = f"{steps}, stamped at the {'end' if ends else 'start'}"
        self._report.understood(file.name, file.facts | {"Step": step_fact})
        return grids

    def _lane_spans(self) -> LaneSpans:
        first, last = np.full(len(self._series), LATEST), np.zeros(len(self._series), np.int64)
        for file, numbers in zip(self._files, self._numbers, strict=True):
            np.minimum.at(first, numbers, file.first)
            np.maximum.at(last, numbers, file.last)
        is_lane = np.array([not is_total(lane) for _, lane in self._series])
        lanes = np.flatnonzero(is_lane & (last > 0))
        first, last = first[lanes] // INTERVAL_SECONDS, last[lanes] // INTERVAL_SECONDS
        spans = LaneSpans(self._segment_of[lanes], first, last)
        if len(brief := lanes[_absence(spans) > LANE_GRACE]):
            segment, lane = self._series[brief[0]]
            self._report.notes.append(
                f"Lanes that start late or stop early: {len(brief):,}, such as {lane!r} of "
                f"{segment!r}. More than a day from their counts, the other lanes are summed alone."
            )
        return spans

    def _windows(self) -> Iterator[tuple[int, int]]:
        """Ranges of whole intervals, in seconds, each with about WINDOW_ROWS rows."""
        marks = np.sort(np.concatenate([run.marks for file in self._files for run in file.runs]))
        stride = max(1, WINDOW_ROWS // ROWS_PER_MARK)
        edges = np.unique(marks[stride::stride] // INTERVAL_SECONDS * INTERVAL_SECONDS)
        return pairwise([0, *edges.tolist(), 2 * LATEST])

    def _placed(
        self, file: Scanned, numbers: Ints, grids: Ints, first: int, stop: int
    ) -> Rows | None:
        """A file's rows whose periods start in the window, moved onto their grid."""
        found = (run.around(first - _REACH, stop + _REACH) for run in file.runs)
        if not (loaded := [rows for rows in found if rows]):
            return None
        local, stamps, counts = _joined(loaded)
        used = np.unique(grids[file.last > 0])
        grid = used[0] if len(used) == 1 else grids[local]
        step = _STEP[grid]
        boundaries = (stamps + _EARLY[grid]) // step * step
        astray = stamps - boundaries > _SLACK[grid]
        starts = boundaries - step * (_CLOSING[grid] | (file.stamp == "end"))
        np.copyto(starts, boundaries, where=astray | ~_USABLE[grid])
        series = numbers[local]
        keep = (starts >= first) & (starts < stop)

        def drop(cause: str, which: Bools) -> Bools:
            lost: Bools = which & keep
            self._report.drop(cause, lost, lambda row: self._show(series[row], stamps[row]))
            return lost

        if file.per_hour:
            counts = counts * (step / HOUR_SECONDS).astype(np.float32)
        if not _USABLE[used].all():
            keep ^= drop("counts of segments whose step does not divide 15 minutes", ~_USABLE[grid])
        counts[drop(f"counts over {MAX_COUNT:,}", counts > MAX_COUNT)] = np.nan
        # A count beside a stray one may cover only the time up to it, so infinity spoils both.
        counts[drop("counts off the time grid", astray & (counts >= 0))] = np.inf
        return series[keep], starts[keep], np.broadcast_to(step, len(keep))[keep], counts[keep]

    def _distinct(self, series: Ints, starts: Ints, seconds: Ints, counts: Floats) -> Rows:
        """One row for each series and start, in order of time and id."""
        keys = starts * len(self._series) + series
        if not (keys[1:] > keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            keys, seconds, counts = keys[order], seconds[order], counts[order]
            heads = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
            starts, series = np.divmod(keys[heads], len(self._series))
            if len(heads) < len(keys):
                seconds, counts = seconds[heads], self._agreed(counts, heads, series, starts)
        known = counts < np.inf
        if known.all():
            return series, starts, seconds, counts
        return series[known], starts[known], seconds[known], counts[known]

    def _agreed(self, counts: Floats, heads: Ints, series: Ints, starts: Ints) -> Floats:
        """One count for each run of repeats, which starts at a head: NaN unless they agree."""
        low, high = np.fmin.reduceat(counts, heads), np.fmax.reduceat(counts, heads)
        given = np.add.reduceat(counts >= 0, heads, dtype=int)
        losses = {
            "counts given more than once, and kept once": (given > 1) & (low == high),
            CONFLICTS: (low < high) & (high < np.inf),
            "counts that share a period with one off the grid": (low < high) & (high == np.inf),
        }
        for cause, which in losses.items():
            self._report.drop(cause, which, lambda row: self._show(series[row], starts[row]))
        return np.where(low == high, low, np.nan)

    def _summed(self, series: Ints, starts: Ints, seconds: Ints, counts: Floats) -> CountBatch:
        segments = self._segment_of[series]
        if len(self._series) == len(self.segment_ids) and (seconds == INTERVAL_SECONDS).all():
            return CountBatch(self.segment_ids, segments, starts // INTERVAL_SECONDS, counts)
        lanes = self._lane_of[series]
        parts = Parts(self.segment_ids, self._lane_ids, segments, lanes, starts, seconds, counts)
        self._report.drop(
            "totals of lanes that are also given singly",
            self._spans.redundant(parts),
            lambda row: self._show(series[row], starts[row]),
        )
        batch = sum_parts(parts, self._spans)
        cause = "intervals that lack a lane or a sub-interval"
        return self._report.without(cause, batch, np.isnan(batch.counts))

    def _show(self, series: int, seconds: int) -> str:
        segment, lane = self._series[series]
        return f"{segment!r}{f' lane {lane.strip()!r}' if lane else ''} at {utc_text(int(seconds))}"


def _joined(pieces: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Columns from pieces of them. A lone piece is not copied."""
    return pieces[0] if len(pieces) == 1 else tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _absence(spans: LaneSpans) -> Ints:
    """By how many intervals each lane starts later, or stops earlier, than its segment."""
    heads = np.flatnonzero(np.diff(spans.segments, prepend=-1))
    lanes = np.diff(heads, append=len(spans.segments))
    opened = np.minimum.reduceat(spans.first, heads).repeat(lanes)
    closed = np.maximum.reduceat(spans.last, heads).repeat(lanes)
    absence: Ints = np.maximum(spans.first - opened, closed - spans.last)
    return absence
