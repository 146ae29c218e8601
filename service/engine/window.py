"""What the forecaster is shown: a window of counts, less all that should not be learned from.

It is cut afresh from the history each time. Nothing accumulates, so the order of arrival,
redelivery and corrections cannot leave a trace.
"""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import CONTEXT_DAYS, Observations, fleet_pulse, usual
from learners.timeline import SLOTS_PER_DAY, Timeline
from monitoring.sensors import Flags, check_counts
from service.engine.fleet import Fleet
from service.engine.periods import covered, overlapping
from service.engine.swaps import with_inherited

DAYS_AHEAD = 2
"""How far the timeline runs past the last count, to cover a forecast of 96 steps."""


@dataclass(frozen=True)
class Window:
    first: int
    """The interval of column 0."""
    counts: Floats
    """As they arrived."""
    flags: Flags
    observations: Observations


def cut_window(fleet: Fleet, rows: Ints, last: int, extra_days: int = 0) -> Window:
    """The context of a forecast made at `last`, and that many more days to train on."""
    first = fleet.context_start(last, extra_days)
    timeline = _timeline(fleet, last, extra_days)
    counts, flags, clean = _checked_counts(fleet, rows, first, last + 1, timeline)
    key = ("pulse", first, last)
    if (pulse := fleet.derived.get(key)) is None:
        *_, panel = _checked_counts(fleet, fleet.models.panel, first, last + 1, timeline)
        pulse = fleet.derived[key] = fleet_pulse(panel, timeline)
    observations = Observations(clean, timeline, pulse, *_hints(fleet, rows))
    return Window(first, counts, flags, observations)


def diverted(fleet: Fleet, rows: Ints, first: int, stop: int) -> Floats | None:
    """The vehicles that planned closures send on to (or keep from) these segments, if any do."""
    closures = [p for p in overlapping(fleet.periods.values(), first, stop) if p.closed]
    if fleet.network_diversion is None or not closures:
        return None
    closed_rows = np.unique([period.row for period in closures if period.row is not None])
    shut = covered(closures, closed_rows, first, stop)
    extra = np.zeros((len(rows), stop - first), np.float32)
    # Roads that are shut together divert differently from each one shut alone.
    combinations, of_column = np.unique(shut, axis=1, return_inverse=True)
    for index in np.flatnonzero(combinations.any(0)):
        together = closed_rows[combinations[:, index]]
        columns = np.flatnonzero(of_column.ravel() == index)
        key = ("diversion", *together.tolist())
        if (shares := fleet.derived.get(key)) is None:
            shares = fleet.derived[key] = fleet.network_diversion(together)
        extra[:, columns] = shares[rows] @ _usual_at(fleet, together, columns + first)
    return extra


def _timeline(fleet: Fleet, last: int, extra_days: int = 0) -> Timeline:
    today = fleet.calendar.day_of(last)
    return fleet.calendar.timeline(today - CONTEXT_DAYS - extra_days, today + DAYS_AHEAD)


def _checked_counts(
    fleet: Fleet, rows: Ints, first: int, stop: int, timeline: Timeline, divert: bool = True
) -> tuple[Floats, Flags, Floats]:
    counts = fleet.history.read(rows, first, stop)
    clean = with_inherited(fleet, rows, first, counts)
    if periods := overlapping(fleet.periods.values(), first, stop):
        clean[covered(periods, rows, first, stop)] = np.nan
    flags = check_counts(clean, timeline, fleet.segments.lanes(rows))
    if divert and (extra := diverted(fleet, rows, first, stop)) is not None:
        # A road that a closure has emptied or flooded says nothing about its detector.
        moved = np.abs(extra) > 0.2 * clean + 1
        clean = np.maximum(clean - extra, 0)
        flags = np.where(moved, 0, check_counts(clean, timeline, fleet.segments.lanes(rows)))
    np.copyto(clean, np.nan, where=flags != 0)
    return counts, flags, clean


def _usual_at(fleet: Fleet, rows: Ints, intervals: Ints) -> Floats:
    """What these closed roads would have carried, by each day's profile."""
    calendar = fleet.calendar
    days = range(calendar.day_of(int(intervals[0])), calendar.day_of(int(intervals[-1])) + 1)
    profiles = np.concatenate([_profile(fleet, rows, day) for day in days], axis=1)
    return profiles[:, intervals - calendar.start_of(days[0])]


def _profile(fleet: Fleet, rows: Ints, day: int) -> Floats:
    key = ("profile", day, *rows.tolist())
    if (profile := fleet.derived.get(key)) is None:
        start, stop = fleet.calendar.start_of(day), fleet.calendar.start_of(day + 1)
        first, timeline = fleet.context_start(start), _timeline(fleet, start)
        *_, clean = _checked_counts(fleet, rows, first, stop, timeline, divert=False)
        clean[:, start - first :] = np.nan
        no_pulse = fleet_pulse(clean[:0], timeline)
        profile = usual(fleet.models.shared, Observations(clean, timeline, no_pulse))
        # With no counts left to go by, the closure is old and the other roads have absorbed it.
        profile *= (np.count_nonzero(~np.isnan(clean), axis=1) >= SLOTS_PER_DAY)[:, None]
        fleet.derived[key] = profile
    return profile


def _hints(fleet: Fleet, rows: Ints) -> tuple[Floats | None, Floats | None]:
    """For segments not yet trained: a level and community shares borrowed from the road graph."""
    models = fleet.models.table.records
    new = np.flatnonzero(models["retrains"][rows] == 0)
    if not len(new):
        return None, None
    level = np.full(len(rows), np.nan, np.float32)
    shares = np.full((len(rows), models["shares"].shape[1]), np.nan, np.float32)
    if len(fleet.segments.links):
        neighbours = fleet.segments.neighbours(rows[new])
        known = neighbours @ (models["retrains"] > 0).astype(np.float32)
        known[known == 0] = np.nan
        level[new] = np.square(neighbours @ np.sqrt(models["level"]) / known)
        shares[new] = neighbours @ models["shares"] / known[:, None]
    if fleet.network_levels:
        expected = fleet.network_levels(rows[new])
        level[new] = np.where(np.isnan(expected), level[new], expected)
    return level, shares
