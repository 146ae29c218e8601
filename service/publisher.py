"""Renews the forecasts once a burst of counts is in. The leader archives and publishes them."""

import time
from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Bools, Records
from service.board import Board
from service.engine.issuing import issued_dtype
from service.engine.tables import SegmentTable
from service.store.archive import archive_forecasts, pack_forecasts
from service.store.database import Store
from service.store.follower import Follower

if TYPE_CHECKING:
    from service.kafka.producer import Producer

WITHDRAWN = -1
"""The published origin of a segment whose tombstone has gone out."""
QUIET_SECONDS = 0.25
PATIENCE_SECONDS = 10
"""A feed that never pauses is published this often, unless stream time is racing ahead."""


class Publisher:
    def __init__(
        self, store: Store, follower: Follower, board: Board, producer: "Producer | None"
    ) -> None:
        self._store, self._follower, self._board, self._producer = store, follower, board, producer
        self._published = SegmentTable(issued_dtype())
        self._done: tuple[float, int | None] | None = None
        self._stream_time, self._waiting_since = 0, time.monotonic()

    def tick(self, epoch: int | None) -> None:
        self._board.void_if_silent()
        self._board.renew(self._board.superseded)
        state = (self._board.changed_at, epoch)
        if state != self._done and self._has_settled():
            self.publish(epoch)
            self._done, self._waiting_since = state, time.monotonic()

    def publish(self, epoch: int | None) -> None:
        with self._follower.lock:
            segments = self._follower.fleet.segments
            rows, size = segments.active(), len(segments)
        issued, replies = self._board.renew(rows)
        if epoch is None:
            return
        self._published.grow(size)
        published = self._published.records
        is_live = not self._follower.fleet.clock.is_only_history
        if len(news := np.flatnonzero(_differ(issued, published[rows]) & is_live)):
            packed = pack_forecasts(rows[news], issued[news])
            with self._store.write(epoch) as transaction:
                archive_forecasts(transaction, packed)
            published[rows[news]] = issued[news]
        retired = np.setdiff1d(np.flatnonzero(published["origin"] != WITHDRAWN), rows)
        published["origin"][retired] = WITHDRAWN
        if self._producer:
            ids = segments.ids
            self._producer.forecasts((ids[rows[index]], replies[index]) for index in news)
            self._producer.forecasts((ids[row], None) for row in retired if ids[row])

    def _has_settled(self) -> bool:
        now, follower = time.monotonic(), self._follower
        if follower.fleet.clock.time != self._stream_time:
            self._stream_time, self._waiting_since = follower.fleet.clock.time, now
        if follower.hold is not None or follower.is_behind:
            return False
        is_quiet = now - self._board.changed_at > QUIET_SECONDS
        return is_quiet or now - self._waiting_since > PATIENCE_SECONDS


def _differ(issued: Records, published: Records) -> Bools:
    """A new origin or count is news, and so is a forecast that has moved by over 1%."""
    new, old = (records["tenths"][:, 0].astype(np.float32) for records in (issued, published))
    news: Bools = (np.abs(new - old) > 0.01 * old + 5).any(1)
    for name in ("origin", "last_count_at", "sensor"):
        news |= issued[name] != published[name]
    return news
