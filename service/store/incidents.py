"""Incidents, keyed by segment and exact time, so that sending one again changes nothing."""

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Integer, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite

from learners.arrays import Ints
from service.store.database import Transaction
from service.store.schema import metadata

incidents = Table(
    "incidents",
    metadata,
    Column("row", Integer, primary_key=True),
    Column("microsecond", BigInteger, primary_key=True, index=True),  # since 1970, UTC
    Column("revision", BigInteger, nullable=False, index=True),
)


def add_incidents(transaction: Transaction, rows: Ints, microseconds: Ints) -> None:
    """One that is already stored keeps its revision, so followers see each incident once."""
    connection, revision = transaction.connection, transaction.revision
    if len(rows):
        dialect = postgresql if connection.dialect.name == "postgresql" else sqlite
        pairs = zip(rows.tolist(), microseconds.tolist(), strict=True)
        connection.execute(
            dialect.insert(incidents).on_conflict_do_nothing(),
            [{"row": row, "microsecond": at, "revision": revision} for row, at in pairs],
        )


def read_incidents(connection: Connection, after: int = 0) -> tuple[Ints, Ints]:
    """The rows and times of those stored since revision `after`."""
    query = select(incidents.c.row, incidents.c.microsecond).where(incidents.c.revision > after)
    found = np.fromiter(map(tuple, connection.execute(query)), np.dtype((np.int64, 2)))
    rows, microseconds = found.T
    return rows, microseconds


def incident_times(connection: Connection, row: int) -> list[int]:
    query = select(incidents.c.microsecond).where(incidents.c.row == row)
    return list(connection.scalars(query.order_by(incidents.c.microsecond)))


def newest_incident(connection: Connection) -> int:
    """0 if there is none."""
    return connection.scalar(select(func.max(incidents.c.microsecond))) or 0


def drop_incidents_through(transaction: Transaction, microsecond: int) -> None:
    transaction.connection.execute(incidents.delete().where(incidents.c.microsecond <= microsecond))


def erase_incidents(transaction: Transaction, row: int) -> None:
    transaction.connection.execute(incidents.delete().where(incidents.c.row == row))
