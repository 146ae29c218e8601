"""A simulated town that feeds the real service, with a detector and a model that break on cue."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from learners.arrays import Floats
from learners.timeline import SLOTS_PER_DAY
from service import operations
from service.calendar import interval_at
from service.counts import INTERVAL_SECONDS, CountBatch
from service.engine.models import Source
from service.intake import write_counts
from service.runtime import Service
from service.settings import Settings, load_settings
from service.simulation import simulated_day
from service.store.incidents import add_incidents
from service.trainer.trainer import Trainer
from service.whatif import load_network
from sim.faults import scramble, stick
from sim.vehicles.days import NetworkTraffic

HISTORY_DAYS = 14
INCIDENT_HISTORY_DAYS = 180
HEAD_START_WEEKS = 104
"""The town lives in the past, so that it can outrun the clock for days before it meets today."""
WHOLE_DAY = slice(0, SLOTS_PER_DAY)
FIRST_LIVE_SLOT = 28
DEAD_SLOTS = slice(32, 72)
"""One detector reads zero from 08:00 to 18:00 every day."""
log = logging.getLogger(__name__)


def demo_settings(folder: Path, **overrides: Any) -> Settings:
    """Whatever the environment says, the demo touches no real store or broker."""
    own = {"data_dir": folder, "timezone": "UTC", "network": "town", "forecast_retention_days": 3}
    unset = dict.fromkeys(("database_url", "kafka_bootstrap", "network_detectors", "holidays"))
    return load_settings(**overrides).model_copy(update=own | unset)


class Town:
    def __init__(self, service: Service, seed: int = 0) -> None:
        self._service, self._calendar = service, service.fleet.calendar
        self._traffic = NetworkTraffic(load_network("town"), seed)
        today = self._calendar.day_of(interval_at(time.time()))
        self._first_live_day = today - (today + 3) % 7 - 7 * HEAD_START_WEEKS  # a Monday
        self._counts = self._day(self._first_live_day)
        busiest = np.argsort(-self._counts.sum(1))
        self.showcase, self.dead_detector, self.broken_model = (
            self._traffic.segment_ids[row] for row in busiest[[0, 6, 12]]
        )
        self._dead_row = busiest[6]

    def fast_forward(self, days: int = HISTORY_DAYS) -> None:
        """Up to seven in the morning of the first live day."""
        live = self._first_live_day
        self._register()
        self._send_incidents(range(live - INCIDENT_HISTORY_DAYS, live), WHOLE_DAY)
        for day in range(live - days, live):
            self._send(day, self._day(day), WHOLE_DAY)
        self._send(live, self._counts, slice(0, FIRST_LIVE_SLOT))
        self._send_incidents(range(live, live + 1), slice(0, FIRST_LIVE_SLOT))

    def stream(self, seconds_per_interval: float, wait: Callable[[float], bool]) -> None:
        """Until `wait` returns true."""
        day, first_slot, counts = self._first_live_day, FIRST_LIVE_SLOT, self._counts
        sabotaged = False
        while True:
            counts = stick(counts, (self._dead_row, DEAD_SLOTS))
            for slot in range(first_slot, counts.shape[1]):
                ends_at = (self._calendar.start_of(day) + slot + 1) * INTERVAL_SECONDS
                if wait(max(seconds_per_interval, ends_at - time.time())):
                    return
                if not sabotaged and self._service.fleet.is_tended:
                    self._break_a_model()
                    sabotaged = True
                self._send(day, counts, slice(slot, slot + 1))
                self._send_incidents(range(day, day + 1), slice(slot, slot + 1))
            day, first_slot = day + 1, 0
            counts = self._day(day)

    def _day(self, day: int) -> Floats:
        return simulated_day(self._traffic, self._calendar, day)

    def _register(self) -> None:
        network, ids = self._traffic.network, self._traffic.segment_ids
        registrations = [
            operations.Registration(
                ids[index],
                {
                    "from_node": network.node_ids[network.tail[index]],
                    "to_node": network.node_ids[network.head[index]],
                    "longitude": longitude,
                    "latitude": latitude,
                    "lanes": int(network.lanes[index]),
                    "road_class": str(network.road_class[index]),
                },
            )
            for index, (longitude, latitude) in enumerate(network.midpoints.tolist())
        ]
        operations.register(self._service, registrations, "demo")

    def _send(self, day: int, counts: Floats, slots: slice) -> None:
        first = self._calendar.start_of(day) + slots.start
        batch = CountBatch.from_grid(self._traffic.segment_ids, first, counts[:, slots])
        with self._service.store.write() as transaction:
            write_counts(transaction, self._service.register, [batch], time.time())
        self._service.metrics.counts_accepted.labels("demo").inc(len(batch))
        self._service.sync()

    def _send_incidents(self, days: range, slots: slice) -> None:
        rows, seconds = [], []
        for day in days:
            incidents = self._traffic.incidents(day)
            slot = incidents.second // INTERVAL_SECONDS
            due = (slots.start <= slot) & (slot < slots.stop)
            rows.append(incidents.segment[due])
            seconds.append(self._calendar.start_of(day) * INTERVAL_SECONDS + incidents.second[due])
        ids = [self._traffic.segment_ids[row] for row in np.concatenate(rows)]
        with self._service.store.write() as transaction:
            stored_rows = self._service.register.rows(transaction, ids)
            add_incidents(transaction, stored_rows, np.concatenate(seconds) * 1_000_000)

    def _break_a_model(self) -> None:
        service = self._service
        with service.supervisor.paused() as epoch:
            trainer = Trainer(service.settings, service.store, self._calendar, epoch or 0)
            rows = np.array([trainer.fleet.segments.rows[self.broken_model]])
            ruined = scramble(trainer.fleet.own_weights(rows), np.random.default_rng(0))
            trainer.fleet.models.install(rows, ruined, Source.ADAPTED)
            trainer.save([])
        log.info("scrambled the weights of %r: watch it being repaired", self.broken_model)


def run_town(
    service: Service, seconds_per_interval: float, on_ready: Callable[[Town], None]
) -> None:
    def run() -> None:
        town = Town(service)
        town.fast_forward()
        on_ready(town)
        town.stream(seconds_per_interval, service.stopping.wait)

    threading.Thread(target=run, name="town", daemon=True).start()


def rehearse(folder: Path) -> None:
    """Two days of the town through every compiled kernel, which leaves them in Numba's cache."""
    service = Service(demo_settings(folder))
    try:
        Town(service).fast_forward(days=2)
        epoch = service.leadership.contend() or 0
        trainer = Trainer(service.settings, service.store, service.fleet.calendar, epoch)
        operations.ask_trainer(service, "demo", row=0)
        while trainer.step():
            pass
        service.sync()
        service.publisher.publish(epoch)
        service.board.replies(np.arange(1), steps=SLOTS_PER_DAY)
        service.metrics.render()
        if service.network:
            service.network.warm_up()
    finally:
        service.close()
