"""One replica of the service: its parts, and the threads that keep them going."""

import logging
import threading
import time
from collections.abc import Callable

import numpy as np

from monitoring.metrics import FleetStatus, Metrics
from monitoring.repairs import escalated
from monitoring.sensors import Flag
from service.board import Board
from service.calendar import time_zone
from service.counts import INTERVAL_SECONDS
from service.engine.fleet import Fleet
from service.engine.models import Source
from service.incidents.desk import RiskDesk
from service.incidents.intake import IncidentIntake
from service.intake import Delivery, Intake
from service.kafka.consumer import Consumer, Handler
from service.kafka.producer import Producer
from service.messages import CountDecoder
from service.publisher import Publisher
from service.roads import attach_network, place_detectors
from service.settings import Settings
from service.store.database import STORE_ERRORS, Deposed, cause_of
from service.store.follower import Follower
from service.store.leadership import Leadership
from service.store.opening import open_store, settle_timezone, store_calendar
from service.store.segments import Register
from service.trainer.supervisor import Supervisor
from service.usual import UsualCounts

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.settings, self.clock = settings, clock
        self.store = open_store(settings)
        self.store_up = True
        self.leadership = Leadership(self.store)
        if self.store.is_sqlite and self.leadership.contend() is None:
            raise OSError(f"another Roadcast process is using {settings.store_name}")
        zone = settle_timezone(self.store, settings.timezone)
        self.zone = time_zone(zone) if zone else None
        """What a timestamp without an offset is read in. With none, it is refused."""
        self.follower = Follower(self.store, store_calendar(self.store, settings))
        self.board = Board(self.follower, clock)
        self.usual = UsualCounts(self.follower)
        self.register = Register()
        self.decoder = CountDecoder(settings, self.zone)
        self.intake = Intake(settings, self.follower, self.register, clock)
        self.incident_intake = IncidentIntake(self)
        self.risk_desk = RiskDesk(self.store, settings.incident_retention_days)
        self.metrics = Metrics(self.status)
        self.supervisor = Supervisor(settings, self.leadership, self.metrics.trainer_restarts.inc)
        self._producer = Producer(settings, self.metrics) if settings.kafka_bootstrap else None
        self._consumer = self._producer and Consumer(
            settings, self.store, self._handlers(), self._producer, self.metrics
        )
        self.publisher = Publisher(self.store, self.follower, self.board, self._producer)
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._started_at = clock()
        self.follower.catch_up()
        self.network = attach_network(self.fleet, settings)

    @property
    def fleet(self) -> Fleet:
        """Hold `follower.lock` to see it whole."""
        return self.follower.fleet

    def start(self) -> None:
        self._every(0.1, "follower", self.sync)
        self._every(0.1, "publisher", lambda: self.publisher.tick(self.leadership.epoch))
        self._every(1.0, "supervisor", self.supervisor.tick)
        if network := self.network:
            threading.Thread(target=network.warm_up, name="network", daemon=True).start()
            self._every(5.0, "placer", lambda: place_detectors(network, self.follower, self.store))
        if consumer := self._consumer:
            self._every(1.0, "consumer", lambda: consumer.run(self.stopping))

    def close(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join(timeout=10)
        self.supervisor.close()
        if self._producer:
            self._producer.close()
        self.store.close()

    def sync(self) -> None:
        """See everything that has been committed, by this replica or any other."""
        try:
            self.follower.catch_up()
        except STORE_ERRORS:
            self.store_up = False
            raise
        self.store_up = True

    def sync_if_behind(self) -> None:
        """For requests that only read, of which any number may come at once."""
        if self.store.revision() > self.follower.log_revision:
            self.sync()

    def accept(self, delivery: Delivery) -> None:
        """Returns once the delivery is durable and shows in this replica's forecasts."""
        if delivery.is_worth_writing:
            with self.store.write() as transaction:
                delivery.write(transaction)
        delivery.tally(self.metrics, "http")
        self.sync()

    def status(self) -> FleetStatus:
        with self.follower.lock:
            fleet, rows = self.fleet, self.fleet.segments.active()
            ids, repairs = fleet.segments.ids, fleet.repairs.records[rows]
            cursor, stream = fleet.progress.cursor, fleet.clock.state
            sensors = self.board.issued.records["sensor"][rows]
            lag = max(stream.time - cursor, 0) if cursor >= max(stream.imported_through, 1) else 0
            return FleetStatus(
                segment_ids=ids if len(rows) == len(ids) else [ids[row] for row in rows],
                scores=fleet.scores.records,
                score_rows=rows,
                sensor_states=np.where(fleet.expected_to_report(rows), sensors, Flag.OK),
                on_fallback=fleet.models.table.records["source"][rows] == Source.FALLBACK,
                escalated=escalated(repairs, cursor)
                & (repairs["raced_at"] > stream.imported_through),
                feed_silence_seconds=self.clock() - (stream.heard_at or self._started_at),
                stream_time_seconds=stream.time * INTERVAL_SECONDS,
                trainer_lag_seconds=lag * INTERVAL_SECONDS,
                store_up=self.store_up and self.store.takes_writes,
                leader=self.leadership.epoch is not None,
                broker_up=self._consumer.broker_up if self._consumer else None,
                consumer_lag=self._consumer.lag if self._consumer else 0,
                retrains=fleet.progress.retrains,
                repairs=fleet.progress.repairs,
                lasting_changes=fleet.progress.lasting_changes,
            )

    def _handlers(self) -> dict[str, Handler]:
        return {
            self.settings.kafka_counts_topic: lambda records: self.intake.admit(
                self.decoder.decode_records(records)
            ),
            self.settings.kafka_incidents_topic: self.incident_intake.admit_records,
        }

    def _every(self, seconds: float, name: str, work: Callable[[], None]) -> None:
        def loop() -> None:
            while not self.stopping.is_set():
                try:
                    work()
                except (*STORE_ERRORS, Deposed) as error:
                    log.warning("the %s is waiting for the store: %s", name, cause_of(error))
                    self.stopping.wait(1)
                except Exception:
                    log.exception("the %s failed, and will try again", name)
                    self.stopping.wait(1)
                self.stopping.wait(seconds)

        self._threads.append(threading.Thread(target=loop, name=name, daemon=True))
        self._threads[-1].start()
