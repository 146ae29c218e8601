"""Which partitions the trainer must wait for, so that it closes no day that they still owe.

Every replica looks at every partition before it stores a batch. So the commit that moves stream
time on also holds the trainer back for those it leaves behind, even if their consumer is dead.
"""

from collections.abc import Collection, Mapping

from kafka import TopicPartition

from service.engine.clock import NEVER
from service.store.database import Transaction
from service.store.sources import read_offsets, read_reached, set_reached

BACKLOG_RECORDS = 1000
"""A busy live feed always has a few records unread. That is not catching up."""


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def hold_for_backlogs(
    transaction: Transaction,
    ends: Mapping[TopicPartition, int],
    own: Collection[TopicPartition],
    delivered: Mapping[TopicPartition, int],
) -> bool:
    """Any replica may place a hold, but only the partition's own consumer lifts it.

    `delivered` is the interval that each partition has reached in this transaction.
    Returns whether any is held.
    """
    offsets, recorded = read_offsets(transaction.connection), read_reached(transaction.connection)
    reached = {p: delivered.get(p, recorded.get(name_of(p), NEVER)) for p in ends}
    front = max(reached.values(), default=NEVER)
    held = {
        p
        for p, end in ends.items()
        if end - offsets.get(p, 0) > (0 if reached[p] < front - 1 else BACKLOG_RECORDS)
    }
    changed = {name_of(p): at for p, at in reached.items() if p in held or p in own}
    set_reached(transaction, changed, {name_of(partition) for partition in held})
    return bool(held)
