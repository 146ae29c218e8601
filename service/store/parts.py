"""Lanes and sub-intervals as stored. An interval's count is derived from them afresh each time.

The counts are a function of the set of parts alone, so order and redelivery change nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, Table, Text, delete, select

from service.counts import INTERVAL_SECONDS, CountBatch
from service.parts import LANE_GRACE, LaneSpans, Parts, sum_parts
from service.store.schema import metadata, upsert

count_parts = Table(
    "count_parts",
    metadata,
    Column("segment_id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),  # seconds since 1970
    Column("lane", Text, primary_key=True),
    Column("seconds", Integer, nullable=False),
    Column("vehicles", Double),
    sqlite_with_rowid=False,
)

lane_spans = Table(
    "lane_spans",
    metadata,
    Column("segment_id", Text, primary_key=True),
    Column("lane", Text, primary_key=True),
    Column("first", BigInteger, nullable=False),
    Column("last", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

_IDS_PER_QUERY = 5_000

Span = tuple[int, int]
"""A first and a last interval."""
Lane = tuple[str, str]
"""A segment's id and a lane's."""


def merge_parts(connection: Connection, parts: Parts) -> CountBatch:
    """Stores parts, and returns every count that they bear on: NaN while it is incomplete."""
    lanes = [
        (parts.segment_ids[segment], parts.lane_ids[lane])
        for segment, lane in zip(parts.segments.tolist(), parts.lanes.tolist(), strict=True)
    ]
    _store_parts(connection, lanes, parts)

    reported: defaultdict[Lane, set[int]] = defaultdict(set)
    for lane, interval in zip(lanes, parts.intervals.tolist(), strict=True):
        reported[lane].add(interval)
    spans = _load_spans(connection, sorted({segment_id for segment_id, _ in reported}))
    stale: defaultdict[Span, set[str]] = defaultdict(set)
    for lane, intervals in reported.items():
        before = spans.get(lane)
        known = [*intervals, *(before or ())]
        spans[lane] = min(known), max(known)
        for span in (*_runs(intervals), *_newly_expected(before, spans[lane])):
            stale[span].add(lane[0])
    rows = [(*lane, *spans[lane]) for lane in reported]
    upsert(connection, lane_spans, _named(lane_spans, rows))
    return _derive(_load_parts(connection, stale), spans)


def drop_parts_before(connection: Connection, interval: int) -> None:
    """Parts older than this must be refused from now on: alone, they would blank their count."""
    connection.execute(
        delete(count_parts).where(
            # Naming the segments lets the primary key find the rows.
            count_parts.c.segment_id.in_(select(lane_spans.c.segment_id)),
            count_parts.c.start < interval * INTERVAL_SECONDS,
        )
    )
    connection.execute(delete(lane_spans).where(lane_spans.c.last < interval - LANE_GRACE))


def _store_parts(connection: Connection, lanes: Sequence[Lane], parts: Parts) -> None:
    # PostgreSQL will not change a row twice in one statement, so repeats are settled here.
    values = zip(parts.starts.tolist(), parts.seconds.tolist(), parts.counts.tolist(), strict=True)
    latest = {
        (segment_id, start, lane): (seconds, count if count >= 0 else None)
        for (segment_id, lane), (start, seconds, count) in zip(lanes, values, strict=True)
    }
    upsert(connection, count_parts, _named(count_parts, [key + latest[key] for key in latest]))


def _named(table: Table, rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    names = table.columns.keys()
    return [dict(zip(names, row, strict=True)) for row in rows]


def _runs(intervals: set[int]) -> Iterator[Span]:
    firsts = sorted(interval for interval in intervals if interval - 1 not in intervals)
    lasts = sorted(interval for interval in intervals if interval + 1 not in intervals)
    return zip(firsts, lasts, strict=True)


def _newly_expected(before: Span | None, after: Span) -> Iterator[Span]:
    """Where a lane is now expected and was not, so that counts summed without it are too low."""
    first, last = after[0] - LANE_GRACE, after[1] + LANE_GRACE
    if before is None:
        yield first, last
        return
    if after[0] < before[0]:
        yield first, before[0] - LANE_GRACE - 1
    if after[1] > before[1]:
        yield before[1] + LANE_GRACE + 1, last


def _in_groups(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _IDS_PER_QUERY] for start in range(0, len(ids), _IDS_PER_QUERY))


def _load_spans(connection: Connection, segment_ids: Sequence[str]) -> dict[Lane, Span]:
    return {
        (segment_id, lane): (first, last)
        for ids in _in_groups(segment_ids)
        for segment_id, lane, first, last in connection.execute(
            select(lane_spans).where(lane_spans.c.segment_id.in_(ids))
        )
    }


def _load_parts(connection: Connection, wanted: dict[Span, set[str]]) -> set[tuple[Any, ...]]:
    found: set[tuple[Any, ...]] = set()
    for (first, last), segment_ids in wanted.items():
        during = count_parts.c.start.between(
            first * INTERVAL_SECONDS, (last + 1) * INTERVAL_SECONDS - 1
        )
        for ids in _in_groups(sorted(segment_ids)):
            query = select(count_parts).where(count_parts.c.segment_id.in_(ids), during)
            found.update(map(tuple, connection.execute(query)))
    return found


def _derive(rows: set[tuple[Any, ...]], spans: dict[Lane, Span]) -> CountBatch:
    segment_ids = sorted({segment_id for segment_id, _ in spans})
    lane_ids = sorted({lane for _, lane in spans})
    segment_of = {name: number for number, name in enumerate(segment_ids)}
    lane_of = {name: number for number, name in enumerate(lane_ids)}
    keys = [(segment_of[row[0]], lane_of[row[2]], row[1], row[3]) for row in rows]
    segments, lanes, starts, seconds = np.array(keys, np.int64).reshape(-1, 4).T
    counts = np.array([row[4] for row in rows], np.float32)
    bounds = [(segment_of[segment_id], *span) for (segment_id, _), span in spans.items()]
    return sum_parts(
        Parts(segment_ids, lane_ids, segments, lanes, starts, seconds, counts),
        LaneSpans(*np.array(bounds, np.int64).reshape(-1, 3).T),
    )
