"""Simulated counts in the shapes that tests need."""

import numpy as np

from service.backtest.outcomes import Outcomes, Scope, backtest
from service.calendar import Calendar, moment_of
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.policy import Policy
from service.simulation import simulated_day
from sim.counts import City, Traffic

MONDAY = 20_094
"""2025-01-06, as a day number."""
START = MONDAY * 96


def calm_city(segments, days, seed=0, calendar=None, first_day=MONDAY):
    """Ids, and a segments-by-intervals array of counts with no odd days or quiet lanes."""
    traffic = Traffic(segments, seed, City(unusual_rate=0, incident_rate=0, quiet_share=0))
    span = range(first_day, first_day + days)
    grids = [simulated_day(traffic, calendar or Calendar(), day) for day in span]
    return list(traffic.segment_ids), np.concatenate(grids, axis=1)


def stamp(interval):
    return moment_of(int(interval)).strftime("%Y-%m-%dT%H:%M:%SZ")


def messages(ids, grid, first=START):
    batch = CountBatch.from_grid(ids, first, grid)
    return [
        {"segment_id": ids[segment], "timestamp": stamp(interval), "count": float(count)}
        for segment, interval, count in zip(
            batch.segments, batch.intervals, batch.counts, strict=True
        )
    ]


def backtest_forecasts(ids, grid, first=START, calendar=None, **policy):
    """{segment id: [origin, (count, lower, upper), step]}, NaN where none was made."""
    made = {name: np.full((grid.shape[1], 3, 8), np.nan, np.float32) for name in ids}
    batches = CountBatch.from_grid(ids, first, grid).split(1000)
    for found in backtest(Fleet(calendar or Calendar()), Policy(**policy), batches, Scope()):
        if isinstance(found, Outcomes):
            columns = slice(found.origins.start - first, found.origins.stop - first)
            parts = np.stack([found.forecast.count, found.forecast.lower, found.forecast.upper], 2)
            parts[np.isnan(found.counts)] = np.nan
            for name, values in zip(found.segment_ids, parts, strict=True):
                made[name][columns] = values
    return made
