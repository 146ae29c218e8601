"""Records in. The store's offsets are the truth: they are written with the counts, in one commit.

The group's offsets are committed afterwards, only so that Kafka's own tools can show the lag.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError

from monitoring.metrics import Metrics
from service.engine.clock import NEVER
from service.engine.events import Event, Kind
from service.intake import Delivery
from service.kafka.producer import Producer
from service.messages import RegistryUnavailable
from service.settings import Settings
from service.store.database import STORE_ERRORS, Store, Transaction
from service.store.journal import record
from service.store.sources import OffsetsMoved, advance_offsets, read_offsets, set_holds

Handler = Callable[[Sequence[bytes | None]], Delivery]
PROBE_SECONDS = 2
TIMEOUT_MS = 3000
log = logging.getLogger(__name__)


class Consumer:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        handlers: Mapping[str, Handler],
        producer: Producer,
        metrics: Metrics,
    ) -> None:
        self.broker_up = False
        self.lag = 0
        self._settings, self._store, self._handlers = settings, store, handlers
        self._producer, self._metrics = producer, metrics
        self._membership = _Membership()
        self._stored: dict[TopicPartition, int | None] = {}
        self._ends: dict[TopicPartition, int] = {}
        self._reached: dict[TopicPartition, int] = {}
        self._holds: dict[str, int] | None = None
        self._probed_at = 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._consume(stop)
            except Exception as error:
                # kafka-python's poll can spin for ever after an error, so the client is rebuilt.
                log.warning("Kafka: %r", error, exc_info=not isinstance(error, KafkaError))
                self.broker_up = False
                stop.wait(PROBE_SECONDS)

    def _consume(self, stop: threading.Event) -> None:
        self._kafka = KafkaConsumer(
            **self._settings.client_options(),
            group_id=self._settings.kafka_group or self._settings.deployment,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_poll_records=20_000,
            fetch_max_wait_ms=100,
            session_timeout_ms=10_000,
            heartbeat_interval_ms=1000,
        )
        try:
            self._membership = _Membership()
            self._kafka.subscribe(list(self._handlers), listener=self._membership)
            while not stop.is_set():
                try:
                    self._poll()
                except (*STORE_ERRORS, RegistryUnavailable, OffsetsMoved) as error:
                    log.warning("ingest will try again: %s", _first_line(error))
                    self._membership.misplaced = True
                    stop.wait(1)
        finally:
            self._kafka.close(autocommit=False, timeout_ms=TIMEOUT_MS)

    def _poll(self) -> None:
        polled = self._kafka.poll(timeout_ms=250)
        # kafka-python discards a join that ends between polls, so nothing else is done until then.
        if self._membership.joining:
            self.broker_up &= time.monotonic() - self._probed_at < 30
        elif self._membership.misplaced:
            self._go_to_stored_offsets()
        else:
            for topic in {partition.topic for partition in polled}:
                self._store_records(topic, {p: r for p, r in polled.items() if p.topic == topic})
            if time.monotonic() - self._probed_at > PROBE_SECONDS:
                self._probe()

    def _go_to_stored_offsets(self) -> None:
        self._membership.misplaced = False
        partitions = self._kafka.assignment()
        # Asked first, so that a commit by another replica cannot look like a wiped store.
        committed = {p: self._kafka.committed(p, timeout_ms=TIMEOUT_MS) for p in partitions}
        with self._store.read() as connection:
            offsets = read_offsets(connection)
        self._stored = {partition: offsets.get(partition) for partition in partitions}
        for partition, offset in self._stored.items():
            if offset is not None:
                self._kafka.seek(partition, offset)
                continue
            self._kafka.seek_to_beginning(partition)
            if committed[partition]:
                self._metrics.replays.inc()
                self._report(
                    partition, "is new to the store but not to the group: reading it again"
                )
        self._ends, self._holds = {}, None
        self._probe()

    def _store_records(self, topic: str, polled: Mapping[TopicPartition, list[Any]]) -> None:
        records = list(chain.from_iterable(polled.values()))
        delivery = self._handlers[topic]([record.value for record in records])
        reached = {partition: batch[-1].offset + 1 for partition, batch in polled.items()}
        for partition, batch in polled.items():
            self._check_continuity(partition, batch[0].offset)
        self._note_progress(polled, delivery)
        self._producer.rejects((records[reject.index], reject) for reject in delivery.rejects)
        with self._store.write() as transaction:
            advance_offsets(transaction, self._stored, reached)
            delivery.write(transaction)
            self._hold_back(transaction, {**self._stored, **reached})
        self._stored |= reached
        self.broker_up = True
        self._kafka.commit_async({p: OffsetAndMetadata(at) for p, at in reached.items()})
        delivery.tally(self._metrics, "kafka")

    def _check_continuity(self, partition: TopicPartition, offset: int) -> None:
        expected = self._stored[partition]
        if expected is None or offset == expected:
            return
        if offset < expected:
            self._metrics.replays.inc()
            self._ends.pop(partition, None)
            self._report(partition, f"went back from {expected} to {offset}: reading it again")
        # Compaction and transactions skip offsets too, so only the log's start proves a loss.
        elif (
            start := self._kafka.beginning_offsets([partition], TIMEOUT_MS)[partition]
        ) > expected:
            self._metrics.offset_gaps.inc()
            self._report(partition, f"lost offsets {expected} to {start - 1} to retention")

    def _note_progress(
        self, polled: Mapping[TopicPartition, list[Any]], delivery: Delivery
    ) -> None:
        start = 0
        for partition, batch in polled.items():
            self._ends[partition] = self._kafka.highwater(partition) or 0
            own = (delivery.sources >= start) & (delivery.sources < start + len(batch))
            if delivery.intervals is not None and own.any():
                self._reached[partition] = int(np.median(delivery.intervals[own][-99:]))
            start += len(batch)

    def _probe(self) -> None:
        """A poll is silent about a broker that is down, and about partitions it has not reached."""
        partitions = list(self._stored)
        positions = self._stored
        try:
            self._ends = self._kafka.end_offsets(partitions, TIMEOUT_MS) if partitions else {}
            positions = {p: self._kafka.position(p, TIMEOUT_MS) for p in partitions}
            self.broker_up = True
        except (KafkaError, AssertionError):
            self.broker_up = False
        self._probed_at = time.monotonic()
        if self._holds != {} or any(self._lags(positions).values()):
            with self._store.write() as transaction:
                self._hold_back(transaction, positions)
        self.lag = sum(self._lags(positions).values())

    def _lags(self, positions: Mapping[TopicPartition, int | None]) -> dict[TopicPartition, int]:
        return {p: max(self._ends.get(p, 0) - (at or 0), 0) for p, at in positions.items()}

    def _hold_back(
        self, transaction: Transaction, positions: Mapping[TopicPartition, int | None]
    ) -> None:
        """Keep the trainer from closing a day that one of our partitions has yet to deliver."""
        lags = self._lags(positions)
        self._holds = {
            _name(partition): self._reached.get(partition, NEVER)
            for partition, lag in lags.items()
            if lag and partition.topic == self._settings.kafka_counts_topic
        }
        set_holds(transaction, [_name(partition) for partition in lags], self._holds)

    def _report(self, partition: TopicPartition, what: str) -> None:
        log.error("%s %s", _name(partition), what)
        with self._store.write() as transaction:
            record(transaction, [Event(Kind.KAFKA, f"{_name(partition)} {what}")])


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called on kafka-python's own thread, where work would block the heartbeats."""

    joining = True
    misplaced = True

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.joining = True

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.misplaced, self.joining = True, False


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__} {error}".splitlines()[0]
