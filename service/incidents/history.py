"""The stored incidents, followed in memory, and the stretch of time that they speak for."""

import numpy as np
from sqlalchemy import Connection

from learners.arrays import Floats, Ints
from learners.hawkes.sequences import Sequences
from service.counts import INTERVAL_SECONDS
from service.engine.clock import NEVER, StreamClock
from service.engine.segments import Segments
from service.incidents.batch import DAY, SECOND
from service.store.database import read_head
from service.store.incidents import read_incidents
from service.store.segments import read_segments

LIVE_DAYS = 7
"""A silent stream that stopped this recently is live. An older one is a replay."""
SHORTEST_WATCH_DAYS = 1.0
"""Or a first incident, a second old, would stand for a rate of one a second."""
STRAY_GAP_DAYS, STRAY_GAP_RATIO = 30, 50
"""The silence after a stray is longer than this, and than so many of the fleet's usual gaps."""
FEWEST_TO_TELL_STRAYS = 10


def stream_time(counts: StreamClock, newest_incident: int, now: float) -> int:
    """The newest of the counts' time and the incidents', in microseconds.

    Incidents are too rare to keep time by, so without counts a live stream goes by the clock.
    """
    counted = 0 if counts.time == NEVER else min((counts.time + 1) * INTERVAL_SECONDS, int(now))
    newest, minute = max(counted * SECOND, newest_incident), int(now // 60) * 60 * SECOND
    silent = counts.time == NEVER or counts.silence(now)
    return minute if silent and 0 < minute - newest < LIVE_DAYS * DAY else newest


class IncidentHistory:
    """It follows the segments too, so that both are always of one revision."""

    def __init__(self, retention_days: int) -> None:
        self.segments = Segments()
        self.newest = 0
        """Microseconds."""
        self.changed_at = 0
        """The revision at which incidents or segments were last seen to change."""
        self._retention_days, self._revision = retention_days, 0
        self._rows: Ints = np.zeros(0, np.int64)
        self._microseconds: Ints = np.zeros(0, np.int64)

    def follow(self, connection: Connection) -> None:
        if (revision := read_head(connection).revision) == self._revision:
            return
        segments = read_segments(connection, self._revision)
        rows, microseconds = read_incidents(connection, self._revision)
        self._revision = revision
        if not segments and not len(rows):
            return
        self.segments.put(segments)
        rows = np.concatenate([self._rows, rows])
        microseconds = np.concatenate([self._microseconds, microseconds])
        kept = ~np.isin(rows, [segment.row for segment in segments if segment.segment_id is None])
        self.newest = int(microseconds[kept].max(initial=0))
        kept &= microseconds > self.newest - self._retention_days * DAY
        self._rows, self._microseconds, self.changed_at = rows[kept], microseconds[kept], revision

    def sequences(self, until: int) -> Sequences:
        """In days, for each active segment, with the incidents of any that it has replaced."""
        active = self.segments.active()
        owners = places_in(active, self._heirs())[self._rows]
        kept = (owners >= 0) & (self._microseconds > until - self._retention_days * DAY)
        times, end = self._microseconds[kept] / DAY, until / DAY
        start = min(_watch_start(times, end), end - SHORTEST_WATCH_DAYS)
        return Sequences.from_events(owners[kept], times, len(active), start, end)

    def _heirs(self) -> Ints:
        """For each row, the last in its line of replacements."""
        heirs = np.arange(len(self.segments))
        replaced = self.segments.predecessors(heirs)
        heirs[replaced[replaced >= 0]] = np.flatnonzero(replaced >= 0)
        for _ in range(len(heirs).bit_length()):
            heirs = heirs[heirs]
        return heirs


def places_in(rows: Ints, wanted: Ints) -> Ints:
    """Where each wanted row is among the sorted `rows`, or −1."""
    return np.where(np.isin(wanted, rows), np.searchsorted(rows, wanted), -1)


def _watch_start(times: Floats, end: float) -> float:
    """Just before the first incident that is no stray.

    One mistyped year would otherwise add years of silence, and thin out every rate. Strays are the
    first few, if the fleet was then silent for far longer than chance allows.
    """
    if not len(times):
        return end
    early = np.sort(times)[: 2 + len(times) // 100]
    usual_gap = (end - early[-1]) / len(times)
    breaks = np.flatnonzero(np.diff(early) > max(STRAY_GAP_DAYS, STRAY_GAP_RATIO * usual_gap))
    strays = breaks[-1] + 1 if len(breaks) and len(times) >= FEWEST_TO_TELL_STRAYS else 0
    return float(early[strays] - SECOND / DAY)
