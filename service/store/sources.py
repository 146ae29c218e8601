"""Where each source of counts has got to: Kafka offsets, and holds on the trainer."""

import time
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, func, select

from service.store.database import Transaction
from service.store.schema import holds, offsets, upsert

Partition = tuple[str, int]
HOLD_SECONDS = 120
"""A hold lapses unless renewed, so a source that has gone for good does not stop training."""


class OffsetsMoved(Exception):
    """Another consumer has stored records of these partitions since this one last did."""


def read_offsets(connection: Connection) -> dict[Partition, int]:
    return {(topic, number): at for topic, number, at in connection.execute(select(offsets))}


def advance_offsets(
    transaction: Transaction,
    expected: Mapping[Partition, int | None],
    reached: Mapping[Partition, int],
) -> None:
    """Compare and set: a consumer that was paused and replaced must not write old counts again."""
    stored = read_offsets(transaction.connection)
    if any(stored.get(partition) != expected[partition] for partition in reached):
        raise OffsetsMoved
    rows = [{"topic": t, "partition": n, "next_offset": at} for (t, n), at in reached.items()]
    upsert(transaction.connection, offsets, rows)


def set_holds(transaction: Transaction, sources: Collection[str], held: Mapping[str, int]) -> None:
    """Of these sources, those in `held` may still deliver counts from the interval given."""
    transaction.connection.execute(holds.delete().where(holds.c.source.in_(sources)))
    expiry = time.time() + HOLD_SECONDS
    rows = [{"source": name, "interval": at, "expires_at": expiry} for name, at in held.items()]
    upsert(transaction.connection, holds, rows)


def renew_holds(transaction: Transaction) -> None:
    """After downtime, give the sources time to come back."""
    transaction.connection.execute(holds.update().values(expires_at=time.time() + HOLD_SECONDS))


def earliest_hold(connection: Connection) -> int | None:
    in_force = holds.c.expires_at > time.time()
    return connection.scalar(select(func.min(holds.c.interval)).where(in_force))
