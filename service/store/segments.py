"""The register of segments, and the links between them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, func, select

from learners.arrays import Ints
from service.counts import CountBatch
from service.engine.segments import Segment
from service.store.database import Transaction
from service.store.schema import links, segments, upsert

MOST_AT_A_NODE = 200
"""More is a placeholder for "unknown", and would link them all to each other."""
_FIELDS = [column for column in segments.c if column.name != "revision"]


class CrowdedNode(ValueError):
    pass


def read_segment(connection: Connection, row: int) -> Segment:
    return Segment(*connection.execute(select(*_FIELDS).where(segments.c.row == row)).one())


def successors(connection: Connection, row: int) -> list[int]:
    return list(connection.scalars(select(segments.c.row).where(segments.c.replaces == row)))


def read_segments(connection: Connection, after: int) -> list[Segment]:
    query = select(*_FIELDS).where(segments.c.revision > after)
    return [Segment(*found) for found in sorted(connection.execute(query), key=lambda f: f[0])]


def read_links(connection: Connection) -> Ints:
    pairs = [tuple(pair) for pair in connection.execute(select(links))]
    return np.array(pairs, np.int64).reshape(-1, 2)


class Register:
    """Turns ids into rows inside write transactions, giving the next rows to ids never seen."""

    def __init__(self) -> None:
        self._revision = 0
        self._rows: dict[str, int] = {}
        self._ids: dict[int, str | None] = {}
        self._transaction: Transaction | None = None
        self._uncommitted: dict[str, int] = {}

    def rows(self, transaction: Transaction, segment_ids: Sequence[str]) -> Ints:
        if transaction is not self._transaction:
            self._catch_up(transaction)
        if unknown := set(segment_ids).difference(self._rows).difference(self._uncommitted):
            new = dict(zip(sorted(unknown), range(self._size, 2**31), strict=False))
            common = {"revision": transaction.revision, "retired": False}
            transaction.connection.execute(
                segments.insert(), [{"segment_id": n, "row": r, **common} for n, r in new.items()]
            )
            self._uncommitted |= new
        known = self._rows | self._uncommitted if self._uncommitted else self._rows
        return np.fromiter(map(known.__getitem__, segment_ids), np.int64, len(segment_ids))

    def rows_of(self, transaction: Transaction, batch: CountBatch) -> Ints:
        """Each count's row. Only the segments that have counts in the batch are registered."""
        present = np.flatnonzero(np.bincount(batch.segments, minlength=1))
        rows = np.zeros(len(batch.segment_ids), np.int64)
        rows[present] = self.rows(transaction, [batch.segment_ids[at] for at in present.tolist()])
        return rows[batch.segments]

    @property
    def _size(self) -> int:
        return len(self._ids) + len(self._uncommitted)

    def _catch_up(self, transaction: Transaction) -> None:
        """Only what is committed is remembered, since this transaction may yet be rolled back."""
        changed = select(segments.c.row, segments.c.segment_id).where(
            segments.c.revision > self._revision
        )
        for row, segment_id in transaction.connection.execute(changed):
            self._rows.pop(self._ids.get(row) or "", None)
            self._ids[row] = segment_id
            if segment_id is not None:
                self._rows[segment_id] = row
        self._revision = transaction.revision - 1
        self._transaction, self._uncommitted = transaction, {}


def describe(transaction: Transaction, details: Mapping[int, Mapping[str, Any]]) -> None:
    """Set the given fields of these rows. Links that come from shared nodes follow the nodes."""
    connection = transaction.connection
    _update(transaction, {row: {} for row in details})  # marks them for `_adjoining`
    adjoined = _adjoining(transaction)
    _update(transaction, details)
    for node in (segments.c.from_node, segments.c.to_node):
        shared = select(node).where(node.is_not(None)).group_by(node)
        if crowded := connection.scalar(shared.having(func.count() > MOST_AT_A_NODE).limit(1)):
            raise CrowdedNode(f"over {MOST_AT_A_NODE} segments have the {node.name} {crowded!r}")
    adjoining = _adjoining(transaction)
    if parted := [{"a": a, "b": b} for a, b in adjoined - adjoining]:
        pair = (links.c.from_row == bindparam("a")) & (links.c.to_row == bindparam("b"))
        connection.execute(links.delete().where(pair), parted)
        transaction.set_head(graph_revision=transaction.revision)
    link(transaction, adjoining - adjoined)


def link(transaction: Transaction, pairs: Iterable[tuple[int, int]]) -> None:
    if rows := [{"from_row": int(a), "to_row": int(b)} for a, b in pairs if a != b]:
        upsert(transaction.connection, links, rows)
        transaction.set_head(graph_revision=transaction.revision)


def unlink(transaction: Transaction, row: int) -> list[tuple[int, int]]:
    """Take a segment out of the graph, and return the links that it had."""
    touching = (links.c.from_row == row) | (links.c.to_row == row)
    removed = transaction.connection.execute(links.delete().where(touching).returning(*links.c))
    pairs = [(a, b) for a, b in removed]
    transaction.set_head(graph_revision=transaction.revision)
    return pairs


def _update(transaction: Transaction, details: Mapping[int, Mapping[str, Any]]) -> None:
    alike = defaultdict(list)
    for row, fields in details.items():
        alike[frozenset(fields)].append({"at": row, "revision": transaction.revision, **fields})
    change = segments.update().where(segments.c.row == bindparam("at"))
    for values in alike.values():
        transaction.connection.execute(change, values)


def _adjoining(transaction: Transaction) -> set[tuple[int, int]]:
    """Pairs that meet at a node, and of which this transaction has touched either."""
    inflow, outflow = segments.alias(), segments.alias()
    meeting = select(inflow.c.row, outflow.c.row).where(inflow.c.to_node == outflow.c.from_node)
    queries = (meeting.where(side.c.revision == transaction.revision) for side in (inflow, outflow))
    return {(a, b) for query in queries for a, b in transaction.connection.execute(query)}
