"""The maintenance crew's list of faulty sensors."""

import numpy as np
import polars as pl

from learners.arrays import Ints
from monitoring.sensors import SENSOR_STATES
from service.calendar import moment_of
from service.engine.clock import NEVER
from service.engine.fleet import Fleet
from service.engine.tables import blocks_of
from service.engine.window import cut_window
from service.operations import DETAILS
from service.runtime import Service


def fault_table(service: Service, rows: Ints) -> pl.DataFrame:
    """Times are local, with their offset."""
    fleet, (issued, _) = service.fleet, service.board.renew(rows)
    last_good: list[int] = []
    for block in blocks_of(rows):
        with service.follower.lock:
            last_good += _last_good_counts(fleet, block, int(issued["origin"].max())).tolist()

    def local(intervals: list[int]) -> pl.Series:
        zone = fleet.calendar.zone
        text = {at: moment_of(at).astimezone(zone).isoformat() for at in set(intervals) - {NEVER}}
        return pl.Series([text.get(at) for at in intervals], dtype=pl.String)

    segments = [fleet.segments[row] for row in rows]
    return pl.DataFrame(
        {
            "segment_id": [segment.segment_id for segment in segments],
            "fault": [SENSOR_STATES[state] for state in issued["sensor"]],
            "last_good_count_at": local(last_good),
            "last_count_at": local(issued["last_count_at"].tolist()),
            **{name: [getattr(segment, name) for segment in segments] for name in DETAILS},
        }
    )


def _last_good_counts(fleet: Fleet, rows: Ints, origin: int) -> Ints:
    window = cut_window(fleet, rows, origin)
    good = ~np.isnan(window.observations.counts[:, ::-1])
    return np.where(good.any(1), origin - good.argmax(1), NEVER)
