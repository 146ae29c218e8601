"""What people and the engine have decided: events, requests for the trainer, and periods."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from service.engine.events import Event, Kind
from service.engine.periods import Period
from service.store.database import Transaction, read_head
from service.store.schema import events, periods, requests


def record(transaction: Transaction, happened: Iterable[Event]) -> None:
    if rows := [{**asdict(event), "recorded_at": time.time()} for event in happened]:
        transaction.connection.execute(events.insert(), rows)


def reword(transaction: Transaction, reason: str, wording: str) -> None:
    """Change the reason of every operator's act that has this one."""
    same = (events.c.kind == Kind.OPERATOR) & (events.c.reason == reason)
    transaction.connection.execute(events.update().where(same).values(reason=wording))


def read_events(
    connection: Connection, limit: int, row: int | None = None, kind: Kind | None = None
) -> Sequence[Row[Any]]:
    """Newest first. A segment's own events come with the fleet's retrains."""
    query = select(events).order_by(events.c.id.desc()).limit(limit)
    if row is not None:
        query = query.where((events.c.row == row) | (events.c.kind == Kind.RETRAIN))
    if kind is not None:
        query = query.where(events.c.kind == kind)
    return connection.execute(query).all()


def request(transaction: Transaction, actor: str, row: int | None = None) -> None:
    """Ask the trainer to repair a segment or, given none, to retrain the fleet.

    It takes the place of a like request that is still waiting.
    """
    transaction.connection.execute(requests.delete().where(requests.c.row == row))
    asked = {"revision": transaction.revision, "row": row, "actor": actor}
    transaction.connection.execute(requests.insert(), asked)
    reason = "asked for a retrain" if row is None else "asked for a repair"
    record(transaction, [Event(Kind.OPERATOR, reason, row, actor=actor)])


def next_request(connection: Connection) -> Row[Any] | None:
    return connection.execute(select(requests).order_by(requests.c.revision).limit(1)).first()


def close_request(transaction: Transaction, revision: int) -> None:
    transaction.connection.execute(requests.delete().where(requests.c.revision == revision))


def add_period(transaction: Transaction, **period: Any) -> int:
    added = periods.insert().values(revision=transaction.revision, cancelled=False, **period)
    return int(transaction.connection.execute(added.returning(periods.c.id)).scalar_one())


def find_period(connection: Connection, **period: Any) -> int | None:
    """The id of a period in force that has these fields."""
    same = select(periods.c.id).filter_by(cancelled=False, **period).limit(1)
    found: int | None = connection.scalar(same)
    return found


def change_periods(transaction: Transaction, which: ColumnElement[bool], **changes: Any) -> None:
    change = periods.update().values(revision=transaction.revision, **changes)
    transaction.connection.execute(change.where(which))


def trim_periods(transaction: Transaction, oldest: int) -> None:
    """Cancel those that ended before the oldest count kept, and delete them once that is known.

    A follower that has not seen a revision from before the log's start reloads everything.
    """
    connection = transaction.connection
    expired = periods.c.stop <= oldest
    change_periods(transaction, expired & ~periods.c.cancelled, cancelled=True)
    known = periods.c.revision <= read_head(connection).trimmed_through
    newest = connection.scalar(select(func.max(periods.c.id)))  # SQLite would reuse its id
    connection.execute(periods.delete().where(expired, known, periods.c.id != newest))


def read_periods(connection: Connection, after: int) -> dict[int, Period | None]:
    """Those changed since revision `after`, with None for a cancelled one."""
    columns = [periods.c[field.name] for field in fields(Period)]
    query = select(periods.c.cancelled, *columns).where(periods.c.revision > after)
    return {row.id: None if row[0] else Period(*row[1:]) for row in connection.execute(query)}
