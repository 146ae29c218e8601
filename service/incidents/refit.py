"""The leader's part: refit the risk model when it is due, and drop incidents past retention."""

import logging
import time

import numpy as np

from learners.arrays import Ints
from learners.communities.graph import adjacency
from learners.hawkes.risk import fit_risk
from learners.hawkes.sequences import Sequences
from service.calendar import interval_at
from service.engine.clock import StreamClock, StreamState
from service.incidents.batch import DAY, SECOND
from service.incidents.fitted import NAME, Basis, Fitted
from service.incidents.history import IncidentHistory, places_in, stream_time
from service.settings import Settings
from service.store.arrays import save_arrays
from service.store.database import STORE_ERRORS, Deposed, Store, read_head
from service.store.incidents import drop_incidents_through
from service.store.opening import store_calendar
from service.store.segments import read_links

GROWTH = 0.25
"""A change of this much in the incidents or segments, as from a replay, does not wait a day."""
WAKE_SECONDS = 1
RETRY_SECONDS = 60
REST = 3
"""Times as long as a step took, so that a fast replay leaves the processor to the counts."""
log = logging.getLogger(__name__)


def keep_risk_fitted(settings: Settings, store: Store, epoch: int) -> None:
    """For a thread of its own, since a large fleet's fit would hold up the counts' trainer."""
    trainer = None
    while True:
        started = time.thread_time()
        try:
            trainer = trainer or RiskTrainer(settings, store, epoch)
            trainer.step(time.time())
        except STORE_ERRORS as error:
            log.warning("the risk trainer is waiting for the store: %s", type(error).__name__)
        except Deposed:
            return
        except Exception:
            log.exception("the incident risk could not be refitted: the last model still serves")
            time.sleep(RETRY_SECONDS)
        time.sleep(WAKE_SECONDS + REST * (time.thread_time() - started))


class RiskTrainer:
    def __init__(self, settings: Settings, store: Store, epoch: int | None) -> None:
        self._store, self._epoch = store, epoch
        self._calendar = store_calendar(store, settings)
        self._history = IncidentHistory(settings.incident_retention_days)
        self._retention = settings.incident_retention_days * DAY
        self._dealt_with: tuple[int, int, int] | None = None

    def step(self, now: float) -> bool:
        """Returns whether it refitted. With nothing new it costs one small read."""
        history, counts = self._history, StreamClock()
        with self._store.read() as connection:
            history.follow(connection)
            head = read_head(connection)
            counts.state = StreamState(**(head.stream or {}))
            until = stream_time(counts, history.newest, now)
            state = history.changed_at, head.graph_revision, self._day(until)
            if state == self._dealt_with or not history.newest:
                return False
            previous, links = Fitted.load(connection), read_links(connection)

        sequences = history.sequences(until)
        basis = Basis(until, len(sequences.times), len(sequences), head.graph_revision)
        due = previous is None or self._is_due(previous, basis)
        payload = self._fit(sequences, links, basis, previous) if due and basis.incidents else None
        if due:
            with self._store.write(self._epoch) as transaction:
                drop_incidents_through(transaction, until - self._retention)
                if payload:
                    save_arrays(transaction, NAME, payload)
        self._dealt_with = state
        return payload is not None

    def _fit(
        self, sequences: Sequences, links: Ints, basis: Basis, previous: Fitted | None
    ) -> bytes:
        rows = self._history.segments.active()
        pairs = places_in(rows, links)
        graph = adjacency(pairs[(pairs >= 0).all(axis=1)], len(rows))
        rng = np.random.default_rng(self._day(basis.microsecond))
        start = previous.model_of(rows) if previous else None
        model = fit_risk(sequences, graph, rng, start, self._calendar.zone.key)
        if not all(np.isfinite(part).all() for part in model.to_arrays().values()):
            raise ArithmeticError("the fit diverged")
        sizes = basis.incidents, basis.segments, len(model.harmless.sizes)
        log.info("refitted incident risk: %d incidents, %d segments, K = %d", *sizes)
        return Fitted(model, rows, basis).packed()

    def _is_due(self, previous: Fitted, new: Basis) -> bool:
        old = previous.basis
        return (
            self._day(new.microsecond) > self._day(old.microsecond)
            or self._calendar.zone.key != previous.model.rhythm.zone
            or new.graph_revision != old.graph_revision
            or abs(new.incidents - old.incidents) > GROWTH * old.incidents
            or abs(new.segments - old.segments) > GROWTH * old.segments
        )

    def _day(self, microsecond: int) -> int:
        return self._calendar.day_of(interval_at(microsecond / SECOND))
