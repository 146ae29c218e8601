"""Three replicas on real Kafka and PostgreSQL, fed without pause while things are broken."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date

import httpx
import numpy as np
import psycopg
from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from service.calendar import date_of
from tests.support.counts import MONDAY, START, calm_city, messages, stamp
from tests.support.processes import Server, eventually

SEGMENTS, MAX_DAYS = 40, 360
POSTED = 3
"""So many segments report over HTTP, and the rest through Kafka."""
STEP = 16
"""Intervals sent at a time."""
BACKLOG_DAYS = 2
"""The feed waits rather than get further ahead of training, so a slow machine can finish."""
FAULTS = (
    "kill_during_ingest",
    "kill_during_commit",
    "kill_during_retraining",
    "freeze_during_commit",
    "freeze_leader",
    "restart_broker",
    "restart_database",
    "leave_and_join",
    "add_a_partition",
)


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)
    takeover_seconds: list = field(default_factory=list)
    """From a leader's kill or freeze until its successor's trainer has saved some work."""
    predictions_asked: int = 0
    predictions_failed: list = field(default_factory=list)
    days: int = 0
    counts_sent: int = 0
    counts_wrong: int = 0
    segments_retrained_once_a_day: int = 0
    days_retrained_once: bool = False
    forecast_difference: float = 0.0
    """The most that any replica differs from one started afresh on the stored counts."""
    last_forecasts_published: int = 0
    leaders: int = 0

    @property
    def failures(self):
        checks = {
            "stored counts differ from those sent": self.counts_wrong,
            "/predict failed on a surviving replica": self.predictions_failed,
            "a day was skipped or trained twice": not self.days_retrained_once,
            "a segment missed a day": self.segments_retrained_once_a_day != SEGMENTS,
            # Forecasts are rounded to a tenth, and sums round differently in different blocks.
            "a replica's forecasts have drifted": self.forecast_difference > 0.25,
            "the last forecasts are not on Kafka": self.last_forecasts_published != SEGMENTS,
            "there is not exactly one leader": self.leaders != 1,
        }
        return [what for what, happened in checks.items() if happened]


def schedule(size, seed):
    """Every kind of fault in turn, in a new order each round."""
    rng, kinds = random.Random(seed), []
    while len(kinds) < size:
        kinds += rng.sample(FAULTS, len(FAULTS))
    return kinds[:size]


class FaultRun:
    def __init__(self, folder, broker, postgres, seed):
        self._folder, self._broker, self._postgres = folder, broker, postgres
        self._rng, self._outcome = random.Random(seed), Outcome()
        self._settings = broker.fresh_settings() | postgres.fresh_settings()
        self._topic, self._schema = (
            self._settings["kafka_counts_topic"],
            self._settings["deployment"],
        )
        self._ids, self._grid = calm_city(SEGMENTS, MAX_DAYS, seed)
        self._replicas = {name: self._replica(name) for name in "abc"}
        self._serving, self._struck = set(), Counter()
        self._sent, self._days_trained, self._partitions = 0, 0, 3
        self._finishing = threading.Event()

    def run(self, faults, on_fault=lambda kind: None):
        with ExitStack() as stack:
            for replica in self._replicas.values():
                stack.callback(replica.start(wait=False).kill)
            for replica in self._replicas.values():
                self._serving.add(replica.wait())
            stack.callback(self._finishing.set)
            senders = [_in_background(self._produce), _in_background(self._post)]
            for replica in self._serving:
                eventually(lambda r=replica: r.get("/status")["segments"] == SEGMENTS)
            askers = [_in_background(self._ask, replica) for replica in self._serving]
            for kind in faults:
                on_fault(kind)
                getattr(self, kind)()
                self._outcome.faults[kind] += 1
                time.sleep(self._rng.uniform(0, 2))
            self._finishing.set()
            for thread in senders + askers:
                thread.join()
            self._inspect()
        return self._outcome

    def kill_during_ingest(self):
        victim, leader, sent = self._any_replica(), self._leader(), self._sent
        eventually(lambda: self._sent > sent, every=0.02)
        time.sleep(self._rng.uniform(0, 0.1))
        self._kill_and_restart(victim, was_leader=victim is leader)

    def kill_during_commit(self):
        with self._caught_committing() as replica:
            self._strike(replica)
            replica.kill()
        self._serving.add(replica.start())

    def kill_during_retraining(self):
        def is_retraining():
            progress = self._head("progress") or {}
            return 0 < progress.get("open_day", 0) < progress.get("cursor", 0) // 96

        self._wait_for_trainer()
        leader = self._leader()
        eventually(is_retraining, every=0.1)
        self._kill_and_restart(leader, was_leader=True)

    def freeze_during_commit(self):
        """It keeps the write lock, so the others can do nothing until they have thrown it out."""
        with ExitStack() as stack:
            with self._caught_committing() as replica:
                stack.enter_context(self._frozen(replica))
            revision = self._head("revision")
            eventually(lambda: self._head("revision") > revision)

    def freeze_leader(self):
        with self._frozen(self._leader()):
            self._time_takeover()

    def restart_broker(self):
        self._broker.stop()
        self._broker.start()

    def restart_database(self):
        self._postgres.stop()
        time.sleep(self._rng.uniform(0, 4))
        self._postgres.start()

    def leave_and_join(self):
        replica = self._any_replica()
        self._strike(replica)
        assert replica.stop() == 0, replica.log
        self._serving.add(replica.start())

    def add_a_partition(self):
        def grow():
            with suppress(KafkaError), self._broker.admin() as admin:
                admin.create_partitions({self._topic: self._partitions + 1})
                return True

        eventually(grow)
        self._partitions += 1

    def _replica(self, name):
        named = f"{self._settings['database_url']}?application_name={name}"
        return Server(self._folder / name, **self._settings | {"database_url": named})

    def _any_replica(self):
        return self._rng.choice(list(self._replicas.values()))

    def _strike(self, replica):
        self._serving.remove(replica)
        self._struck[replica] += 1

    def _leaders(self):
        return [replica for replica in self._serving if replica.get("/status")["leader"]]

    def _leader(self):
        return eventually(lambda: len(found := self._leaders()) == 1 and found[0], every=0.5)

    def _time_takeover(self):
        began = time.monotonic()
        self._leader()
        self._wait_for_trainer()
        self._outcome.takeover_seconds.append(round(time.monotonic() - began, 1))

    def _wait_for_trainer(self):
        progress = self._head("progress")
        eventually(lambda: self._head("progress") != progress, every=0.5)

    def _head(self, column):
        return self._postgres.execute(f"SELECT {column} FROM {self._schema}.head")[0][0]

    def _kill_and_restart(self, replica, was_leader):
        self._strike(replica)
        replica.kill()
        replica.start(wait=False)
        if was_leader:
            self._time_takeover()
        self._serving.add(replica.wait())

    @contextmanager
    def _frozen(self, replica):
        self._strike(replica)
        with replica.frozen():
            yield
        self._serving.add(replica)

    @contextmanager
    def _caught_committing(self):
        """A replica that has written counts and offsets, and is kept from its commit."""
        waiting = f"""
            SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE relation = '{self._schema}.holds'::regclass AND NOT granted"""
        with psycopg.connect(self._postgres.url) as blocker:
            blocker.execute(f"LOCK {self._schema}.holds IN EXCLUSIVE MODE")
            yield self._replicas[eventually(lambda: self._postgres.execute(waiting))[0][0]]

    def _step(self, rows, first):
        return messages(self._ids[rows], self._grid[rows, first : first + STEP], START + first)

    def _produce(self):
        """Keyed, unkeyed and oddly keyed. The first segment's counts come wrong, then corrected."""
        producer = KafkaProducer(bootstrap_servers=self._broker.address, metadata_max_age_ms=2000)
        # It ends at noon, when it is plain which days are due.
        while not (self._finishing.is_set() and self._sent % 96 == 48):
            records = []
            for index, message in enumerate(self._step(slice(POSTED, None), self._sent)):
                if message["segment_id"] == self._ids[POSTED]:
                    records += [(message | {"count": 1}, None, 0), (message, None, 0)]
                else:
                    keys = (None, message["segment_id"].encode(), b"%d" % self._sent)
                    records.append((message, keys[index % 3], None))
            eventually(lambda records=records: _delivered(producer, self._topic, records))
            self._sent += STEP
            while (
                not self._finishing.wait(2) and self._sent // 96 > self._days_trained + BACKLOG_DAYS
            ):
                pass
        producer.close()
        self._outcome.days = self._sent // 96

    def _post(self):
        """To whichever replica answers, as through a load balancer."""

        def acknowledged(body):
            url = random.choice(list(self._replicas.values())).url
            with suppress(httpx.TransportError):
                return client.post(f"{url}/counts", json=body).is_success

        posted = 0
        with httpx.Client(timeout=3) as client:
            while not self._outcome.days or posted < self._sent:
                if posted < self._sent:
                    body = self._step(slice(POSTED), posted)
                    eventually(lambda body=body: acknowledged(body), every=0.2)
                    posted += STEP
                else:
                    time.sleep(0.1)

    def _ask(self, replica):
        """A request counts unless the replica itself was struck before it could answer."""
        while not self._finishing.wait(1):
            struck = self._struck[replica]
            if replica not in self._serving:
                continue
            try:
                model = replica.get("/predict", segment_id=random.choice(self._ids))["model"]
                if day := model["trained_through"]:
                    self._days_trained = (date.fromisoformat(day) - date_of(MONDAY)).days + 1
            except httpx.HTTPError as error:
                if self._struck[replica] != struck:
                    continue
                self._outcome.predictions_failed.append(repr(error))
            self._outcome.predictions_asked += 1

    def _inspect(self):
        outcome, grid, one = self._outcome, self._grid[:, : self._sent], self._replicas["a"]
        with self._broker.reader() as reader:
            ends = reader.end_offsets(
                [TopicPartition(self._topic, n) for n in range(self._partitions)]
            )
        read = f"SELECT sum(next_offset) FROM {self._schema}.offsets WHERE topic = '{self._topic}'"
        eventually(lambda: self._postgres.execute(read)[0][0] == sum(ends.values()))
        with self._replica("afresh") as afresh:
            for replica in (afresh, *self._serving):
                replica.settle()
            expected = _forecasts(afresh)
            differences = [np.abs(_forecasts(each) - expected).max() for each in self._serving]
            self._serving.add(afresh)
            outcome.leaders = len(self._leaders())
        outcome.forecast_difference = float(max(differences))

        span = {"from": stamp(START), "to": stamp(START + self._sent)}
        outcome.counts_sent = grid.size
        for name, sent in zip(self._ids, grid, strict=True):
            stored = one.stored(name, **span)
            outcome.counts_wrong += (
                int((stored != sent).sum()) if len(stored) == len(sent) else len(sent)
            )
        retrains = one.get("/events", kind="retrain", limit=5000)["events"]
        due = [date_of(MONDAY + day).isoformat() for day in reversed(range(outcome.days))]
        outcome.days_retrained_once = [event["figures"]["day"] for event in retrains] == due
        segments = one.get("/segments")["segments"]
        outcome.segments_retrained_once_a_day = sum(s["retrains"] == outcome.days for s in segments)
        with suppress(AssertionError):
            eventually(lambda: self._count_last_forecasts() == SEGMENTS, seconds=30, every=2)

    def _count_last_forecasts(self):
        last = stamp(START + self._sent - 1)
        records = self._broker.read(self._settings["kafka_forecasts_topic"])
        found = {record.key for record in records if json.loads(record.value)["origin"] == last}
        self._outcome.last_forecasts_published = len(found)
        return len(found)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _delivered(producer, topic, records):
    with suppress(KafkaError):
        futures = [
            producer.send(topic, json.dumps(message).encode(), key, partition=partition)
            for message, key, partition in records
        ]
        producer.flush()
        return all(future.succeeded() for future in futures)


def _forecasts(replica):
    predictions = sorted(replica.post("/predict", {})["predictions"], key=lambda p: p["segment_id"])
    return np.array([[step["count"] for step in each["forecast"]] for each in predictions])
