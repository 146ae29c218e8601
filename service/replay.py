"""Sending a file's records to the service, over HTTP or Kafka, as fast as possible or paced."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Protocol

import polars as pl

from service.client import Client
from service.counts import HOUR_SECONDS, INTERVAL_SECONDS
from service.kafka.settings import KafkaSettings
from service.messages import MessageSettings

RECORDS_AT_ONCE = 20_000


class Sender(Protocol):
    rejected: int
    first_reason: str

    def send(self, records: pl.DataFrame) -> None: ...

    def close(self) -> None: ...


class HttpSender:
    def __init__(self, client: Client, path: str) -> None:
        self.rejected, self.first_reason = 0, ""
        self._client, self._path = client, path

    def send(self, records: pl.DataFrame) -> None:
        refused = self._client.call("POST", self._path, content=records.write_json())["rejected"]
        self.rejected += len(refused)
        if refused and not self.first_reason:
            self.first_reason = refused[0]["reason"]

    def close(self) -> None:
        """Each request was answered only once it was durable."""


class KafkaSender:
    """Keyed by the first column. What the service refuses appears only on its rejected topic."""

    rejected, first_reason = 0, ""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        from service.kafka.producer import connect

        self._producer, self._topic = connect(settings, block_seconds=15), topic
        self._where = settings.kafka_bootstrap

    def send(self, records: pl.DataFrame) -> None:
        from kafka.errors import KafkaError

        keys = records.to_series(0).cast(pl.Binary).to_list()
        values = records.write_ndjson().encode().splitlines()
        try:
            futures = [
                self._producer.send(self._topic, *pair) for pair in zip(values, keys, strict=True)
            ]
            self._producer.flush()
            for future in futures:
                if future.failed():
                    raise future.exception
        except KafkaError as error:
            raise OSError(f"cannot write to {self._topic} at {self._where}: {error}") from None

    def close(self) -> None:
        self._producer.close(timeout=5)


def replay(
    frames: Iterable[pl.DataFrame],
    sender: Sender,
    speed: float | None,
    feed: MessageSettings | None,
) -> Iterator[int]:
    """Frames have `segment_id` and `timestamp`, in time order. Yields how many have been sent."""
    sent = 0
    try:
        for frame in _paced(frames, speed) if speed else frames:
            spelled = _as_in_feed(frame, feed) if feed else frame
            stamped = spelled.with_columns(pl.col(pl.Datetime).dt.to_string("%FT%T%.fZ"))
            for records in stamped.iter_slices(RECORDS_AT_ONCE):
                sender.send(records)
                sent += len(records)
                yield sent
    finally:
        sender.close()


def _as_in_feed(counts: pl.DataFrame, feed: MessageSettings) -> pl.DataFrame:
    """Clean counts, in the names and conventions by which the service will read them."""
    shift = timedelta(seconds=INTERVAL_SECONDS if feed.stamp == "end" else 0)
    scale = HOUR_SECONDS // INTERVAL_SECONDS if feed.per_hour else 1
    columns = {
        feed.segment_field: pl.col("segment_id"),
        feed.time_field: pl.col("timestamp") + shift,
        feed.count_field: pl.col("count") * scale,
    }
    if feed.period_seconds:
        columns[feed.period_field] = pl.lit(INTERVAL_SECONDS)
    return counts.select(**columns)


def _paced(frames: Iterable[pl.DataFrame], speed: float) -> Iterator[pl.DataFrame]:
    began, first = time.monotonic(), None
    for frame in frames:
        for moment in frame.partition_by("timestamp"):
            first = first or moment["timestamp"][0]
            due = began + (moment["timestamp"][0] - first).total_seconds() / speed
            time.sleep(max(due - time.monotonic(), 0))
            yield moment
