"""What a road network adds: levels for roads with no counts, and traffic diverted by closures."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import Observations, fleet_pulse, usual
from learners.timeline import SLOTS_PER_DAY
from monitoring.sensors import check_counts
from service.engine.cleaning import admitted, context_timeline
from service.engine.clock import NEVER
from service.engine.fleet import Fleet, RoadModel
from service.engine.periods import covered, overlapping


def network_ids(fleet: Fleet, network: RoadModel) -> list[str]:
    """By row. A detector that the network does not know stands where the one it replaced did."""
    ids, every = list(fleet.segments.ids), np.arange(len(fleet.segments))
    predecessors = fleet.segments.predecessors(every)
    for row in np.flatnonzero(predecessors >= 0):
        ancestor, visited = row, {row}
        while not network.knows(ids[ancestor]) and predecessors[ancestor] not in {-1, *visited}:
            ancestor = predecessors[ancestor]
            visited.add(ancestor)
        ids[row] = ids[ancestor]
    return ids


def expected_levels(fleet: Fleet) -> Floats:
    """By row: the mean count that the network and the trained segments suggest, or NaN."""
    if fleet.network is None:
        return np.full(len(fleet.segments), np.nan)
    if (expected := fleet.derived.get("expected levels")) is None:
        models, active = fleet.models.table.records, fleet.segments.active()
        trained = active[models["retrains"][active] > 0]
        levels = np.full(len(fleet.segments), np.nan)
        levels[trained] = models["level"][trained]
        expected = fleet.network.expected_levels(network_ids(fleet, fleet.network), levels)
        fleet.derived["expected levels"] = expected
    return expected


def diverted(fleet: Fleet, rows: Ints, first: int, stop: int) -> Floats | None:
    """The vehicles that planned closures send on to (or keep from) these segments, if any do."""
    closures = [p for p in overlapping(fleet.periods.values(), first, stop) if p.closed]
    if fleet.network is None or not closures:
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
            ids = network_ids(fleet, fleet.network)
            shares = fleet.network.diversion(ids, [ids[row] for row in together])
            fleet.derived[key] = shares
        if shares[rows].any():
            extra[:, columns] = shares[rows] @ _usual_at(fleet, together, columns + first)
    return extra


def _usual_at(fleet: Fleet, rows: Ints, intervals: Ints) -> Floats:
    """What these closed roads would have carried, by each day's profile."""
    calendar = fleet.calendar
    carried = np.zeros((len(rows), len(intervals)), np.float32)
    for day in range(calendar.day_of(int(intervals[0])), calendar.day_of(int(intervals[-1])) + 1):
        start, stop = calendar.start_of(day), calendar.start_of(day + 1)
        if (today := (start <= intervals) & (intervals < stop)).any():
            carried[:, today] = _profile(fleet, rows, day)[:, intervals[today] - start]
    return carried


def _profile(fleet: Fleet, rows: Ints, day: int) -> Floats:
    key = ("profile", day, *rows.tolist())
    if (profile := fleet.derived.get(key)) is None:
        start, stop = fleet.calendar.start_of(day), fleet.calendar.start_of(day + 1)
        first, timeline = fleet.context_start(start), context_timeline(fleet, start)
        clean = admitted(fleet, rows, first, fleet.history.read(rows, first, stop))
        clean[:, start - first :] = np.nan
        clean[check_counts(clean, timeline, fleet.segments.lanes(rows)) != 0] = np.nan
        # A road without a detector goes by the network's estimate. One whose counts have all
        # aged out has been shut so long that the other roads' own counts now show the diversion.
        counted = np.count_nonzero(~np.isnan(clean), axis=1) >= SLOTS_PER_DAY
        oldest = fleet.clock.arrivals.records["oldest"][rows]
        level = np.full(len(rows), np.nan, np.float32)
        if (young := ~counted & ((oldest == NEVER) | (oldest >= first))).any():
            level[young] = expected_levels(fleet)[rows[young]]
        observations = Observations(clean, timeline, fleet_pulse(clean[:0], timeline), level)
        profile = usual(fleet.models.shared, observations) * (counted | np.isfinite(level))[:, None]
        fleet.derived[key] = profile
    return profile
