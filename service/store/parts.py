"""Lanes and sub-intervals as stored. An interval's count is derived from them afresh each time.

The counts are a function of the set of parts alone, so order and redelivery change nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, Table, Text, delete, select

from learners.arrays import Ints
from service.counts import INTERVAL_SECONDS, CountBatch
from service.parts import LANE_GRACE, LaneSpans, Parts, is_total, numbered, sum_parts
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

Rows = list[Sequence[Any]]
Span = tuple[int, int]
"""A first and a last interval."""
Spans = dict[tuple[str, str], Span]
"""By a segment's id and a lane's."""


def merge_parts(connection: Connection, parts: Parts) -> CountBatch:
    """Stores parts, and returns every count that they bear on: NaN while it is incomplete."""
    ids, lanes = _names(parts.segment_ids, parts.segments), _names(parts.lane_ids, parts.lanes)
    vehicles = np.where(np.isnan(parts.counts), None, parts.counts)  # type: ignore[call-overload]
    columns = ids, parts.starts.tolist(), lanes, parts.seconds.tolist(), vehicles.tolist()
    _put(connection, count_parts, list(zip(*columns, strict=True)))

    before = _load_spans(connection, set(ids))
    widened: Spans = {}
    stale: defaultdict[int, set[str]] = defaultdict(set)
    for segment_id, lane, interval in zip(ids, lanes, parts.intervals.tolist(), strict=True):
        stale[interval].add(segment_id)
        known = widened.get((segment_id, lane)) or before.get((segment_id, lane))
        if known is None:
            widened[segment_id, lane] = interval, interval
        elif not known[0] <= interval <= known[1]:
            widened[segment_id, lane] = min(known[0], interval), max(known[1], interval)
    _put(connection, lane_spans, [lane + span for lane, span in widened.items()])

    for segment_id, interval in _newly_expected(before, widened):
        stale[interval].add(segment_id)
    return _derive(_load_parts(connection, stale), before | widened)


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


def rows_of_segments(
    connection: Connection, table: Table, segment_ids: Collection[str], *where: Any
) -> Rows:
    """Asks for some at a time, since a database limits the parameters of a query."""
    ids = sorted(segment_ids)
    rows: Rows = []
    for start in range(0, len(ids), _IDS_PER_QUERY):
        named = table.c.segment_id.in_(ids[start : start + _IDS_PER_QUERY])
        rows += connection.execute(select(table).where(named, *where)).all()
    return rows


def _names(ids: Sequence[str], numbers: Ints) -> list[str]:
    return list(map(ids.__getitem__, numbers.tolist()))


def _put(connection: Connection, table: Table, rows: Rows) -> None:
    """Of rows with one key, the last wins."""
    names = table.columns.keys()
    if connection.dialect.name != "sqlite":
        # PostgreSQL will not change a row twice in one statement.
        latest = {tuple(row[: len(table.primary_key)]): row for row in rows}
        upsert(connection, table, [dict(zip(names, row, strict=True)) for row in latest.values()])
    elif rows:
        # SQLAlchemy takes longer to bind a row than SQLite takes to write it.
        marks = ", ".join("?" * len(names))
        connection.exec_driver_sql(f"REPLACE INTO {table.name} VALUES ({marks})", rows)


def _load_spans(connection: Connection, segment_ids: Collection[str]) -> Spans:
    rows = rows_of_segments(connection, lane_spans, segment_ids)
    return {(segment_id, lane): (first, last) for segment_id, lane, first, last in rows}


def _newly_expected(before: Spans, widened: Spans) -> Iterator[tuple[str, int]]:
    """Where a lane is now expected and was not, so that counts summed without it are too low."""
    if not before:
        return
    newest = max(last for _, last in before.values())
    for (segment_id, lane), (first, last) in widened.items():
        old = before.get((segment_id, lane))
        # A lane that has merely moved on is newly expected only where nothing is stored yet.
        if (old and old[0] == first and old[1] + LANE_GRACE >= newest) or is_total(lane):
            continue
        start, stop = first - LANE_GRACE, min(last + LANE_GRACE, newest) + 1
        old_start, old_stop = (
            (old[0] - LANE_GRACE, old[1] + LANE_GRACE + 1) if old else (stop, stop)
        )
        for interval in (*range(start, old_start), *range(old_stop, stop)):
            yield segment_id, interval


def _load_parts(connection: Connection, wanted: Mapping[int, set[str]]) -> Rows:
    """The parts of some segments in each interval. A run with the same segments is one query."""
    runs: list[list[int]] = []
    for interval in sorted(wanted):
        if wanted.get(interval - 1) != wanted[interval]:
            runs.append([])
        runs[-1].append(interval)
    rows: Rows = []
    for run in runs:
        first, stop = run[0] * INTERVAL_SECONDS, (run[-1] + 1) * INTERVAL_SECONDS
        during = count_parts.c.start.between(first, stop - 1)
        rows += rows_of_segments(connection, count_parts, wanted[run[0]], during)
    return rows


def _derive(rows: Rows, spans: Spans) -> CountBatch:
    ids, starts, lanes, seconds, vehicles = zip(*rows, strict=True)
    (segment_ids, segments), (lane_ids, lane_numbers) = numbered(ids), numbered(lanes)
    columns = np.array(starts), np.array(seconds), np.array(vehicles, np.float32)
    number_of = {segment_id: number for number, segment_id in enumerate(segment_ids)}
    bounds = [
        (number_of[name], *span) for (name, lane), span in spans.items() if not is_total(lane)
    ]
    return sum_parts(
        Parts(segment_ids, lane_ids, segments, lane_numbers, *columns),
        LaneSpans(*np.array(bounds, np.int64).reshape(-1, 3).T),
    )
