"""Opening the store, and its two kinds of transaction."""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Row,
    create_engine,
    event,
    exc,
    literal_column,
    select,
    text,
)
from sqlalchemy.schema import CreateSchema

from service.store.formats import format_of, known_formats, upgrade
from service.store.schema import head

STALL_SECONDS = 20
"""How long a write waits its turn, and how long a replica may stall while others wait for it."""
log = logging.getLogger(__name__)


class Deposed(Exception):
    """Another process has become the leader, so this one may no longer write as such."""


class Unusable(Exception):
    """The store answers, but it is no longer the one that this process knows."""


STORE_ERRORS = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.TimeoutError,
    Unusable,
)
"""The store is down, slow or full. The transaction happened whole or not at all."""


def cause_of(error: Exception) -> str:
    """In the driver's words, on one line, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    revision: int

    def set_head(self, **values: Any) -> None:
        self.connection.execute(head.update().values(values))


def read_head(connection: Connection) -> Row[Any]:
    return connection.execute(select(head)).one()


class Store:
    def __init__(self, url: URL, schema: str = "roadcast") -> None:
        """On PostgreSQL the tables live in `schema`, so that deployments can share a database."""
        self.schema = schema
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite(url) if self.is_sqlite else _postgresql(url, schema)
        self.seen = 0
        """The newest revision that this process knows to be committed."""
        self.rewound = False
        """Commits have vanished, as in a lossy failover. Only a new process can carry on."""
        self._format = known_formats()[0]
        self._snapshots = self.engine
        if not self.is_sqlite:
            self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")
        # Writers in one process queue here, rather than polling the database's lock.
        self._writing = threading.Lock()
        self._refused_at = -math.inf

    @property
    def takes_writes(self) -> bool:
        """A full store still answers reads, so only the last write tells, if it was recent."""
        return time.monotonic() - self._refused_at > 3 * STALL_SECONDS

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        with self._snapshots.connect() as connection:
            yield connection

    def revision(self) -> int:
        """Ask this before queueing to read: if the store has gone, all then time out together."""
        with self.read() as connection:
            return int(read_head(connection).revision)

    @contextmanager
    def write(self, epoch: int | None = None) -> Iterator[Transaction]:
        """Durable on exit. A leader passes its epoch, and is refused once it has been replaced."""
        if not self._writing.acquire(timeout=STALL_SECONDS):
            raise exc.TimeoutError("the store is too slow to take more writes")
        try:
            with self.engine.begin() as connection:
                revision = self._next_revision(connection, epoch)
                yield Transaction(connection, revision)
            self.seen, self._refused_at = revision, -math.inf
        except STORE_ERRORS as error:
            self._refused_at = time.monotonic()
            if getattr(getattr(error, "orig", None), "sqlstate", None) == _LOCK_TIMED_OUT:
                self._evict_stalled_writer()
            raise
        finally:
            self._writing.release()

    def expect_no_rewind(self, revision: int, seen_before: int) -> None:
        """What was remembered of lost commits, such as a segment's row, would corrupt the rest."""
        self.rewound |= revision < seen_before
        if self.rewound:
            raise Unusable("the store has gone back in time")

    @contextmanager
    def restructure(self) -> Iterator[Connection]:
        """A transaction in which to create or change tables. Replicas take turns at it."""
        with self.engine.begin() as connection:
            if not self.is_sqlite:
                connection.execute(text("SET LOCAL lock_timeout = 0"))
                connection.execute(
                    text("SELECT pg_advisory_xact_lock(hashtext(:name))"),
                    {"name": f"roadcast format {self.schema}"},
                )
                if not connection.dialect.has_schema(connection, self.schema):
                    connection.execute(CreateSchema(self.schema))
            yield connection

    def migrate(self) -> None:
        """Create the tables or bring them up to date. A newer version's store is left alone."""
        with self.read() as connection:
            if format_of(connection) == self._format:
                return
        with self.restructure() as connection:
            if format_of(connection) is not None:
                connection.execute(_NEXT_REVISION)  # older replicas finish their writes first
            upgrade(connection)

    def close(self) -> None:
        self.engine.dispose()

    def _next_revision(self, connection: Connection, epoch: int | None) -> int:
        revision: int
        revision, current_epoch, found = connection.execute(_NEXT_REVISION).one()
        self.expect_no_rewind(revision - 1, self.seen)
        if found != self._format:
            raise Unusable(f"a newer Roadcast has upgraded the store to format {found}")
        if epoch not in (None, current_epoch):
            raise Deposed(f"epoch {epoch} has been followed by {current_epoch}")
        return int(revision)

    def _evict_stalled_writer(self) -> None:
        """PostgreSQL's own timeouts miss a client that freezes in the middle of a statement."""
        with self.engine.connect() as connection:
            if connection.execute(_EVICT, {"seconds": STALL_SECONDS / 2}).all():
                log.warning("disconnected a replica that had stalled in the middle of a write")


_LOCK_TIMED_OUT = "55P03"
_NEXT_REVISION = (
    head.update()
    .values(revision=head.c.revision + 1)
    .returning(
        head.c.revision, head.c.epoch, literal_column("(SELECT version_num FROM alembic_version)")
    )
)
_EVICT = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Client'
      AND extract(epoch FROM now() - state_change) > :seconds
      AND pid IN (
        SELECT pid FROM pg_locks WHERE relation = 'head'::regclass AND mode = 'RowExclusiveLock'
      )
""")


def _sqlite(url: URL) -> Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(url, connect_args={"timeout": STALL_SECONDS}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # the driver would begin only at the first write
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "journal_size_limit=33554432"):
            connection.execute(f"PRAGMA {pragma}")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _postgresql(url: URL, schema: str) -> Engine:
    milliseconds = int(STALL_SECONDS * 1000)
    options = [
        f"-c search_path={schema} -c lock_timeout={milliseconds}",
        "-c idle_in_transaction_session_timeout=10min",  # a forgotten snapshot holds up vacuuming
        *url.normalized_query.get("options", ()),
    ]
    # Without probes, a query to a host that has vanished would wait for hours.
    patience = {
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 5,
        "tcp_user_timeout": milliseconds,
    }
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"application_name": "roadcast", **patience, **url.query}
        | {"options": " ".join(options)},
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        hide_parameters=True,
    )
