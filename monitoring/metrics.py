"""Prometheus metrics. The number of series does not grow with the fleet.

Counters and histograms belong to one process, and are summed over replicas. Everything in
`FleetStatus` is read when Prometheus asks, and every replica gives the same fleet figures.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import SupportsFloat
from urllib.parse import quote

import numpy as np
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from learners.arrays import Bools, Floats, Ints, Records
from monitoring.accuracy import FORECASTERS, Accuracy
from monitoring.scores import summarise
from monitoring.sensors import SENSOR_STATES, SILENT, Flag

WORST_SEGMENTS = 20
_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


@dataclass(frozen=True)
class FleetStatus:
    """The service at one moment. Arrays have a row for each segment that is not retired."""

    segment_ids: Sequence[str]
    scores: Records
    sensor_states: Ints
    """Indexes into `SENSOR_STATES`."""
    on_fallback: Bools
    escalated: Bools
    feed_silence_seconds: float = 0
    """Wall time since any count was stored."""
    stream_time_seconds: float = 0
    """Where the stream has got to, as Unix time. 0 before the first count."""
    trainer_lag_seconds: float = 0
    """How much settled stream time the trainer has yet to judge and train on."""
    store_up: bool = True
    leader: bool = True
    """Whether this process is the one that trains."""
    broker_up: bool | None = None
    """None when no broker is configured."""
    consumer_lag: int = 0
    """Records waiting in this process's partitions."""
    retrains: Mapping[str, int] = field(default_factory=dict)
    """Daily retrains of the shared weights so far, by outcome: "accepted" or "refused"."""
    repairs: Mapping[str, int] = field(default_factory=dict)
    """Repair races so far, by winner, with "failed" for none."""
    lasting_changes: int = 0
    score_rows: Ints | None = None
    """Which rows of `scores` are the segments', if it also holds retired ones."""


class Metrics:
    """Label values must come from fixed sets, such as route templates, and never from input."""

    content_type = CONTENT_TYPE_LATEST

    def __init__(
        self, status: Callable[[], FleetStatus], worst_segments: int = WORST_SEGMENTS
    ) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_FleetCollector(status, worst_segments))
        ProcessCollector(registry=self.registry)
        self.counts_accepted = self._counter("counts_accepted", "Counts stored.", "source")
        self.counts_rejected = self._counter(
            "counts_rejected", "Records refused.", "source", "reason"
        )
        self.forecasts_published = self._counter("forecasts_published", "Forecasts sent to Kafka.")
        self.offset_gaps = self._counter(
            "kafka_offset_gaps", "Times that unread records had left the broker's retention."
        )
        self.replays = self._counter(
            "kafka_replays", "Times that a partition was read again from its start."
        )
        self.trainer_restarts = self._counter("trainer_restarts", "Times that the trainer died.")
        self.request_seconds = Histogram(
            "roadcast_request_seconds",
            "Time taken to answer HTTP requests.",
            ["route", "status"],
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )

    def render(self) -> bytes:
        return generate_latest(self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"roadcast_{name}", meaning, labels, registry=self.registry)


class _FleetCollector(Collector):
    def __init__(self, status: Callable[[], FleetStatus], worst_segments: int) -> None:
        self._status, self._limit = status, worst_segments

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        summary = summarise(status.scores, status.score_rows)
        yield from _service_metrics(status)
        yield from _accuracy_metrics(summary.fleet)
        yield from self._segment_metrics(status, summary.badness)

    def _segment_metrics(self, status: FleetStatus, badness: Floats) -> Iterator[Metric]:
        def names(row: int) -> tuple[str, str]:
            # Alert templates cannot escape a path, so the link's form of the id is a label too.
            return status.segment_ids[row], quote(status.segment_ids[row], safe="")

        labels = ("segment_id", "segment_path")
        states = status.sensor_states
        broken = np.flatnonzero(np.isin(states, (Flag.DEAD, Flag.STUCK, Flag.IMPOSSIBLE)))
        # In order of row, so that the same segments stay listed and their alerts can mature.
        faulty = np.concatenate([broken, np.flatnonzero(states == SILENT)])[: self._limit]
        yield _gauges(
            "segment_sensor_fault",
            "1 for each of the first faulty sensors.",
            (*labels, "state"),
            (((*names(row), SENSOR_STATES[states[row]]), 1) for row in faulty),
        )
        yield _gauges(
            "segment_repair_escalated",
            "1 for each of the first segments whose repairs keep failing.",
            labels,
            ((names(row), 1) for row in np.flatnonzero(status.escalated)[: self._limit]),
        )
        kept = min(self._limit, len(badness))
        worst = np.argpartition(-badness, kept - 1)[:kept]
        yield _gauges(
            "segment_error_ratio",
            "Served error over the best reference's, for the worst segments.",
            labels,
            ((names(row), badness[row]) for row in worst if badness[row] > 0),
        )


