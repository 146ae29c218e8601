"""Where each source of counts has got to: Kafka offsets, and holds on the trainer."""

import time
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, func, select

from service.store.database import Transaction
from service.store.schema import holds, offsets, upsert

Partition = tuple[str, int]
HOLD_SECONDS = 120
"""A hold lapses unless renewed, so a source that has gone for good does not stop training."""
_RELEASED = 0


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
        raise OffsetsMoved("another replica has read on from here")
    rows = [{"topic": t, "partition": n, "next_offset": at} for (t, n), at in reached.items()]
    upsert(transaction.connection, offsets, rows)


def read_reached(connection: Connection) -> dict[str, int]:
    """The interval that each source has got to, whether or not it is holding the trainer there."""
    return dict(connection.execute(select(holds.c.source, holds.c.interval)).all())


def set_reached(
    transaction: Transaction, reached: Mapping[str, int], held: Collection[str]
) -> None:
    """The sources in `held` may still deliver counts from their interval on."""
    expiry = time.time() + HOLD_SECONDS
    rows = [
        {"source": name, "interval": at, "expires_at": expiry if name in held else _RELEASED}
        for name, at in reached.items()
    ]
    upsert(transaction.connection, holds, rows)


def forget_source(transaction: Transaction, source: str) -> None:
    transaction.connection.execute(holds.delete().where(holds.c.source == source))


def renew_holds(transaction: Transaction) -> None:
    """After downtime, give the sources time to come back."""
    unreleased = holds.update().where(holds.c.expires_at != _RELEASED)
    transaction.connection.execute(unreleased.values(expires_at=time.time() + HOLD_SECONDS))


def release_lapsed_holds(transaction: Transaction) -> None:
    lapsed = holds.update().where(holds.c.expires_at.between(1, time.time()))
    transaction.connection.execute(lapsed.values(expires_at=_RELEASED))


def earliest_hold(connection: Connection) -> int | None:
    in_force = holds.c.expires_at > time.time()
    earliest: int | None = connection.scalar(select(func.min(holds.c.interval)).where(in_force))
    return earliest
