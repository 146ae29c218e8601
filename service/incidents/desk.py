"""A replica's answers about risk: the leader's model, applied to the incidents as they stand."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, Field

from learners.arrays import Ints
from learners.hawkes.risk import Outlook, RiskModel
from learners.hawkes.sequences import Sequences
from service.engine.clock import StreamClock
from service.incidents.batch import SECOND
from service.incidents.fitted import Fitted
from service.incidents.history import IncidentHistory, places_in, stream_time
from service.store.database import STORE_ERRORS, Store, read_head


class Risk(BaseModel):
    segment_id: str
    expected: float = Field(description="The expected number of incidents in the hours ahead.")
    probability: float = Field(description="The chance of at least one.")
    communities: list[float] = Field(description="Its share in each community. They sum to 1.")
    past_incidents: int


@dataclass(frozen=True)
class Situation:
    """The active segments' incidents at one moment, and the model that was then serving."""

    microsecond: int
    rows: Ints
    segment_ids: Sequence[str]
    """By row."""
    sequences: Sequences
    fitted: Fitted | None

    def of_segment(self, row: int, days: float) -> Risk | None:
        """None if the segment is not active."""
        places = places_in(self.rows, np.array([row]))
        if places[0] < 0:
            return None
        outlook = self._model.take(places).outlook(self.sequences.take(places))
        return self._riskiest(places, outlook, days, 1)[0]

    def riskiest(self, days: float, limit: int) -> list[Risk]:
        if not len(self.rows):
            return []
        return self._riskiest(np.arange(len(self.rows)), self._fleet_outlook, days, limit)

    def _riskiest(self, places: Ints, outlook: Outlook, days: float, limit: int) -> list[Risk]:
        # Until some segment has had an incident, any figure but zero would be invented.
        informed = bool(len(self.sequences.times))
        expected, chance = outlook.expected(days) * informed, outlook.chance(days) * informed
        rows, incidents = self.rows[places], self.sequences.lengths[places]
        return [
            Risk(
                segment_id=self.segment_ids[rows[at]],
                expected=expected[at],
                probability=chance[at],
                communities=outlook.memberships[at].tolist(),
                past_incidents=incidents[at],
            )
            for at in np.argsort(-expected, kind="stable")[:limit]
        ]

    @cached_property
    def _model(self) -> RiskModel:
        if self.fitted:
            return self.fitted.model_of(self.rows)
        return RiskModel.first_guess(self.sequences)

    @cached_property
    def _fleet_outlook(self) -> Outlook:
        return self._model.outlook(self.sequences)


class RiskDesk:
    def __init__(self, store: Store, retention_days: int) -> None:
        self._store, self._history = store, IncidentHistory(retention_days)
        self._fitted: Fitted | None = None
        self._revision = 0
        self._situation: Situation | None = None
        self._lock = threading.Lock()

    def situation(self, counts: StreamClock, now: float) -> Situation:
        """With all that has been committed or, while the store is down, all that was last seen."""
        try:
            if self._store.revision() != self._revision:
                self._follow()
        except STORE_ERRORS:
            if not self._revision:
                raise
        with self._lock:
            history = self._history
            until = stream_time(counts, history.newest, now) or int(now) * SECOND
            if self._situation is None or self._situation.microsecond != until:
                rows, sequences = history.segments.active(), history.sequences(until)
                ids = list(history.segments.ids)  # an erasure would blank one under a reader
                self._situation = Situation(until, rows, ids, sequences, self._fitted)
            return self._situation

    def _follow(self) -> None:
        with self._lock, self._store.read() as connection:
            if (revision := read_head(connection).revision) == self._revision:
                return
            fitted = Fitted.load(connection, self._revision)
            self._history.follow(connection)
            if fitted or self._history.changed_at == revision:
                self._situation = None
            self._fitted, self._revision = fitted or self._fitted, revision
