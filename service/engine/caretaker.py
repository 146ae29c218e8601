"""The walk through settled stream time: judge each interval, and retrain at each local midnight.

It goes at its own pace behind the stream and sees nothing past its cursor, so a replay at any speed
leaves the same models as live running.
"""

from collections.abc import Callable

import numpy as np

from learners.arrays import Ints
from learners.timeline import SLOTS_PER_DAY, STEPS
from service.engine.clock import NEVER
from service.engine.events import Event, Kind
from service.engine.fleet import Fleet
from service.engine.judge import Verdict, judge, repair
from service.engine.policy import Policy
from service.engine.swaps import young_heirs
from service.engine.tables import BLOCK
from service.engine.training import retrain_fleet, retrain_segments
from service.engine.workers import MAX_THREADS, map_blocks

_CATCH_UP_BLOCK = BLOCK // MAX_THREADS
"""A whole day's origins take so much memory that all the threads together hold one block."""


class Caretaker:
    def __init__(
        self, fleet: Fleet, policy: Policy, on_verdict: Callable[[Verdict], None] | None = None
    ) -> None:
        self._fleet, self._policy, self._on_verdict = fleet, policy, on_verdict

    def step(self, horizon: int) -> list[Event] | None:
        """Do the next piece of work on the intervals before `horizon`; None if there is none."""
        fleet, progress = self._fleet, self._fleet.progress
        if fleet.day_is_due:
            day, progress.open_day = progress.open_day, 0
            return self._retrain(day)
        if (start := fleet.next_to_judge()) >= horizon:
            return self._retrain_stragglers()
        progress.open_day = fleet.calendar.day_of(start)
        stop = min(horizon, fleet.calendar.start_of(progress.open_day + 1))
        return self._judge(range(start, stop))

    def retrain_again(self, actor: str) -> list[Event]:
        """Train on the last closed day that has counts, as after a correction or an import."""
        fleet, day_of = self._fleet, self._fleet.calendar.day_of
        starts = [day * SLOTS_PER_DAY for day in fleet.history.days_with_counts]
        days = {day_of(start + at) for start in starts for at in (0, SLOTS_PER_DAY - 1)}
        for day in sorted(days, reverse=True):
            if day < day_of(fleet.progress.cursor) and (events := self._retrain(day, actor)):
                return events
        return []

    def repair(self, row: int, actor: str) -> list[Event]:
        fleet, rows = self._fleet, np.array([row])
        if fleet.progress.cursor == NEVER:
            return []
        self._hold(fleet.progress.cursor - 1)
        return self._tallied(repair(fleet, self._policy, rows, fleet.progress.cursor - 1, actor))

    def _judge(self, origins: range) -> list[Event]:
        fleet = self._fleet
        self._hold(origins[-1])
        heirs = young_heirs(fleet, origins[0])
        events = self._judge_rows(np.setdiff1d(fleet.counted_before(origins.stop), heirs), origins)
        # Each of an heir's counts rescales the past it inherits, so it needs a window per origin.
        for origin in origins if len(heirs) else ():
            counting = np.intersect1d(fleet.counted_before(origin + 1), heirs)
            events += self._judge_rows(counting, range(origin, origin + 1))
        fleet.progress.cursor = origins.stop
        return self._tallied(events)

    def _judge_rows(self, rows: Ints, origins: range) -> list[Event]:
        def judge_block(block: Ints) -> list[Event]:
            verdict = judge(self._fleet, self._policy, block, origins)
            if self._on_verdict:
                self._on_verdict(verdict)
            return verdict.events

        most = BLOCK if len(origins) <= STEPS else _CATCH_UP_BLOCK
        return [event for events in map_blocks(judge_block, rows, most) for event in events]

    def _retrain(self, day: int, actor: str | None = None) -> list[Event]:
        self._hold(self._fleet.calendar.start_of(day + 1) - 1)
        event = retrain_fleet(self._fleet, self._policy, day, actor)
        return [event] if event else []

    def _retrain_stragglers(self) -> list[Event] | None:
        fleet, day = self._fleet, self._fleet.progress.trained_through
        if not len(rows := fleet.stragglers()):
            return None
        self._hold(fleet.calendar.start_of(day + 1) - 1)
        retrain_segments(fleet, self._policy, day, rows)
        return []

    def _hold(self, last: int) -> None:
        self._fleet.history.hold(self._fleet.context_start(last, self._policy.window_days), last)

    def _tallied(self, events: list[Event]) -> list[Event]:
        progress = self._fleet.progress
        for event in events:
            if event.kind is Kind.REPAIR:
                winner = str(event.figures["winner"])
                progress.repairs[winner] = progress.repairs.get(winner, 0) + 1
            progress.lasting_changes += event.kind is Kind.CHANGE
        return events
