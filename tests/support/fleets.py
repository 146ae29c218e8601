"""Simulated fleets as the forecaster sees them."""

import numpy as np

from learners.counts import Observations, encode, fleet_pulse, predict
from learners.timeline import STEPS, Timeline
from sim.counts import City, Traffic

MONDAY = 20_003
CALM = City(unusual_rate=0, incident_rate=0, quiet_share=0)


def simulate(segments, days, seed=0, city=CALM, holidays=()):
    traffic = Traffic(segments, seed, city)
    return np.hstack([traffic.day(MONDAY + day, day in holidays) for day in range(days)])


def observe(counts, holidays=(), **hints):
    regular = Timeline.regular(MONDAY, counts.shape[1] // 96 + 3)
    timeline = Timeline(regular.day, regular.slot, np.isin(regular.day - MONDAY, holidays))
    return Observations(counts, timeline, fleet_pulse(counts, timeline), **hints)


def last_day(observations):
    return range(observations.columns_of(observations.last_day).start, observations.counts.shape[1])


def forecast_last_day(shared, observations, own=None):
    return predict(shared, encode(shared, observations, last_day(observations)), own)


def targets_of(counts, origins):
    padded = np.pad(counts, ((0, 0), (0, STEPS)), constant_values=np.nan)
    return padded[:, np.array(origins)[:, None] + np.arange(1, STEPS + 1)]


def last_day_errors(shared, observations, own=None, truth=None):
    """Each segment's mean absolute error."""
    targets = targets_of(observations.counts if truth is None else truth, last_day(observations))
    misses = forecast_last_day(shared, observations, own).count - targets
    return np.abs(np.where(np.isnan(targets), 0, misses)).sum((1, 2)) / np.isfinite(targets).sum(
        (1, 2)
    )
