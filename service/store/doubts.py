"""Counts that cannot be trusted to cover a whole interval.

A 5-minute message does not show its length, and one that falls on a quarter-hour looks like a whole
count. Its neighbours give it away: they are strays, stamped well inside an interval. So a stray
puts its own interval in doubt, and the next, whose first message would otherwise stand alone for
some minutes. A count in doubt is missing, whether it came before the stray or comes after it.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from learners.arrays import Bools
from service.counts import INTERVAL_SECONDS, CountBatch
from service.parts import Parts
from service.store.counts import are_vacant
from service.store.parts import rows_of_segments
from service.store.schema import metadata, segments, upsert

doubted_counts = Table(
    "doubted_counts",
    metadata,
    Column("segment_id", Text, primary_key=True),
    Column("interval", BigInteger, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

Counts = TypeVar("Counts", CountBatch, Parts)


def cast_doubt(connection: Connection, strays: CountBatch) -> CountBatch:
    """Records what strays put in doubt. Returns a NaN for each count already stored there."""
    touched = CountBatch(
        strays.segment_ids,
        np.tile(strays.segments, 2),
        np.concatenate([strays.intervals, strays.intervals + 1]),
        np.full(2 * len(strays), np.nan, np.float32),
    )
    # Only new doubts withdraw anything, so a stray that comes again spares a corrected count.
    new = touched[~_are_doubted(connection, touched)]
    cells = [{"segment_id": name, "interval": interval} for name, interval in set(_cells(new))]
    upsert(connection, doubted_counts, cells)

    registered = rows_of_segments(connection, segments, new.segment_ids)
    row_of = {segment_id: row for row, segment_id, *_ in registered}
    rows = np.array([row_of.get(name, -1) for name in new.segment_ids])[new.segments]
    new, rows = new[rows >= 0], rows[rows >= 0]
    return new[~are_vacant(connection, rows, new.intervals)]


def without_doubted(connection: Connection, counts: Counts) -> Counts:
    """Blanks the counts in doubt. A part that is known to be shorter than an interval is not."""
    doubted = _are_doubted(connection, counts)
    if isinstance(counts, Parts):
        doubted &= counts.seconds == INTERVAL_SECONDS
    return replace(counts, counts=np.where(doubted, np.nan, counts.counts))


def drop_doubts_before(connection: Connection, interval: int) -> None:
    connection.execute(doubted_counts.delete().where(doubted_counts.c.interval < interval))


def _are_doubted(connection: Connection, counts: CountBatch | Parts) -> Bools:
    if len(counts):
        interval = doubted_counts.c.interval
        during = interval.between(int(counts.intervals.min()), int(counts.intervals.max()))
        if connection.execute(select(interval).where(during).limit(1)).first():
            found = rows_of_segments(connection, doubted_counts, counts.segment_ids, during)
            doubted = set(map(tuple, found))
            return np.array([cell in doubted for cell in _cells(counts)])
    return np.zeros(len(counts), bool)


def _cells(counts: CountBatch | Parts) -> list[tuple[str, int]]:
    ids = map(counts.segment_ids.__getitem__, counts.segments.tolist())
    return list(zip(ids, counts.intervals.tolist(), strict=True))
