"""Everything the engine knows, as arrays with the segment as first axis."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from learners.arrays import Bools, Floats, Ints
from learners.counts import CONTEXT_DAYS
from monitoring.repairs import REPAIRS
from monitoring.scores import SCORES
from service.calendar import Calendar
from service.engine.clock import NEVER, StreamClock
from service.engine.history import History
from service.engine.models import Models
from service.engine.periods import Period
from service.engine.segments import Segment, Segments
from service.engine.tables import SegmentTable


@dataclass
class Progress:
    """How far the caretaker has come, and what it has done so far."""

    cursor: int = NEVER
    """The next interval to judge."""
    open_day: int = 0
    """The local day that is being judged and has yet to be trained on."""
    trained_through: int = 0
    retrains: dict[str, int] = field(default_factory=dict)
    repairs: dict[str, int] = field(default_factory=dict)
    lasting_changes: int = 0


class RoadModel(Protocol):
    """What the engine asks of a road network. Rows of the results follow `ids`."""

    def knows(self, name: str) -> bool: ...

    def expected_levels(self, ids: Sequence[str], levels: Floats) -> Floats: ...

    def diversion(self, ids: Sequence[str], close: Sequence[str]) -> Floats: ...


class Fleet:
    def __init__(self, calendar: Calendar, history: History | None = None) -> None:
        self.calendar = calendar
        self.history = history or History()
        self.segments = Segments()
        self.clock = StreamClock()
        self.models = Models()
        self.scores = SegmentTable(SCORES)
        self.repairs = SegmentTable(REPAIRS)
        self.periods: dict[int, Period] = {}
        self.progress = Progress()
        self.network: RoadModel | None = None
        self.derived: dict[object, Floats] = {}
        """Fleet-wide arrays worth reusing. Whatever changes counts or weights empties it."""

    @property
    def trained_tables(self) -> dict[str, SegmentTable]:
        """What the caretaker writes, by its name in the store."""
        return {"models": self.models.table, "scores": self.scores, "repairs": self.repairs}

    @property
    def day_is_due(self) -> bool:
        progress = self.progress
        return bool(progress.open_day) and self.calendar.day_of(progress.cursor) > progress.open_day

    @property
    def is_tended(self) -> bool:
        """Whether the caretaker has nothing left to do."""
        judged = self.next_to_judge() >= self.clock.time
        return judged and not self.day_is_due and not len(self.stragglers())

    def next_to_judge(self) -> int:
        """Between days, any stretch without counts is leapt over."""
        cursor = self.progress.cursor
        return cursor if self.progress.open_day else self.history.next_with_counts(cursor)

    def stragglers(self) -> Ints:
        """Segments whose counts for the last closed day came only after the fleet had trained."""
        day = self.progress.trained_through
        stop = self.calendar.start_of(day + 1)
        rows = self.counted_before(stop)
        rows = rows[self.models.table.records["due_through"][rows] < day]
        return rows[self.clock.newest(rows) >= stop]

    def put_segments(self, segments: list[Segment]) -> None:
        """Room is made first, since ids are looked up without a lock."""
        size = max([len(self.segments), *(segment.row + 1 for segment in segments)])
        for table in (self.clock.arrivals, *self.trained_tables.values()):
            table.grow(size)
        self.segments.put(segments)
        self.derived.clear()

    def add_counts(self, rows: Ints, intervals: Ints, counts: Floats, now: float | None) -> None:
        self.history.write(rows, intervals, counts)
        self.clock.hear(rows, intervals, now)
        self.derived.clear()

    def counted_before(self, stop: int) -> Ints:
        """The active segments that had sent anything before this interval."""
        rows = self.segments.active()
        oldest = self.clock.arrivals.records["oldest"][rows]
        return rows[np.flatnonzero((oldest != NEVER) & (oldest < stop))]

    def expected_to_report(self, rows: Ints) -> Bools:
        """Not so a road that has yet to open, nor a detector known only from old history."""
        awaited: Bools = self.clock.arrivals.records["awaited"][rows]
        return awaited | (self.segments.predecessors(rows) >= 0) & (not self.clock.is_only_history)

    def context_start(self, interval: int, extra_days: int = 0) -> int:
        """The oldest interval that a forecast made at `interval` can draw on."""
        return self.calendar.start_of(self.calendar.day_of(interval) - CONTEXT_DAYS - extra_days)

    def model_rows(self, rows: Ints) -> Ints:
        """Whose weights serve each segment: a new detector uses those of the one it replaced."""
        predecessors = self.segments.predecessors(rows)
        inherits = (predecessors >= 0) & (self.models.table.records["version"][rows] == 0)
        return np.where(inherits, predecessors, rows)

    def own_weights(self, rows: Ints) -> Floats:
        own: Floats = self.models.table.records["own"][self.model_rows(rows)]
        return own
