"""Every segment's current reply, ready to send. A change voids it, and a reader renews it.

A retrain only supersedes it. It still reflects every count, so it serves until its turn comes.
"""

import time
from collections.abc import Callable

import numpy as np

from learners.arrays import Bools, Ints, Records
from learners.timeline import STEPS
from service.engine.issuing import issue, issued_dtype
from service.engine.tables import BLOCK, SegmentTable
from service.engine.workers import THREADS
from service.replies import encode_predictions
from service.store.follower import Changes, Follower

RENEW_AT_ONCE = THREADS * BLOCK
"""The lock is let go between pieces, so that one reader need not wait for the whole fleet."""


class Board:
    def __init__(self, follower: Follower, clock: Callable[[], float] = time.time) -> None:
        self.issued = SegmentTable(issued_dtype())
        self.changed_at = 0.0
        """When a reply was last voided, on the monotonic clock."""
        self._follower, self._clock = follower, clock
        self._replies = np.empty(0, object)
        self._current: Bools = np.zeros(0, bool)
        self._servable: Bools = np.zeros(0, bool)
        """Current, or superseded."""
        self._silence = 0
        follower.on_change = self._void_changed

    @property
    def superseded(self) -> Ints:
        with self._follower.lock:
            rows = self._follower.fleet.segments.active()
            return rows[self._servable[rows] & ~self._current[rows]]

    def ready(self, segment_id: str) -> bytes | None:
        """The reply, if it can be had without work or locks."""
        row = self._follower.fleet.segments.active_row(segment_id)
        if row is None or row >= len(self._servable) or not self._servable[row]:
            return None
        reply: bytes = self._replies[row]
        return reply

    def replies(self, rows: Ints, steps: int = STEPS) -> list[bytes]:
        if steps == STEPS:
            return self.renew(rows)[1]
        with self._follower.lock:
            return self._issue(rows, steps)[1]

    def renew(self, rows: Ints) -> tuple[Records, list[bytes]]:
        """Bring these segments' forecasts up to date, and return them."""
        due = rows
        while len(due):
            with self._follower.lock:
                piece, due = np.split(due[~self._current[due]], [RENEW_AT_ONCE])
                if len(piece):
                    self.issued.records[piece], self._replies[piece] = self._issue(piece, STEPS)
                    self._current[piece] = self._servable[piece] = True
        return self.issued.records[rows], self._replies[rows].tolist()

    def void_if_silent(self) -> None:
        """While the feed is silent, it is the wall clock that moves the forecasts on."""
        silence = self._follower.fleet.clock.silence(self._clock())
        if silence != self._silence or not self._follower.fleet.clock.time:
            with self._follower.lock:
                self._silence = silence
                self._void(self._outdated())

    def _issue(self, rows: Ints, steps: int) -> tuple[Records, list[bytes]]:
        fleet = self._follower.fleet
        issued = issue(fleet, rows, self._clock(), steps)
        return issued, encode_predictions([fleet.segments.ids[row] for row in rows], issued)

    def _void_changed(self, changes: Changes) -> None:
        fleet = self._follower.fleet
        fleet.history.hold(fleet.context_start(fleet.clock.time))
        if extra := len(fleet.segments) - len(self._current):
            self.issued.grow(len(fleet.segments))
            self._replies = np.append(self._replies, np.empty(extra, object))
            self._current = np.append(self._current, np.zeros(extra, bool))
            self._servable = np.append(self._servable, np.zeros(extra, bool))
        if changes.retrained:
            self._current[:], self.changed_at = False, time.monotonic()
        void = self._outdated() | changes.fleet_wide
        for rows in changes.rows:
            void[rows] = True
        for entry in changes.counts:
            void[entry.rows] = True
            # Every forecast hears the panel's counts from before its own origin.
            heard_by_all = entry.intervals[np.isin(entry.rows, fleet.models.panel)]
            if len(heard_by_all):
                void |= self.issued.records["origin"] > heard_by_all.min()
        predecessors = fleet.segments.predecessors(np.arange(len(void)))
        self._void(void | (void[predecessors] & (predecessors >= 0)))

    def _outdated(self) -> Bools:
        rows = np.flatnonzero(self._servable)
        outdated = np.zeros(len(self._servable), bool)
        origins = self._follower.fleet.clock.origins(rows, self._clock())
        outdated[rows] = self.issued.records["origin"][rows] != origins
        return outdated

    def _void(self, which: Bools) -> None:
        if which.any():
            self._current[which] = self._servable[which] = False
            self.changed_at = time.monotonic()
