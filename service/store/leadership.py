"""Which process trains. PostgreSQL's advisory lock decides, or on SQLite a lock file."""

from contextlib import suppress

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select, text

from service.store.database import STALL_SECONDS, STORE_ERRORS, Store
from service.store.schema import head
from service.store.sources import renew_holds


class Leadership:
    def __init__(self, store: Store) -> None:
        self.epoch: int | None = None
        """Set while this process leads. Its writes as leader carry it."""
        self._store = store
        self._session: Connection | None = None
        path = f"{store.engine.url.database}.lock"
        self._file = FileLock(path, thread_local=False) if store.is_sqlite else None

    def contend(self) -> int | None:
        """Take or confirm the lead. Call it every few seconds, or PostgreSQL takes it back."""
        try:
            if self._holds_lock() and self.epoch is None:
                with self._store.write() as transaction:
                    transaction.set_head(epoch=transaction.revision)
                    renew_holds(transaction)
                self.epoch = transaction.revision
            elif self._session is not None and self._is_overtaken(self._session):
                self.resign()
        except STORE_ERRORS:
            if self._file is None:
                self.resign()
            raise
        return self.epoch

    def resign(self) -> None:
        self.epoch = None
        if self._file is not None:
            self._file.release(force=True)
        if self._session is not None:
            with suppress(*STORE_ERRORS):
                self._session.invalidate()  # ending the session is what frees the lock
            self._session.close()
            self._session = None

    def _is_overtaken(self, session: Connection) -> bool:
        """A replica that stalled between winning the lock and writing its epoch writes it late."""
        return self.epoch not in (None, session.scalar(select(head.c.epoch)))

    def _holds_lock(self) -> bool:
        if self._file is not None:
            with suppress(Timeout):
                if not self._file.is_locked:
                    self._file.acquire(blocking=False)
            return self._file.is_locked
        if self._session is None:
            self._session = self._store.engine.connect()
            self._session.execution_options(isolation_level="AUTOCOMMIT")
            self._session.execute(text(f"SET idle_session_timeout = '{STALL_SECONDS}s'"))
        if self.epoch is not None:
            return True
        key = func.hashtext(f"roadcast leader {self._store.schema}")
        return bool(self._session.scalar(select(func.pg_try_advisory_lock(key))))
