"""The last checks on decoded counts, and writing those that pass. HTTP and Kafka both end here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Ints
from monitoring.metrics import Metrics
from service.calendar import interval_at, moment_of
from service.counts import CountBatch
from service.engine.clock import NEVER
from service.messages import Cause, Decoded, Reject
from service.parts import Parts
from service.settings import Settings
from service.store.counts import append_counts
from service.store.database import Transaction
from service.store.follower import Follower
from service.store.parts import merge_parts
from service.store.segments import Register
from service.store.strays import record_strays, without_doubted

MAX_INTERVALS_AHEAD = 4


@dataclass(frozen=True)
class Delivery:
    """Some messages, checked and ready to be written."""

    write: Callable[[Transaction], None]
    rejects: list[Reject]
    sources: Ints
    """For each item accepted, the index of the message that it came in."""
    intervals: Ints | None = None
    """For each item accepted, its interval, if training should wait for these messages."""
    label_suffix: str = ""
    """Sets deliveries of anything but counts apart in the metrics."""

    @property
    def is_worth_writing(self) -> bool:
        """A message that is off the grid is refused, but may put stored counts in doubt."""
        return len(self.sources) > 0 or any(each.cause == Cause.OFF_GRID for each in self.rejects)

    def tally(self, metrics: Metrics, transport: str) -> None:
        source = transport + self.label_suffix
        metrics.counts_accepted.labels(source).inc(len(self.sources))
        for reject in self.rejects:
            metrics.counts_rejected.labels(source, reject.cause).inc()


class Intake:
    def __init__(
        self,
        settings: Settings,
        follower: Follower,
        register: Register,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._follower, self._register = settings, follower, register
        self._clock = clock

    def admit(self, decoded: Decoded) -> Delivery:
        rejects = list(decoded.rejects)
        whole = self._check(decoded.batch, decoded.sources, rejects)
        partial = self._check(decoded.parts, decoded.part_sources, rejects)
        batch, parts = decoded.batch[whole], decoded.parts[partial]
        strays = decoded.strays
        if len(strays):  # They have been refused already, so they need no second reason.
            strays = strays[self._check(strays, strays.segments, rejects=[])]
        return Delivery(
            lambda transaction: self._write(transaction, batch, parts, strays),
            sorted(rejects),
            np.concatenate([decoded.sources[whole], decoded.part_sources[partial]]),
            np.concatenate([batch.intervals, parts.intervals]),
        )

    def _write(
        self, transaction: Transaction, batch: CountBatch, parts: Parts, strays: Parts
    ) -> None:
        connection = transaction.connection
        batches = [record_strays(connection, strays)] if len(strays) else []
        if self._settings.period_seconds is None:
            batch, parts = without_doubted(connection, batch), without_doubted(connection, parts)
        batches.append(batch)
        if len(parts):
            batches.append(merge_parts(connection, parts))
        write_counts(transaction, self._register, batches, self._clock())

    def _check(self, counts: CountBatch | Parts, sources: Ints, rejects: list[Reject]) -> Bools:
        fleet, settings, intervals = self._follower.fleet, self._settings, counts.intervals
        # Age is judged from the trainer's place, since a fast replay leaves stream time far ahead.
        cursor = fleet.progress.cursor
        oldest = fleet.context_start(cursor, settings.window_days) if cursor != NEVER else NEVER
        faults = {
            "future": (
                intervals > interval_at(self._clock()) + MAX_INTERVALS_AHEAD,
                "timestamp {at} is over an hour ahead of the clock",
            ),
            "too_old": (
                intervals < oldest,
                f"timestamp {{at}} is too old to use, being before {moment_of(oldest):%F}: "
                "load history with `roadcast import`",
            ),
            "too_many_segments": (
                self.past_the_limit(counts.segment_ids)[counts.segments],
                f"segment_id is new, and there are already {settings.max_segments:,} segments "
                "(ROADCAST_MAX_SEGMENTS)",
            ),
        }
        passed = np.ones(len(counts), bool)
        for cause, (faulty, reason) in faults.items():
            for index in np.flatnonzero(faulty & passed):
                at = f"{moment_of(int(intervals[index])):%FT%TZ}"
                rejects.append(Reject(int(sources[index]), cause, reason.format(at=at)))
            passed &= ~faulty
        return passed

    def past_the_limit(self, segment_ids: Sequence[str]) -> Bools:
        known = self._follower.fleet.segments.rows
        room = self._settings.max_segments - len(known)
        if len(segment_ids) <= room:
            return np.zeros(len(segment_ids), bool)
        new = np.array([segment_id not in known for segment_id in segment_ids], bool)
        return np.asarray(new & (np.cumsum(new) > room))


def write_counts(
    transaction: Transaction, register: Register, batches: Sequence[CountBatch], now: float
) -> None:
    """Append the batches to the log, registering the segments that they bring."""
    rows = [register.rows_of(transaction, batch) for batch in batches]
    intervals = np.concatenate([batch.intervals for batch in batches])
    counts = np.concatenate([batch.counts for batch in batches])
    append_counts(transaction, np.concatenate(rows), intervals, counts, now)
