"""Records out: forecasts, rejects, and what `roadcast replay` sends."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from monitoring.metrics import Metrics
from service.kafka.settings import KafkaSettings
from service.messages import Reject

WAIT_SECONDS = 5
QUOTED_BYTES = 16_384
"""How much of a rejected record is repeated, so that the notice itself is never too large."""
log = logging.getLogger(__name__)


def connect(settings: KafkaSettings, block_seconds: float = WAIT_SECONDS) -> KafkaProducer:
    compression = settings.kafka_compression
    return KafkaProducer(
        **settings.client_options(),
        compression_type=None if compression == "none" else compression,
        linger_ms=20,
        batch_size=256 << 10,
        max_block_ms=block_seconds * 1000,
    )


class Producer:
    """A topic that cannot be written is logged, and holds up neither ingest nor serving."""

    def __init__(self, settings: KafkaSettings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._kafka = connect(settings)

    def forecasts(self, replies: Iterable[tuple[str, bytes | None]]) -> None:
        keyed = ((segment_id.encode(), reply) for segment_id, reply in replies)
        self._metrics.forecasts_published.inc(
            self._send(self._settings.kafka_forecasts_topic, keyed)
        )

    def rejects(self, refused: Iterable[tuple[Any, Reject]]) -> None:
        notices = (
            (record.key and record.key[:QUOTED_BYTES], _notice(record, reject))
            for record, reject in refused
        )
        self._send(self._settings.kafka_rejected_topic, notices)

    def partitions(self, topic: str) -> list[TopicPartition]:
        """Asked here, as a consumer would wait for ever on a broker that is down."""
        return [TopicPartition(topic, number) for number in self._kafka.partitions_for(topic)]

    def close(self) -> None:
        self._kafka.close(timeout=WAIT_SECONDS)

    def _send(self, topic: str, records: Iterable[tuple[bytes | None, bytes | None]]) -> int:
        """Returns how many the broker took."""
        futures = []
        try:
            for key, value in records:
                futures.append(self._kafka.send(topic, value, key))
            if futures:
                self._kafka.flush(WAIT_SECONDS)
        except KafkaError as error:
            log.warning("cannot write to %s: %s", topic, error)
        if failed := next((future for future in futures if future.failed()), None):
            log.warning("cannot write to %s: %s", topic, failed.exception)
        return sum(future.succeeded() for future in futures)


def _notice(record: Any, reject: Reject) -> bytes:
    value = record.value and record.value[:QUOTED_BYTES].decode(errors="backslashreplace")
    return msgspec.json.encode(
        {
            "reason": reject.reason,
            "cause": reject.cause,
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "rejected_at": datetime.now(UTC),
            "value": value,
        }
    )
