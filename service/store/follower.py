"""Keeps a fleet in step with the store, by reading what has changed in commit order."""

import threading
from collections.abc import Callable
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
from service.store.arrays import load_arrays
from service.store.counts import LogEntry, compacted_days, read_days, read_log
from service.store.database import Store, read_head
from service.store.journal import read_periods
from service.store.segments import read_links, read_segments
from service.store.sources import earliest_hold


@dataclass
class Changes:
    counts: list[LogEntry] = field(default_factory=list)
    rows: list[Ints] = field(default_factory=list)
    """Segments whose description or weights changed."""
    fleet_wide: bool = False


class Follower:
    """Whoever reads `fleet` from another thread holds `lock`."""

    def __init__(self, store: Store, calendar: Calendar, *, trains: bool = False) -> None:
        """The process that `trains` reads weights and scores once: it is their only writer."""
        self.lock = threading.RLock()
        self.fleet = Fleet(calendar)
        self.on_change: Callable[[Changes], None] = lambda changes: None
        self.revision = 0
        self.log_revision = 0
        """The counts are complete up to here, which after a long absence trails `revision`."""
        self.hold: int | None = None
        """The earliest interval that a source still catching up may yet deliver."""
        self._store, self._trains = store, trains
        self._graph_revision = 0
        self._syncing = threading.Lock()

    @property
    def is_behind(self) -> bool:
        return self.log_revision < self.revision

    def catch_up(self) -> None:
        self.sync()
        while self.is_behind:
            self.sync()

    def sync(self) -> Changes:
        changes = Changes()
        with self._syncing, self._store.read() as connection:
            head = read_head(connection)
            self.hold = earliest_hold(connection)
            if head.revision == self.revision and not self.is_behind:
                return changes
            with self.lock:
                try:
                    self._apply(connection, head, changes)
                finally:
                    self.on_change(changes)
        return changes

    def _apply(self, connection: Connection, head: Row[Any], changes: Changes) -> None:
        afresh = not self.revision or self.log_revision < head.trimmed_through
        if afresh:
            self.revision = self._graph_revision = 0
            self.fleet = Fleet(self.fleet.calendar, History(self._load_day))
            changes.fleet_wide = True
        self._follow_register(connection, head, changes)
        if afresh:
            self._resume_counts(connection, head)
        if afresh or not self._trains:
            self._follow_trainer(connection, head, changes)
        entries, through = read_log(connection, self.log_revision, head.revision)
        for entry in entries:
            self.fleet.add_counts(entry.rows, entry.intervals, entry.counts, entry.written_at)
        changes.counts = entries
        self.revision, self.log_revision = head.revision, through

    def _follow_register(self, connection: Connection, head: Row[Any], changes: Changes) -> None:
        fleet = self.fleet
        if segments := read_segments(connection, self.revision):
            fleet.put_segments(segments)
            changes.rows.append(np.array([segment.row for segment in segments]))
        if head.graph_revision != self._graph_revision:
            fleet.segments.set_links(read_links(connection))
            self._graph_revision, changes.fleet_wide = head.graph_revision, True
        if changed := read_periods(connection, self.revision):
            periods = {**fleet.periods, **changed}
            fleet.periods = {number: period for number, period in periods.items() if period}
            fleet.derived.clear()
            changes.fleet_wide = True

    def _resume_counts(self, connection: Connection, head: Row[Any]) -> None:
        self.fleet.history.days_with_counts = compacted_days(connection)
        self.fleet.clock.state = StreamState(**(head.stream or {}))
        for block, saved in load_arrays(connection, "arrivals"):
            self.fleet.clock.arrivals.restore(block, saved["records"])
        self.log_revision = head.compacted_through

    def _follow_trainer(self, connection: Connection, head: Row[Any], changes: Changes) -> None:
        fleet = self.fleet
        fleet.progress = Progress(**(head.progress or {}))
        for _, saved in load_arrays(connection, "shared", self.revision):
            weights = dict(saved)
            fleet.models.panel = weights.pop("panel")
            fleet.models.shared = Shared.from_arrays(weights)
            fleet.derived.clear()
            changes.fleet_wide = True
        versions = fleet.models.table.records["version"]
        before = None
        for name, table in fleet.trained_tables.items():
            for block, saved in load_arrays(connection, name, self.revision):
                before = versions.copy() if before is None else before
                table.restore(block, saved["records"])
        if before is not None:
            changes.rows.append(np.flatnonzero(versions != before))

    def _load_day(self, day: int) -> Floats:
        with self._store.read() as connection:
            return read_days(connection, range(day, day + 1))
