"""The caretaker on the store: read what is new, do one step, and save it in one transaction."""

import logging
import time
from dataclasses import asdict

from service.calendar import Calendar
from service.engine.caretaker import Caretaker
from service.engine.events import Event, Kind
from service.engine.fleet import Fleet
from service.engine.tables import SegmentTable
from service.roads import attach_network
from service.settings import Settings
from service.store import journal
from service.store.arrays import pack, save_arrays
from service.store.counts import compact
from service.store.database import Store
from service.store.follower import Follower

log = logging.getLogger(__name__)


class Trainer:
    """After any exception its memory may be ahead of the store, so it must be built anew."""

    def __init__(self, settings: Settings, store: Store, calendar: Calendar, epoch: int) -> None:
        self._settings, self._store, self._epoch = settings, store, epoch
        self._follower = Follower(store, calendar, trains=True)
        self._follow()
        attach_network(self.fleet, settings)

    @property
    def fleet(self) -> Fleet:
        return self._follower.fleet

    def step(self) -> bool:
        """Returns whether there was anything to do."""
        self._follow()
        if self._follower.is_behind:
            return True
        started, hold = time.monotonic(), self._follower.hold
        horizon = self.fleet.clock.time if hold is None else min(self.fleet.clock.time, hold)
        caretaker = Caretaker(self.fleet, self._settings)
        with self._store.read() as connection:
            request = journal.next_request(connection)
        # A repair goes before everything else; a retrain waits for the days that are due.
        if request and request.row is not None and request.revision <= self._follower.revision:
            self.save(caretaker.repair(request.row, request.actor), request.revision)
        elif (events := caretaker.step(horizon)) is not None:
            self.save(events)
            for event in events:
                took = f" in {time.monotonic() - started:.1f} s" * (event.kind is Kind.RETRAIN)
                name = "" if event.row is None else f" {self.fleet.segments.ids[event.row]!r}"
                log.info("%s%s: %s%s", event.kind, name, event.reason, took)
        elif request and request.revision <= self._follower.revision:
            self.save(caretaker.retrain_again(request.actor), request.revision)
        else:
            return False
        return True

    def save(self, events: list[Event], answered: int | None = None) -> None:
        models = self.fleet.models
        payloads = [
            (name, block, payload)
            for name, table in self.fleet.trained_tables.items()
            for block, payload in _packed_changes(table)
        ]
        if any(event.kind is Kind.RETRAIN for event in events):
            payloads.append(
                ("shared", 0, pack({**models.shared.to_arrays(), "panel": models.panel}))
            )
        with self._store.write(self._epoch) as transaction:
            for name, block, payload in payloads:
                save_arrays(transaction, name, payload, block)
            transaction.set_head(progress=asdict(self.fleet.progress))
            journal.record(transaction, events)
            if answered is not None:
                journal.close_request(transaction, answered)

    def _follow(self) -> None:
        """Whatever is read from the log is folded into the day arrays, beside the clock it left."""
        if entries := self._follower.sync().counts:
            arrivals = _packed_changes(self.fleet.clock.arrivals)
            with self._store.write(self._epoch) as transaction:
                compact(transaction, entries, self._follower.log_revision)
                transaction.set_head(stream=asdict(self.fleet.clock.state))
                for block, payload in arrivals:
                    save_arrays(transaction, "arrivals", payload, block)


def _packed_changes(table: SegmentTable) -> list[tuple[int, bytes]]:
    return [(block, pack({"records": rows})) for block, rows in table.take_changes().items()]
