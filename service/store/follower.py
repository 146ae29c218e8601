"""Keeps a fleet in step with the store, by reading what has changed in commit order."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row

from learners.arrays import Floats, Ints
from learners.counts import Shared
from service.calendar import Calendar
from service.engine.clock import StreamState
from service.engine.fleet import Fleet, Progress
from service.engine.history import History
from service.engine.models import Source
from service.engine.tables import SegmentTable
from service.fair_lock import FairLock
from service.store.arrays import Arrays, has_arrays, load_arrays
from service.store.counts import LogEntry, compacted_days, read_days, read_log
from service.store.database import Store, read_head
from service.store.journal import read_periods
from service.store.segments import read_links, read_segments
from service.store.sources import earliest_hold


@dataclass
class Changes:
    counts: list[LogEntry] = field(default_factory=list)
    rows: list[Ints] = field(default_factory=list)
    """Segments whose description changed, or whose weights did other than by a retrain."""
    fleet_wide: bool = False
    retrained: bool = False


class Follower:
    """Whoever reads `fleet` from another thread holds `lock`."""

    def __init__(self, store: Store, calendar: Calendar, *, trains: bool = False) -> None:
        """The process that `trains` reads weights and scores once: it is their only writer."""
        self.lock = FairLock()
        self.fleet = Fleet(calendar)
        self.on_change: Callable[[Changes], None] = lambda changes: None
        self.revision = 0
        self.log_revision = 0
        """The counts are complete up to here, which after a long absence trails `revision`."""
        self.hold: int | None = None
        """The earliest interval that a source still catching up may yet deliver."""
        self._store, self._trains = store, trains
        self._untold: Changes | None = None
        self._foreign_weights = False
        self._syncing = threading.Lock()

    @property
    def is_behind(self) -> bool:
        return self.log_revision < self.revision

    def catch_up(self) -> None:
        self.sync()
        while self.is_behind:
            self.sync()

    def sync(self) -> Changes:
        """If the store fails midway, the fleet stays fit to serve and the next call finishes."""
        with self._syncing, self._store.read() as connection:
            head = read_head(connection)
            self._store.expect_no_rewind(head.revision, self.revision)
            self._store.seen = max(self._store.seen, head.revision)
            hold = earliest_hold(connection)
            if head.revision == self.revision and not self.is_behind and self._untold is None:
                self.hold = hold
                return Changes()
            changes = self._untold = self._untold or Changes()
            if not self.revision or self.log_revision < head.trimmed_through:
                self._start_afresh(connection, head, changes)
            with self.lock:
                self.hold = hold
                try:
                    self._follow(connection, head, changes)
                finally:
                    self.on_change(changes)
            self._untold = None
            return changes

    def _start_afresh(self, connection: Connection, head: Row[Any], changes: Changes) -> None:
        """The new fleet is built aside, while the old one serves."""
        fleet = Fleet(self.fleet.calendar, History(self._load_day))
        self._follow_register(fleet, connection, head, 0, changes)
        self._follow_trainer(fleet, connection, head, 0, changes)
        fleet.history.days_with_counts = compacted_days(connection)
        fleet.clock.state = StreamState(**(head.stream or {}))
        _restore(fleet.clock.arrivals, load_arrays(connection, "arrivals"))
        if not self._trains:
            fleet.history.hold(fleet.context_start(fleet.clock.time))
        with self.lock:
            fleet.network = self.fleet.network
            self.fleet, self.revision = fleet, head.revision
            self.log_revision, changes.fleet_wide = head.compacted_through, True
            self.on_change(changes)

    def _follow(self, connection: Connection, head: Row[Any], changes: Changes) -> None:
        self._follow_register(self.fleet, connection, head, self.revision, changes)
        if not self._trains:
            self._follow_trainer(self.fleet, connection, head, self.revision, changes)
        entries, through = read_log(connection, self.log_revision, head.revision)
        for entry in entries:
            self.fleet.add_counts(entry.rows, entry.intervals, entry.counts, entry.heard_at)
        changes.counts += entries
        self.revision, self.log_revision = head.revision, through

    def _follow_register(
        self, fleet: Fleet, connection: Connection, head: Row[Any], after: int, changes: Changes
    ) -> None:
        if segments := read_segments(connection, after):
            fleet.put_segments(segments)
            changes.rows.append(np.array([segment.row for segment in segments]))
        if head.graph_revision > after:
            fleet.segments.set_links(read_links(connection))
            changes.fleet_wide = True
        if changed := read_periods(connection, after):
            periods = {**fleet.periods, **changed}
            fleet.periods = {number: period for number, period in periods.items() if period}
            fleet.derived.clear()
            changes.fleet_wide = True

    def _follow_trainer(
        self, fleet: Fleet, connection: Connection, head: Row[Any], after: int, changes: Changes
    ) -> None:
        fleet.progress = Progress(**(head.progress or {}))
        if not after:
            self._foreign_weights = has_arrays(connection, "shared")
        for _, saved in load_arrays(connection, "shared", after, Shared.from_arrays):
            fleet.models.panel, fleet.models.shared = saved["panel"], Shared.from_arrays(saved)
            fleet.derived.clear()
            self._foreign_weights, changes.retrained = False, True
        models = fleet.models.table.records
        versions = models["version"].copy()
        try:
            for name, table in fleet.trained_tables.items():
                _restore(table, load_arrays(connection, name, after))
        finally:
            changed = np.flatnonzero(models["version"] != versions)
            routine = changes.retrained & (models["source"][changed] == Source.ADAPTED)
            changes.rows.append(changed[~routine])
            if self._foreign_weights:
                # Offsets from weights that this version cannot use mean nothing beside its own.
                models["own"][changed], models["source"][changed] = 0, Source.SHARED

    def _load_day(self, day: int) -> Floats:
        with self._store.read() as connection:
            return read_days(connection, range(day, day + 1))


def _restore(table: SegmentTable, blocks: Iterable[tuple[int, Arrays]]) -> None:
    """A field whose shape has changed since it was saved starts again from zero."""
    wanted = table.records.dtype
    for block, saved in blocks:
        records = saved["records"]
        names = set(records.dtype.names or ()) & set(wanted.names or ())
        table.restore(
            block, records[[n for n in names if records.dtype[n].shape == wanted[n].shape]]
        )
