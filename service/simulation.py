"""Lays a simulator's local days on the real calendar, clock changes and holidays included."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import polars as pl

from learners.arrays import Floats
from service.calendar import Calendar
from service.counts import INTERVAL_SECONDS, CountBatch

if TYPE_CHECKING:
    from sim.vehicles.days import NetworkTraffic


class Simulator(Protocol):
    @property
    def segment_ids(self) -> Sequence[str]: ...

    def day(self, day: int, holiday: bool = False) -> Floats: ...


def simulated_day(simulator: Simulator, calendar: Calendar, day: int) -> Floats:
    """[segment, interval], with 92 or 100 intervals when the clocks change."""
    return simulator.day(day, calendar.is_holiday(day))[:, calendar.timeline(day, day).slot]


def simulated_batch(simulator: Simulator, calendar: Calendar, day: int) -> CountBatch:
    counts = simulated_day(simulator, calendar, day)
    return CountBatch.from_grid(simulator.segment_ids, calendar.start_of(day), counts)


def incidents_frame(traffic: "NetworkTraffic", calendar: Calendar, day: int) -> pl.DataFrame:
    """Each falls in the intervals that `simulated_day` gives the counts of its quarter-hour."""
    incidents = traffic.incidents(day)
    slots, seconds_in = np.divmod(incidents.second, INTERVAL_SECONDS)
    which, column = np.nonzero(slots[:, None] == calendar.timeline(day, day).slot)
    seconds = (calendar.start_of(day) + column) * INTERVAL_SECONDS + seconds_in[which]
    return pl.DataFrame(
        {
            "segment_id": pl.Series(traffic.segment_ids).gather(incidents.segment[which]),
            "timestamp": pl.Series(seconds * 1_000_000).cast(pl.Datetime("us", "UTC")),
        }
    ).sort("timestamp")
