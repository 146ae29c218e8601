"""What the forecaster is shown: a window of counts, less all that should not be learned from.

It is cut afresh from the history each time. Nothing accumulates, so the order of arrival,
redelivery and corrections cannot leave a trace.
"""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Floats, Ints
from learners.counts import Observations, fleet_pulse
from learners.timeline import Timeline
from monitoring.sensors import Flags, check_counts
from service.engine.cleaning import admitted, context_timeline
from service.engine.fleet import Fleet
from service.engine.network import diverted, expected_levels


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
    timeline = context_timeline(fleet, last, extra_days)
    counts, flags, clean = checked_counts(fleet, rows, first, last + 1, timeline)
    before_today = clean[:, : fleet.calendar.start_of(fleet.calendar.day_of(last)) - first]
    hints = _hints(fleet, rows, forgotten=np.asarray(np.isnan(before_today).all(axis=1)))
    observations = Observations(clean, timeline, _pulse(fleet, first, last + 1, timeline), *hints)
    return Window(first, counts, flags, observations)


def checked_counts(
    fleet: Fleet, rows: Ints, first: int, stop: int, timeline: Timeline, inherit: bool = True
) -> tuple[Floats, Flags, Floats]:
    """The counts as they arrived, their flags, and what the roads would carry if all were open."""
    counts = fleet.history.read(rows, first, stop)
    flags, clean = flag(fleet, rows, first, admitted(fleet, rows, first, counts, inherit), timeline)
    np.copyto(clean, np.nan, where=flags != 0)
    return counts, flags, clean


def flag(
    fleet: Fleet, rows: Ints, first: int, counts: Floats, timeline: Timeline
) -> tuple[Flags, Floats]:
    """The flags of some admitted counts, and those counts less any diverted traffic."""
    if (extra := diverted(fleet, rows, first, first + counts.shape[1])) is not None:
        counts = np.maximum(counts - extra, 0)
    flags = check_counts(counts, timeline, fleet.segments.lanes(rows))
    if extra is not None:
        # A road that a closure has emptied or flooded says nothing about its detector.
        flags[np.abs(extra) > 0.2 * counts + 1] = 0
    return flags, counts


def _pulse(fleet: Fleet, first: int, stop: int, timeline: Timeline) -> Floats:
    """Inherited counts are left out, since their scale depends on counts that came after them."""
    key = ("pulse", first, stop)
    if (pulse := fleet.derived.get(key)) is None:
        *_, panel = checked_counts(fleet, fleet.models.panel, first, stop, timeline, inherit=False)
        pulse = fleet.derived[key] = fleet_pulse(panel, timeline)
    return pulse


def _hints(fleet: Fleet, rows: Ints, forgotten: Bools) -> tuple[Floats | None, Floats | None]:
    """A level and community shares for segments with no history in the window.

    One that was shut or silent all that time has its own. A new one borrows from the road graph.
    """
    models = fleet.models.table.records
    new = np.flatnonzero(models["retrains"][rows] == 0)
    returning = forgotten & (models["retrains"][rows] > 0) & (models["level"][rows] > 0)
    if not len(new) and not returning.any():
        return None, None
    level = np.full(len(rows), np.nan, np.float32)
    shares = np.full((len(rows), models["shares"].shape[1]), np.nan, np.float32)
    own = rows[returning]
    level[returning], shares[returning] = models["level"][own], models["shares"][own]
    if len(fleet.segments.links):
        neighbours = fleet.segments.neighbours(rows[new])
        known = neighbours @ (models["retrains"] > 0).astype(np.float32)
        known[known == 0] = np.nan
        level[new] = np.square(neighbours @ np.sqrt(models["level"]) / known)
        shares[new] = neighbours @ models["shares"] / known[:, None]
    if fleet.network:
        expected = expected_levels(fleet)[rows[new]]
        level[new] = np.where(np.isnan(expected), level[new], expected)
    return level, shares
