"""The tables. Every write takes the next `revision`, so readers can follow in commit order."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.dialects import postgresql, sqlite

metadata = MetaData()

# One row. Updating it is the first thing a write does, which puts writers in single file.
head = Table(
    "head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("epoch", BigInteger, nullable=False),  # rises with each new leader
    Column("compacted_through", BigInteger, nullable=False),  # log revisions now in count_days
    Column("trimmed_through", BigInteger, nullable=False),  # followers behind this start afresh
    Column("graph_revision", BigInteger, nullable=False),
    Column("timezone", Text),
    Column("stream", JSON),  # the stream clock as of compacted_through
    Column("progress", JSON),  # how far the trainer has come
)

segments = Table(
    "segments",
    metadata,
    Column("row", Integer, primary_key=True, autoincrement=False),
    Column("segment_id", Text, unique=True),  # null once erased: a row is never used again
    Column("revision", BigInteger, nullable=False, index=True),
    Column("retired", Boolean, nullable=False),
    Column("replaces", Integer),
    Column("from_node", Text, index=True),
    Column("to_node", Text, index=True),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("lanes", Integer),
    Column("road_class", Text),
)

links = Table(
    "links",
    metadata,
    Column("from_row", Integer, primary_key=True),
    Column("to_row", Integer, primary_key=True),
)

count_log = Table(
    "count_log",
    metadata,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("first_day", Integer, nullable=False),
    Column("last_day", Integer, nullable=False),
    Column("size", Integer, nullable=False),
    Column("written_at", Double, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

count_days = Table(
    "count_days",
    metadata,
    Column("day", Integer, primary_key=True),  # UTC
    Column("block", Integer, primary_key=True),
    Column("payload", LargeBinary, nullable=False),
)

offsets = Table(
    "offsets",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
)

# A source that is still delivering old counts keeps the trainer from running ahead of it.
holds = Table(
    "holds",
    metadata,
    Column("source", Text, primary_key=True),
    Column("interval", BigInteger, nullable=False),
    Column("expires_at", Double, nullable=False),
)

arrays = Table(
    "arrays",
    metadata,
    Column("name", Text, primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("revision", BigInteger, primary_key=True, index=True),
    Column("payload", LargeBinary, nullable=False),
)

periods = Table(
    "periods",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("row", Integer),  # null for the whole fleet
    Column("first", BigInteger, nullable=False),
    Column("stop", BigInteger, nullable=False),
    Column("closed", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("cancelled", Boolean, nullable=False),
)

requests = Table(
    "requests",
    metadata,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("row", Integer),  # the segment to repair; null asks for a retrain
    Column("actor", Text, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("row", Integer, index=True),  # null for the whole fleet
    Column("interval", BigInteger),
    Column("recorded_at", Double, nullable=False, index=True),
    Column("kind", Text, nullable=False, index=True),
    Column("reason", Text, nullable=False),
    Column("actor", Text),
    Column("figures", JSON, nullable=False),
)

forecasts = Table(
    "forecasts",
    metadata,
    Column("block", Integer, primary_key=True),
    Column("origin", BigInteger, primary_key=True, index=True),
    Column("revision", BigInteger, primary_key=True),
    Column("payload", LargeBinary, nullable=False),
)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows; where the primary key exists, overwrite the columns given."""
    if not rows:
        return
    dialect = postgresql if connection.dialect.name == "postgresql" else sqlite
    insert = dialect.insert(table)
    keys = table.primary_key.columns.keys()
    changes = {name: insert.excluded[name] for name in rows[0] if name not in keys}
    if changes:
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=changes), rows)
    else:
        connection.execute(insert.on_conflict_do_nothing(), rows)
