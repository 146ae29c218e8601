"""Counts and issued forecasts out of the store, as a stream of tables.

Each table comes from a short read of its own, so a running service is not held up. Rows are in
time order within each block of segments.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from learners.arrays import Floats, Ints, Records
from learners.timeline import SLOTS_PER_DAY, STEPS
from monitoring.sensors import SENSOR_STATES
from service.backtest.outcomes import timestamps
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.models import Source
from service.engine.tables import BLOCK, groups_of
from service.files import counts_frame
from service.recall import FLAG_NAMES, recall_counts
from service.roads import attach_network
from service.settings import Settings
from service.store.archive import archived_origins, read_forecasts
from service.store.counts import read_counts
from service.store.database import Store
from service.store.follower import Follower
from service.store.opening import store_as_found, store_calendar

ROWS_AT_ONCE = 1_000_000
_YEAR = 366 * SLOTS_PER_DAY
_SOURCES = [source.name.lower() for source in Source]


@contextmanager
def exporting(settings: Settings) -> Iterator["Export"]:
    with store_as_found(settings) as store:
        if store.is_sqlite and not Path(settings.store_name).exists():
            raise ValueError(f"there is no store at {settings.store_name}: set ROADCAST_DATA_DIR")
        store.migrate()
        follower = Follower(store, store_calendar(store, settings))
        follower.catch_up()
        attach_network(follower.fleet, settings)
        yield Export(store, follower.fleet)


class Export:
    """Naming no segments means all of them, retired ones included."""

    def __init__(self, store: Store, fleet: Fleet) -> None:
        self.zone = fleet.calendar.zone
        self._store, self._fleet = store, fleet
        self._ids = pl.Series("segment_id", fleet.segments.ids, pl.String)

    def counts(self, period: range, segment_ids: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        fleet, is_empty = self._fleet, True
        days = np.array(sorted(fleet.history.days_with_counts), np.int64)
        stored = (days[:, None] * SLOTS_PER_DAY + np.arange(SLOTS_PER_DAY)).ravel()
        for rows in self._blocks(segment_ids):
            ids = self._ids.gather(rows).to_list()
            for span in _spans(stored, period, min(ROWS_AT_ONCE // len(rows), _YEAR)):
                with self._store.read() as connection:
                    counts, flags = recall_counts(connection, fleet, rows, span.start, span.stop)
                if len(batch := CountBatch.from_grid(ids, span.start, counts)):
                    flag, is_empty = flags[batch.segments, batch.intervals - span.start], False
                    yield counts_frame(batch).with_columns(flag=_named(FLAG_NAMES, flag))
        if is_empty:
            raise ValueError("the store has no counts for that period and those segments")

    def forecasts(self, period: range, segment_ids: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """A row for each step of each forecast whose origin is in the period."""
        is_empty = True
        with self._store.read() as connection:
            origins = np.array(archived_origins(connection), np.int64)
        for rows in self._blocks(segment_ids):
            for span in _spans(origins, period, SLOTS_PER_DAY):
                with self._store.read() as connection:
                    found = list(read_forecasts(connection, span.start, span.stop, rows))
                    actual = read_counts(connection, rows, span.start, span.stop + STEPS)
                if found:
                    whose, issued = map(np.concatenate, zip(*found, strict=True))
                    columns = issued["origin"][:, None] - span.start + np.arange(1, STEPS + 1)
                    came_true = actual[np.searchsorted(rows, whose)[:, None], columns]
                    yield self._steps(whose, issued, came_true)
                    is_empty = False
        if is_empty:
            raise ValueError("no forecast is archived for that period and those segments")

    def _blocks(self, segment_ids: Sequence[str]) -> list[Ints]:
        known = self._fleet.segments.rows
        if unknown := [name for name in segment_ids if name not in known]:
            raise ValueError(f"the store has no segment {unknown[0]!r}")
        rows = np.unique(np.array([known[name] for name in segment_ids or known], np.int64))
        return [rows[at] for _, at in groups_of(rows // BLOCK)]

    def _steps(self, rows: Ints, issued: Records, actual: Floats) -> pl.DataFrame:
        each, step = np.divmod(np.arange(actual.size), actual.shape[1])
        origin = issued["origin"][each].astype(np.int64)
        values = (issued["tenths"] / 10).astype(np.float32)
        issued_at = pl.Series(issued["issued_at"][each] * 1_000_000)
        return pl.DataFrame(
            {
                "segment_id": self._ids.gather(rows[each]),
                "origin": timestamps(origin),
                "step": (step + 1).astype(np.int16),
                "timestamp": timestamps(origin + step + 1),
                **{
                    name: values[:, part].ravel()
                    for part, name in enumerate(("count", "lower", "upper"))
                },
                "actual": pl.Series(actual.ravel(), nan_to_null=True),
                "issued_at": issued_at.cast(pl.Datetime("us", "UTC")),
                "sensor": _named(SENSOR_STATES, issued["sensor"][each]),
                "model_source": _named(_SOURCES, issued["source"][each]),
                "model_version": issued["version"][each],
            }
        )


def _spans(stored: Ints, period: range, longest: int) -> Iterator[range]:
    """Ranges that cover the stored intervals within the period, and leap over the gaps."""
    left = stored[(period.start <= stored) & (stored < period.stop)]
    while len(left):
        taken = np.searchsorted(left, left[0] + longest)
        yield range(left[0], left[taken - 1] + 1)
        left = left[taken:]


def _named(names: Sequence[str], codes: Ints) -> pl.Series:
    return pl.Series(names).gather(codes.astype(np.uint32))
