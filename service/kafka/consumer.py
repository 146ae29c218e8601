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
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaError
from prometheus_client import Counter

from monitoring.metrics import Metrics
from service.engine.events import Event, Kind
from service.intake import Delivery
from service.kafka.producer import Producer
from service.kafka.progress import hold_for_backlogs, name_of
from service.messages import RegistryUnavailable
from service.settings import Settings
from service.store.database import STORE_ERRORS, Store, cause_of
from service.store.journal import record
from service.store.sources import OffsetsMoved, advance_offsets, read_offsets

Handler = Callable[[Sequence[bytes | None]], Delivery]
Polled = Mapping[TopicPartition, list[Any]]
PROBE_SECONDS = 2
TIMEOUT_MS = 3000
JOIN_SECONDS = 20
"""A group that has not formed by then counts as a broker that is down."""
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
        self._settings, self._store, self._handlers = settings, store, handlers
        self._producer, self._metrics = producer, metrics
        self._stored: dict[TopicPartition, int | None] = {}
        self._ends: dict[TopicPartition, int] = {}
        self._refused: dict[TopicPartition, int] = {}
        """The last record whose rejection has gone out, so that retries do not repeat it."""
        self._surprises: dict[TopicPartition, tuple[Counter, str]] = {}
        self._holding = True
        self._probed_at = time.monotonic()

    @property
    def lag(self) -> int:
        ends = self._ends
        return sum(max(ends.get(p, 0) - (at or 0), 0) for p, at in self._stored.items())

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
        assignor = _Everything if self._store.is_sqlite else RoundRobinPartitionAssignor
        self._kafka = KafkaConsumer(
            **self._settings.client_options(),
            group_id=self._settings.kafka_group or self._settings.deployment,
            partition_assignment_strategy=[assignor],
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
                    log.warning("ingest will try again: %s", cause_of(error))
                    self._membership.misplaced = True
                    stop.wait(1)
        finally:
            self._kafka.close(autocommit=False, timeout_ms=TIMEOUT_MS)

    def _poll(self) -> None:
        # kafka-python discards a join that ends between polls, so nothing else is done until then.
        polled = self._kafka.poll(timeout_ms=1000 if self._membership.joining else 250)
        if self._membership.joining:
            if time.monotonic() - self._probed_at > JOIN_SECONDS:
                self.broker_up = False
                # kafka-python reports a refused password only as a closed socket.
                hint = "is it up, and are the protocol, user and password right?"
                log.warning("cannot join the group at %s: %s", self._settings.kafka_bootstrap, hint)
        elif self._membership.misplaced:
            self._go_to_stored_offsets()
        else:
            for topic in {partition.topic for partition in polled}:
                self._store_records(topic, {p: r for p, r in polled.items() if p.topic == topic})
            if time.monotonic() - self._probed_at > PROBE_SECONDS:
                self._probe()

    def _go_to_stored_offsets(self) -> None:
        self._membership.misplaced = False
        with self._store.read() as connection:
            offsets = read_offsets(connection)
        self._stored = {partition: offsets.get(partition) for partition in self._kafka.assignment()}
        self._surprises, self._holding = {}, True
        for partition, offset in self._stored.items():
            if offset is not None:
                self._kafka.seek(partition, offset)
                continue
            self._kafka.seek_to_beginning(partition)
            if self._kafka.committed(partition, timeout_ms=TIMEOUT_MS):
                what = "is new to the store but not to the group: reading it again"
                self._surprises[partition] = self._metrics.replays, what
        self._probe()

    def _store_records(self, topic: str, polled: Polled) -> None:
        records = list(chain.from_iterable(polled.values()))
        delivery = self._handlers[topic]([record.value for record in records])
        for partition, batch in polled.items():
            self._check_continuity(partition, batch[0].offset)
        self._pass_on_rejects(records, delivery)
        if self.broker_up:
            self._look_at_ends()
        offsets = {partition: batch[-1].offset + 1 for partition, batch in polled.items()}
        self._commit(offsets, delivery, _intervals_reached(polled, delivery))
        delivery.tally(self._metrics, "kafka")

    def _pass_on_rejects(self, records: Sequence[Any], delivery: Delivery) -> None:
        before, notices = dict(self._refused), []
        for reject in delivery.rejects:
            refused = records[reject.index]
            partition = TopicPartition(refused.topic, refused.partition)
            if refused.offset > before.get(partition, -1):
                self._refused[partition] = refused.offset
                notices.append((refused, reject))
        self._producer.rejects(notices)

    def _check_continuity(self, partition: TopicPartition, offset: int) -> None:
        expected = self._stored[partition]
        if expected is None or offset == expected:
            return
        if offset < expected:
            what = f"went back from {expected} to {offset}: reading it again"
            self._surprises[partition] = self._metrics.replays, what
            return
        # Compaction and transactions skip offsets too, so only the log's start proves a loss.
        start = self._kafka.beginning_offsets([partition], TIMEOUT_MS)[partition]
        if start > expected:
            what = f"lost offsets {expected} to {start - 1} to retention"
            self._surprises[partition] = self._metrics.offset_gaps, what

    def _probe(self) -> None:
        """A poll is silent about a broker that is down, and about offsets that hold no record."""
        self._look_at_ends()
        self._probed_at = time.monotonic()
        if not self.broker_up:
            return
        moved = {}
        for partition, stored in self._stored.items():
            if stored != self._ends.get(partition):
                position = self._kafka.position(partition, TIMEOUT_MS)
                if position not in (None, stored):
                    self._check_continuity(partition, position)
                    moved[partition] = position
        if moved or self._holding or self.lag:
            self._commit(moved, None, {})

    def _look_at_ends(self) -> None:
        try:
            counts = self._producer.partitions(self._settings.kafka_counts_topic)
            self._ends = self._kafka.end_offsets([*{*counts, *self._stored}], TIMEOUT_MS)
            self.broker_up = True
        except (KafkaError, KeyError) as error:  # KeyError: a partition with no known leader
            log.warning("cannot read %s: %r", self._settings.kafka_counts_topic, error)
            self.broker_up = False

    def _commit(
        self,
        offsets: Mapping[TopicPartition, int],
        delivery: Delivery | None,
        reached: Mapping[TopicPartition, int],
    ) -> None:
        surprises = {p: self._surprises.pop(p) for p in offsets if p in self._surprises}
        events = [Event(Kind.KAFKA, f"{name_of(p)} {what}") for p, (_, what) in surprises.items()]
        topic = self._settings.kafka_counts_topic
        ends = {partition: end for partition, end in self._ends.items() if partition.topic == topic}
        with self._store.write() as transaction:
            advance_offsets(transaction, self._stored, offsets)
            if delivery:
                delivery.write(transaction)
            record(transaction, events)
            self._holding = hold_for_backlogs(transaction, ends, self._stored, reached)
        self._stored |= offsets
        self._refused = {p: at for p, at in self._refused.items() if p not in offsets}
        for event, (counter, _) in zip(events, surprises.values(), strict=True):
            log.error("%s", event.reason)
            counter.inc()
        if offsets:
            self._kafka.commit_async({p: OffsetAndMetadata(at) for p, at in offsets.items()})


def _intervals_reached(polled: Polled, delivery: Delivery) -> dict[TopicPartition, int]:
    """The median of each partition's last few, which one stray timestamp cannot move."""
    reached, start = {}, 0
    for partition, batch in polled.items():
        own = (delivery.sources >= start) & (delivery.sources < start + len(batch))
        if delivery.intervals is not None and own.any():
            reached[partition] = int(np.median(delivery.intervals[own][-99:]))
        start += len(batch)
    return reached


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called on kafka-python's own thread, where work would block the heartbeats."""

    joining = True
    misplaced = True

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.joining = True

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.misplaced, self.joining = True, False


class _Everything(RangePartitionAssignor):  # type: ignore[misc]
    """A SQLite store has no replicas. Another member of its group must not take half its counts."""

    name = "everything"

    @classmethod
    def assign(cls, cluster: Any, members: Sequence[Any]) -> dict[str, Any]:
        alone = RangePartitionAssignor.assign
        return {member.member_id: alone(cluster, [member])[member.member_id] for member in members}
