"""Signs that a segment counts less than a quarter-hour without saying so.

A 5-minute message does not show its length, and one that falls on a quarter-hour looks like a whole
count. Its neighbours give it away: they are strays, stamped inside an interval. One is a slip.
Two that lie one step apart on a finer grid put their intervals in doubt, and the next, whose first
message would otherwise stand alone. A count in doubt is missing, whichever came first.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from learners.arrays import Ints
from service.counts import INTERVAL_SECONDS, CountBatch
from service.parts import Parts, numbered
from service.store.counts import are_vacant
from service.store.parts import rows_of_segments
from service.store.schema import metadata, segments, upsert

strays = Table(
    "strays",
    metadata,
    Column("segment_id", Text, primary_key=True),
    Column("minute", BigInteger, primary_key=True, index=True),  # since 1970
    sqlite_with_rowid=False,
)

FINER_GRIDS = (1, 2, 3, 5, 10)
"""In minutes."""
_MINUTES = INTERVAL_SECONDS // 60
Counts = TypeVar("Counts", CountBatch, Parts)
Cell = tuple[str, int]
"""A segment's id, and a minute or an interval."""


def record_strays(connection: Connection, new: Parts) -> CountBatch:
    """Returns a NaN for each stored count that they put in doubt."""
    known, arrived = _strays_near(connection, new), set(_cells(new, new.starts // 60))
    upsert(connection, strays, [{"segment_id": name, "minute": at} for name, at in arrived])
    # Only new doubts withdraw anything, so strays that come again spare a corrected count.
    doubted = _in_doubt(known | arrived) - _in_doubt(known)
    registered = rows_of_segments(connection, segments, {name for name, _ in doubted})
    row_of = {segment_id: row for row, segment_id, *_ in registered}
    cells = sorted(cell for cell in doubted if cell[0] in row_of)
    intervals = np.array([interval for _, interval in cells], np.int64)
    rows = np.array([row_of[name] for name, _ in cells], np.int64)
    missing = np.full(len(cells), np.nan, np.float32)
    batch = CountBatch(*numbered([name for name, _ in cells]), intervals, missing)
    return batch[~are_vacant(connection, rows, intervals)]


def without_doubted(connection: Connection, counts: Counts) -> Counts:
    """Blanks the counts in doubt. A part that is known to be shorter than an interval is not."""
    if not len(counts) or not (cells := _in_doubt(_strays_near(connection, counts))):
        return counts
    doubted = np.array([cell in cells for cell in _cells(counts, counts.intervals)])
    if isinstance(counts, Parts):
        doubted &= counts.seconds == INTERVAL_SECONDS
    return replace(counts, counts=np.where(doubted, np.nan, counts.counts))


def drop_strays_before(connection: Connection, interval: int) -> None:
    connection.execute(strays.delete().where(strays.c.minute < interval * _MINUTES))


def _in_doubt(found: Collection[Cell]) -> set[Cell]:
    return {
        (name, interval)
        for name, minute in found
        for step in FINER_GRIDS
        if minute % step == 0 and (name, minute + step) in found
        for interval in range(minute // _MINUTES, (minute + step) // _MINUTES + 2)
    }


def _strays_near(connection: Connection, counts: CountBatch | Parts) -> set[Cell]:
    first, stop = int(counts.intervals.min()) - 3, int(counts.intervals.max()) + 4
    near = strays.c.minute.between(first * _MINUTES, stop * _MINUTES)
    if connection.execute(select(strays.c.minute).where(near).limit(1)).first() is None:
        return set()
    return set(map(tuple, rows_of_segments(connection, strays, counts.segment_ids, near)))


def _cells(counts: CountBatch | Parts, times: Ints) -> list[Cell]:
    ids = map(counts.segment_ids.__getitem__, counts.segments.tolist())
    return list(zip(ids, times.tolist(), strict=True))
