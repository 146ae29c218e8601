"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "arrays",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("block", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name", "block", "revision"),
    )
    op.create_index(op.f("ix_arrays_revision"), "arrays", ["revision"], unique=False)
    op.create_table(
        "count_days",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("block", sa.Integer(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("day", "block"),
    )
    op.create_table(
        "count_log",
        sa.Column("revision", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("first_day", sa.Integer(), nullable=False),
        sa.Column("last_day", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("revision"),
    )
    op.create_table(
        "count_parts",
        sa.Column("segment_id", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Integer(), nullable=False),
        sa.Column("vehicles", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("segment_id", "start", "lane"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "strays",
        sa.Column("segment_id", sa.Text(), nullable=False),
        sa.Column("minute", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("segment_id", "minute"),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_strays_minute"), "strays", ["minute"])
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("interval", sa.BigInteger(), nullable=True),
        sa.Column("recorded_at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("figures", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_events_kind"), "events", ["kind"], unique=False)
    op.create_index(op.f("ix_events_recorded_at"), "events", ["recorded_at"], unique=False)
    op.create_index(op.f("ix_events_row"), "events", ["row"], unique=False)
    op.create_table(
        "forecasts",
        sa.Column("block", sa.Integer(), nullable=False),
        sa.Column("origin", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("block", "origin", "revision"),
    )
    op.create_index(op.f("ix_forecasts_origin"), "forecasts", ["origin"], unique=False)
    head = op.create_table(
        "head",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("compacted_through", sa.BigInteger(), nullable=False),
        sa.Column("trimmed_through", sa.BigInteger(), nullable=False),
        sa.Column("graph_revision", sa.BigInteger(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=True),
        sa.Column("stream", sa.JSON(), nullable=True),
        sa.Column("progress", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "holds",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("interval", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("source"),
    )
    op.create_table(
        "incidents",
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("microsecond", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("row", "microsecond"),
    )
    op.create_index(op.f("ix_incidents_microsecond"), "incidents", ["microsecond"], unique=False)
    op.create_index(op.f("ix_incidents_revision"), "incidents", ["revision"], unique=False)
    op.create_table(
        "lane_spans",
        sa.Column("segment_id", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("segment_id", "lane"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "links",
        sa.Column("from_row", sa.Integer(), nullable=False),
        sa.Column("to_row", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("from_row", "to_row"),
    )
    op.create_table(
        "offsets",
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("partition", sa.Integer(), nullable=False),
        sa.Column("next_offset", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("topic", "partition"),
    )
    op.create_table(
        "periods",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("stop", sa.BigInteger(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("cancelled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_periods_revision"), "periods", ["revision"], unique=False)
    op.create_table(
        "requests",
        sa.Column("revision", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("revision"),
    )
    op.create_table(
        "segments",
        sa.Column("row", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("segment_id", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("replaces", sa.Integer(), nullable=True),
        sa.Column("from_node", sa.Text(), nullable=True),
        sa.Column("to_node", sa.Text(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("lanes", sa.Integer(), nullable=True),
        sa.Column("road_class", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("row"),
        sa.UniqueConstraint("segment_id"),
    )
    op.create_index(op.f("ix_segments_from_node"), "segments", ["from_node"], unique=False)
    op.create_index(op.f("ix_segments_revision"), "segments", ["revision"], unique=False)
    op.create_index(op.f("ix_segments_to_node"), "segments", ["to_node"], unique=False)
    counters = ("id", "revision", "epoch", "compacted_through", "trimmed_through", "graph_revision")
    op.bulk_insert(head, [dict.fromkeys(counters, 0)])