def _service_metrics(status: FleetStatus) -> Iterator[Metric]:
    for name, meaning, value in (
        ("segments", "Segments served.", len(status.segment_ids)),
        ("segments_on_fallback", "Segments awaiting a repair.", status.on_fallback.sum()),
        ("segments_escalated", "Segments whose repairs keep failing.", status.escalated.sum()),
        ("feed_silence_seconds", "Time since a count was stored.", status.feed_silence_seconds),
        ("stream_time_seconds", "The stream's Unix time.", status.stream_time_seconds or None),
        ("trainer_lag_seconds", "Stream time not yet judged.", status.trainer_lag_seconds),
        ("store_up", "Whether the store answers.", status.store_up),
        ("leader", "Whether this replica trains.", status.leader),
        ("broker_up", "Whether Kafka answers.", status.broker_up),
        ("consumer_lag_records", "Records not yet read from Kafka.", status.consumer_lag),
    ):
        if value is not None:
            yield GaugeMetricFamily(f"roadcast_{name}", meaning, float(value))
    sensors = np.bincount(status.sensor_states, minlength=len(SENSOR_STATES))
    yield _gauges(
        "sensors",
        "Sensors in each state.",
        ["state"],
        (([state], number) for state, number in zip(SENSOR_STATES, sensors, strict=True)),
    )
    yield CounterMetricFamily(
        "roadcast_lasting_changes", "Roads found at a new level.", status.lasting_changes
    )
    # A series that starts at 1 shows no increase, so the outcomes that alert start at 0.
    for name, meaning, totals in (
        ("retrains", "Daily retrains.", {"accepted": 0, "refused": 0, **status.retrains}),
        ("repairs", "Repair races, by winner.", {"failed": 0, **status.repairs}),
    ):
        family = CounterMetricFamily(f"roadcast_{name}", meaning, labels=["outcome"])
        for outcome, total in totals.items():
            family.add_metric([outcome], total)
        yield family


def _accuracy_metrics(fleet: Accuracy) -> Iterator[Metric]:
    for name, meaning, figures in (
        ("mae", "Rolling mean absolute error, in vehicles.", fleet.mae),
        ("rmse", "Rolling root mean squared error, in vehicles.", fleet.rmse),
        ("bias", "Rolling mean of forecast less count.", fleet.bias),
        ("good_geh_ratio", "Share of forecasts with a GEH under 5.", fleet.good_geh_share),
    ):
        yield _gauges(
            f"forecast_{name}",
            meaning,
            ["forecaster", "step"],
            (
                ([FORECASTERS[forecaster], str(step + 1)], figure)
                for (forecaster, step), figure in np.ndenumerate(figures)
            ),
        )
    yield _gauges(
        "forecast_coverage_ratio",
        "Share of counts inside the 90% interval.",
        ["step"],
        (([str(step)], share) for step, share in enumerate(fleet.coverage, 1)),
    )


def _gauges(
    name: str,
    meaning: str,
    labels: Sequence[str],
    samples: Iterable[tuple[Sequence[str], SupportsFloat]],
) -> Metric:
    family = GaugeMetricFamily(f"roadcast_{name}", meaning, labels=labels)
    for values, sample in samples:
        if not math.isnan(sample):
            family.add_metric(values, float(sample))
    return family
