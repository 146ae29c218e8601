"""Opening the store, and its two kinds of transaction."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, Row, create_engine, event, exc, select, text
from sqlalchemy.schema import CreateSchema

from service.store.schema import head

STORE_ERRORS = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""The store is down, slow or full. The transaction did nothing that needs undoing."""
STALL_SECONDS = 20
"""PostgreSQL drops a replica that stalls this long while holding a lock."""


class Deposed(Exception):
    """Another process has become the leader, so this one may no longer write as such."""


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
        isolation = "SERIALIZABLE" if self.is_sqlite else "REPEATABLE READ"
        self._snapshots = self.engine.execution_options(isolation_level=isolation)
        # Writers in one process queue here, rather than polling the database's lock.
        self._writing = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        with (self.engine if self.is_sqlite else self._snapshots).connect() as connection:
            yield connection

    @contextmanager
    def write(self, epoch: int | None = None) -> Iterator[Transaction]:
        """Durable on exit. A leader passes its epoch, and is refused once it has been replaced."""
        if not self._writing.acquire(timeout=STALL_SECONDS):
            raise exc.TimeoutError("the store is too slow to take more writes")
        try:
            with self.engine.begin() as connection:
                revision, current_epoch = connection.execute(_NEXT_REVISION).one()
                if epoch not in (None, current_epoch):
                    raise Deposed(f"epoch {epoch} has been followed by {current_epoch}")
                yield Transaction(connection, revision)
        finally:
            self._writing.release()

    def migrate(self) -> None:
        """Create the tables or bring them up to date. A newer version's store is left alone."""
        config = Config()
        config.set_main_option("script_location", "service.store:migrations")
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.engine.begin() as connection:
            if not self.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('roadcast ddl'))"))
                if not connection.dialect.has_schema(connection, self.schema):
                    connection.execute(CreateSchema(self.schema))
            found = MigrationContext.configure(connection).get_current_revision()
            if found is not None and found not in known:
                raise ValueError(
                    f"the store has format {found}, from a newer Roadcast than this one: "
                    "upgrade, or restore a backup made by this version"
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def close(self) -> None:
        self.engine.dispose()


_NEXT_REVISION = (
    head.update().values(revision=head.c.revision + 1).returning(head.c.revision, head.c.epoch)
)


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
    milliseconds = STALL_SECONDS * 1000
    options = (
        f"-c search_path={schema} -c idle_in_transaction_session_timeout={milliseconds} "
        f"-c lock_timeout={2 * milliseconds}"
    )
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"options": options, "connect_timeout": 5, "tcp_user_timeout": milliseconds},
        pool_pre_ping=True,
        hide_parameters=True,
    )
