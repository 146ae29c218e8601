"""Loading history into the store, beside a running service or without one.

Only intervals that have never had a count are filled. So nothing that came live is overwritten,
and running an import again either resumes it or changes nothing.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from learners.timeline import SLOTS_PER_DAY
from service.calendar import interval_at
from service.counts import CountBatch
from service.engine.clock import NEVER
from service.engine.events import Event, Kind
from service.engine.fleet import Progress
from service.files import Reading
from service.intake import MAX_INTERVALS_AHEAD
from service.settings import Settings
from service.store import journal
from service.store.counts import append_counts, are_vacant
from service.store.database import STORE_ERRORS, Deposed, Store, cause_of, read_head
from service.store.leadership import Leadership
from service.store.opening import store_calendar
from service.store.segments import Register, read_segments
from service.store.sources import forget_source, set_reached
from service.trainer.retention import enforce_retention
from service.trainer.trainer import Trainer

ACTOR = "import"
COUNTS_AT_ONCE = 500_000
HEARTBEAT_SECONDS = 2


@dataclass
class Imported:
    """What became of the counts."""

    added: int = 0
    present: int = 0
    future: int = 0
    expired: int = 0
    """Left out, as the store would delete them at once."""
    kept_from: int = 0
    """The oldest interval that retention will keep, once the new counts are trained on."""


@contextmanager
def leading(store: Store) -> Iterator[int | None]:
    """Yields the epoch to train with, or None if a running service has the lead."""
    leadership, done = Leadership(store), threading.Event()

    def keep_the_lead() -> None:
        with suppress(*STORE_ERRORS):  # the import's own next write reports it
            while not done.wait(HEARTBEAT_SECONDS):
                leadership.contend()

    heartbeat = threading.Thread(target=keep_the_lead, name="heartbeat", daemon=True)
    try:
        if (epoch := leadership.contend()) is not None:
            heartbeat.start()
        yield epoch
    except (*STORE_ERRORS, Deposed) as error:
        raise OSError(f"the import stopped, and may be run again: {cause_of(error)}") from None
    finally:
        done.set()
        if heartbeat.is_alive():
            heartbeat.join()
        leadership.resign()


class Import:
    """Given an epoch it trains as it goes. Otherwise the service's leader does."""

    def __init__(
        self, settings: Settings, store: Store, reading: Reading, epoch: int | None
    ) -> None:
        self._settings, self._store, self._reading, self._epoch = settings, store, reading, epoch
        with store.read() as connection:
            recorded = read_head(connection).timezone
            known = {segment.segment_id for segment in read_segments(connection, 0)} - {None}
        if len(known.union(reading.segment_ids)) > settings.max_segments:
            raise ValueError(
                f"that would make over {settings.max_segments:,} segments (ROADCAST_MAX_SEGMENTS)"
            )
        if epoch is None and settings.timezone not in (None, recorded or "UTC"):
            raise ValueError(
                f"the running service keeps its days in {recorded or 'UTC'}, "
                f"not {settings.timezone}: see `roadcast set-timezone --help`"
            )
        self._calendar = store_calendar(store, settings)
        self._trainer = None if epoch is None else Trainer(settings, store, self._calendar, epoch)
        self._register = Register()
        self._source = f"import from {reading.first}"
        self._cursor = self._trainer_cursor()
        self._latest = interval_at(time.time()) + MAX_INTERVALS_AHEAD
        self._newest_added, self._missed_training = NEVER, False
        self._imported = Imported()

    def run(self, reach: Callable[[int], None]) -> Imported:
        """`reach` is told each interval that the import comes to."""
        try:
            for batch in self._reading.batches():
                for piece in batch.split(COUNTS_AT_ONCE):
                    started = time.monotonic()
                    self._write(piece)
                    if self._trainer is None:
                        time.sleep(time.monotonic() - started)  # live counts get their turn
                    self._train(reach)
                    reach(int(piece.intervals[-1]))
        finally:
            self._finish_writing()
        self._train(reach)
        cursor = self._trainer_cursor()
        cursor = cursor if self._trainer else max(cursor, self._newest_added)
        self._imported.kept_from = self._kept_from(cursor)
        return self._imported

    def _write(self, batch: CountBatch) -> None:
        future = batch.intervals > self._latest
        expired = batch.intervals < self._kept_from(self._cursor)
        self._imported.future += int(future.sum())
        self._imported.expired += int(expired.sum())
        if not len(batch := batch[~future & ~expired]):
            return
        with self._store.write(self._epoch) as transaction:
            rows = self._register.rows_of(transaction, batch)
            vacant = are_vacant(transaction.connection, rows, batch.intervals)
            new = batch[vacant]
            append_counts(
                transaction, rows[vacant], new.intervals, new.counts, time.time(), imported=True
            )
            # A hold also stops a service publishing, so history behind its trainer takes none.
            if self._reading.last >= self._cursor:
                midnight = self._calendar.start_of(self._calendar.day_of(int(batch.intervals[-1])))
                set_reached(transaction, {self._source: midnight}, held=[self._source])
            if self._trainer:
                enforce_retention(transaction, self._settings, self._trainer.fleet)
        self._imported.added += len(new)
        self._imported.present += len(batch) - len(new)
        if len(new):
            self._newest_added = int(new.intervals[-1])
            self._missed_training |= int(new.intervals[0]) < self._trainer_cursor()

    def _finish_writing(self) -> None:
        with self._store.write() as transaction:
            forget_source(transaction, self._source)
            if added := self._imported.added:
                done = Event(Kind.OPERATOR, f"imported {added:,} counts", actor=ACTOR)
                journal.record(transaction, [done])
            if self._missed_training:
                journal.request(transaction, ACTOR)

    def _train(self, reach: Callable[[int], None]) -> None:
        while self._trainer and self._trainer.step():
            reach(self._trainer.fleet.progress.cursor)

    def _trainer_cursor(self) -> int:
        with self._store.read() as connection:
            return Progress(**(read_head(connection).progress or {})).cursor

    def _kept_from(self, cursor: int) -> int:
        return (cursor // SLOTS_PER_DAY - self._settings.count_retention_days) * SLOTS_PER_DAY
