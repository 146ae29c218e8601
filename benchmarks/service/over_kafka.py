"""Catching up on a backlog, and a burst, through a real broker."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Producer

from benchmarks.results import Result
from benchmarks.service.fleet import Fleet
from service.store.sources import read_offsets
from tests.support.counts import stamp
from tests.support.processes import eventually

BACKLOG = 1_000_000


def catch_up(fleet: Fleet, folder: Path) -> Iterator[Result]:
    settings = fleet.server.settings
    intervals = min(BACKLOG // fleet.size, 96 * 30)
    total = intervals * fleet.size
    with fleet.training_aside():
        ours = total / _deliver(fleet, intervals)
        state = ["--state", folder / "peer"]
        for name, options in {
            "river Holt-Winters, saved at each poll": state,
            "river Holt-Winters, saved every 5 s": [*state, "--commit-seconds", "5"],
            "kafka-python, doing nothing": ["--commit-seconds", "5"],
        }.items():
            source = [settings["kafka_bootstrap"], settings["kafka_counts_topic"], str(total)]
            command = [sys.executable, "-m", "benchmarks.service.kafka_peer", *source, *options]
            peer = float(subprocess.check_output(command))
            yield Result("Kafka catch-up", fleet.size, ours, "counts/s", name, peer)
        bursts = sorted(_deliver(fleet, 1) for _ in range(3))
        yield Result("From a Kafka burst to every forecast", fleet.size, bursts[1], "s")


def _deliver(fleet: Fleet, intervals: int) -> float:
    """Seconds until the counts are durable and every forecast is fresh.

    They are sent in one transaction, so the service sees none until the sender has finished.
    """
    settings = fleet.server.settings
    options = {"transactional.id": "bench", "transaction.timeout.ms": 600_000, "log_level": 0}
    producer = Producer({"bootstrap.servers": settings["kafka_bootstrap"], **options})
    producer.init_transactions()
    producer.begin_transaction()
    for _ in range(intervals):
        for name, message in zip(fleet.ids, fleet.next_burst(), strict=True):
            producer.produce(settings["kafka_counts_topic"], message, name)
        if len(producer) > 20_000 or fleet.size > 20_000:
            producer.flush()
    producer.flush()
    time.sleep(2 + fleet.size / 10_000)  # for the last delivery's forecasts to have been published
    store = fleet.open_store()

    def stored() -> int:
        with store.read() as connection:
            return sum(read_offsets(connection).values())

    expected, last = stored() + intervals * fleet.size, stamp(fleet.next_interval - 1).encode()
    started = time.perf_counter()
    producer.commit_transaction()
    eventually(lambda: stored() >= expected, seconds=600, every=0.02)
    while True:
        reply = fleet.server.http.post("/predict", json={}).content
        took = time.perf_counter() - started
        if reply.count(b'"last_count_at":"%b"' % last) == fleet.size:
            store.close()
            return took
