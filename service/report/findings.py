"""A backtest's errors by hour, day and segment. It keeps sums, never the forecasts themselves."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from learners.arrays import Floats
from monitoring.accuracy import GOOD_GEH
from monitoring.sensors import Flag
from service.backtest.outcomes import Outcomes
from service.backtest.tally import FORECASTERS
from service.calendar import Calendar, moment_of
from service.engine.events import Event, Kind
from service.engine.tables import SegmentTable

PLOTTED_STEP = 4
EVENTS_KEPT = 100
MEASURES = ("scored", "actual", "covered", "geh", *FORECASTERS, *(f"{f}_geh" for f in FORECASTERS))
"""A forecaster's name stands for its absolute error and, with `_geh`, for a GEH under 5."""
_SEGMENTS = np.dtype(
    [("sums", "f8", len(MEASURES)), ("flags", "i8", len(Flag)), ("intervals", "i8")]
)


def means(sums: Floats) -> dict[str, Floats]:
    """Each measure per forecast, from sums along the last axis. NaN where none was scored."""
    scored = sums[..., MEASURES.index("scored")]
    divisor = np.where(scored > 0, scored, np.nan)
    return {name: sums[..., at] / divisor for at, name in enumerate(MEASURES)} | {"scored": scored}


@dataclass
class Day:
    """The forecasts made on one local day. Its curves run over the intervals forecast."""

    intervals: range
    sums: Floats = field(default_factory=lambda: np.zeros(len(MEASURES)))
    fleet: Floats | float = 0.0
    """[(1, count, forecast, last week), interval], summed over the segments that counted."""
    busiest_id: str = ""
    busiest: Floats = field(default_factory=lambda: np.zeros((4, 0)))
    """[(count, forecast, lower, upper), interval] of the segment that counted most."""


class Findings:
    def __init__(self, calendar: Calendar, steps: int) -> None:
        self.calendar = calendar
        self.plotted_step = min(PLOTTED_STEP, steps)
        self.by_hour = np.zeros((24, len(MEASURES)))
        self.by_step = np.zeros((steps, len(MEASURES)))
        self.days: dict[int, Day] = {}
        self.segments = SegmentTable(_SEGMENTS)
        self.decisions: Counter[str] = Counter()
        self.events: list[Event] = []
        """The first repairs."""

    def add(self, found: Outcomes | Event) -> None:
        if isinstance(found, Outcomes):
            self._add_outcomes(found)
            return
        failed = found.figures.get("winner") == "failed"
        self.decisions["failed" if failed else found.kind] += 1
        if found.kind in (Kind.FALLBACK, Kind.REPAIR) and len(self.events) < EVENTS_KEPT:
            self.events.append(found)

    def local(self, interval: int) -> datetime:
        return moment_of(interval).astimezone(self.calendar.zone)

    def _add_outcomes(self, found: Outcomes) -> None:
        rows, origins, steps = found.rows, found.origins, len(self.by_step)
        self.segments.grow(max(int(rows.max()) + 1, len(self.segments.records)))
        records = self.segments.records
        sums = np.empty((len(origins), steps, len(MEASURES)))
        scored = found.scored
        for at, values in enumerate(_measures(found)):
            values = np.where(scored, values, 0)
            sums[..., at] = values.sum(0, dtype=np.float64)
            records["sums"][rows, at] += values.sum((1, 2), dtype=np.float64)
        for flag in Flag:
            records["flags"][rows, flag] += ((found.flags == flag) & ~np.isnan(found.counts)).sum(1)
        records["intervals"][rows] += len(origins)

        targets = range(origins.start + 1, origins.stop + steps)
        hours = np.array([self.local(target).hour for target in targets])
        np.add.at(self.by_hour, hours[np.add.outer(range(len(origins)), range(steps))], sums)
        self.by_step += sums.sum(0)
        self._add_to_day(found, sums.sum((0, 1)))

    def _add_to_day(self, found: Outcomes, sums: Floats) -> None:
        number, step = self.calendar.day_of(found.origins.start), self.plotted_step
        first, stop = self.calendar.start_of(number), self.calendar.start_of(number + 1)
        day = self.days.setdefault(number, Day(range(first + step, stop + step)))
        day.sums += sums

        def curves(*parts: Floats) -> Floats:
            """[part, segment, interval of the day], NaN where the backtest did not reach."""
            plotted = np.stack([part[..., step - 1] for part in parts])
            padding = (0, 0), (0, 0), (found.origins.start - first, stop - found.origins.stop)
            return np.pad(plotted, padding, constant_values=np.nan)

        forecast = found.forecast
        fleet = curves(np.ones_like(found.actual), found.actual, forecast.count, found.last_week)
        day.fleet += fleet.sum(1, np.float64, where=np.isfinite(fleet).all(0))
        vehicles = np.nansum(fleet[1], axis=1)
        if not day.busiest_id or vehicles.max() > np.nansum(day.busiest[0]):
            busiest = int(vehicles.argmax())
            day.busiest_id = found.segment_ids[busiest]
            own = curves(found.actual, forecast.count, forecast.lower, forecast.upper)
            day.busiest = own[:, busiest].copy()


def _measures(found: Outcomes) -> list[np.ndarray | float]:
    """In the order of `MEASURES`."""
    actual, forecast = found.actual, found.forecast
    forecasts = forecast.count, found.last_value, found.last_week
    errors = [np.abs(each - actual) for each in forecasts]
    # GEH is defined on hourly flows, which are four times these counts.
    gehs = [
        error * np.sqrt(8 / np.maximum(each + actual, 1e-9))
        for error, each in zip(errors, forecasts, strict=True)
    ]
    covered = (forecast.lower <= actual) & (actual <= forecast.upper)
    return [1.0, actual, covered, gehs[0], *errors, *(geh < GOOD_GEH for geh in gehs)]
