"""Forecasts exactly as they were issued, kept by block of segments and by origin."""

from collections.abc import Collection, Iterator

import numpy as np
from sqlalchemy import Connection, select

from learners.arrays import Ints, Records
from service.engine.tables import BLOCK, groups_of
from service.store.arrays import Arrays, pack, unpack
from service.store.database import Transaction
from service.store.schema import forecasts

Packed = list[tuple[int, int, bytes]]


def pack_forecasts(rows: Ints, issued: Records) -> Packed:
    keys = issued["origin"].astype(np.int64) << 32 | rows // BLOCK
    return [(*divmod(key, 1 << 32), _pack(rows[at], issued[at])) for key, at in groups_of(keys)]


def archive_forecasts(transaction: Transaction, packed: Packed) -> None:
    values = [
        {"origin": origin, "block": block, "revision": transaction.revision, "payload": payload}
        for origin, block, payload in packed
    ]
    transaction.connection.execute(forecasts.insert(), values)


def read_forecasts(
    connection: Connection, first: int, stop: int, rows: Ints | None = None
) -> Iterator[tuple[Ints, Records]]:
    """Rows and their forecasts, with origins in this range, by origin and then as issued."""
    query = select(forecasts.c.payload).where(forecasts.c.origin.between(first, stop - 1))
    if rows is not None:
        query = query.where(forecasts.c.block.in_(np.unique(rows // BLOCK).tolist()))
    query = query.order_by(forecasts.c.origin, forecasts.c.revision, forecasts.c.block)
    for payload in connection.scalars(query.execution_options(yield_per=64)):
        found, issued = _unpack(unpack(payload))
        wanted = slice(None) if rows is None else np.isin(found, rows)
        if len(found[wanted]):
            yield found[wanted], issued[wanted]


def archived_origins(connection: Connection) -> list[int]:
    return list(connection.scalars(select(forecasts.c.origin).distinct().order_by("origin")))


def trim_forecasts(transaction: Transaction, cursor: int, intervals: int) -> None:
    """Keep the origins within so many intervals of the cursor, and no more than that many.

    While the feed is silent the cursor stands still, but new origins go on being archived.
    """
    origins = select(forecasts.c.origin).distinct().order_by(forecasts.c.origin.desc())
    last_to_fit = transaction.connection.scalar(origins.offset(intervals).limit(1)) or 0
    oldest = max(cursor - intervals, last_to_fit)
    transaction.connection.execute(forecasts.delete().where(forecasts.c.origin < oldest))


def erase_forecasts(transaction: Transaction, row: int, origins: Collection[int]) -> None:
    connection, in_block = transaction.connection, forecasts.c.block == row // BLOCK
    found = connection.execute(select(forecasts).where(in_block, forecasts.c.origin.in_(origins)))
    for _, origin, revision, payload in found.all():
        rows, issued = _unpack(unpack(payload))
        if row in rows:
            same = in_block & (forecasts.c.origin == origin) & (forecasts.c.revision == revision)
            payload = _pack(rows[rows != row], issued[rows != row])
            connection.execute(forecasts.update().where(same).values(payload=payload))


def _pack(rows: Ints, issued: Records) -> bytes:
    # With each byte position in a run of its own, the records shrink to about a quarter.
    planes = issued.view(np.uint8).reshape(len(issued), issued.itemsize).T
    return pack({"rows": rows.astype(np.int32), "layout": issued[:0], "planes": planes.copy()})


def _unpack(saved: Arrays) -> tuple[Ints, Records]:
    return saved["rows"], saved["planes"].T.copy().view(saved["layout"].dtype).ravel()
