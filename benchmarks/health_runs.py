"""The engine run over a grid of counts, in a form that can be paused, copied and tampered with."""

import copy

import numpy as np

from benchmarks.reference import ahead
from learners.arrays import Floats
from learners.timeline import STEPS
from service.calendar import Calendar
from service.counts import CountBatch
from service.engine.caretaker import Caretaker
from service.engine.events import Event, Kind
from service.engine.fleet import Fleet
from service.engine.judge import Verdict
from service.engine.policy import Policy
from service.engine.segments import Segment


class Run:
    """Columns count intervals from the start of `first_day`, and days count from 0."""

    def __init__(self, counts: Floats, calendar: Calendar, first_day: int) -> None:
        self.counts, self.policy = counts, Policy()
        self.first_day, self.first = first_day, calendar.start_of(first_day)
        self.fleet = Fleet(calendar)
        self.fleet.put_segments([Segment(row, str(row)) for row in range(len(counts))])
        self.forecasts = np.full((*counts.shape, STEPS), np.nan, np.float32)
        self.flags = np.zeros(counts.shape, np.uint8)
        self.events: list[Event] = []
        self.column = 0

    def start_of(self, day: int) -> int:
        return self.fleet.calendar.start_of(self.first_day + day) - self.first

    def until(self, stop: int) -> "Run":
        """Judge every column before `stop`, and retrain at each midnight up to it."""
        fleet, caretaker = self.fleet, Caretaker(self.fleet, self.policy, self._keep)
        while self.column < stop:
            day = fleet.calendar.day_of(self.first + self.column) - self.first_day
            columns = slice(self.column, min(stop, self.start_of(day + 1)))
            batch = CountBatch.from_grid([], self.first + self.column, self.counts[:, columns])
            if len(batch):
                fleet.history.hold(0)
                fleet.add_counts(batch.segments, batch.intervals, batch.counts, now=0)
            while (events := caretaker.step(self.first + columns.stop)) is not None:
                self.events += events
            self.column = columns.stop
        return self

    def fork(self, counts: Floats | None = None, repair: bool = True) -> "Run":
        """A twin with the same past and no events yet, which will be sent these counts."""
        twin = copy.deepcopy(self)
        twin.counts = self.counts if counts is None else counts
        twin.policy, twin.events = Policy(repair=repair), []
        return twin

    def errors(self, truth: Floats) -> Floats:
        """Absolute errors by segment, origin and step."""
        return np.abs(self.forecasts - ahead(truth))

    def events_of(self, kind: Kind) -> list[Event]:
        return [event for event in self.events if event.kind is kind]

    def _keep(self, verdict: Verdict) -> None:
        columns = slice(verdict.origins.start - self.first, verdict.origins.stop - self.first)
        self.forecasts[verdict.rows, columns] = verdict.forecast.count
        self.flags[verdict.rows, columns] = verdict.window.flags[:, -len(verdict.origins) :]
