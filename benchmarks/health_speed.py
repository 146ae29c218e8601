"""What watching the fleet costs, beside doing it with a library object for each segment.

Work that the engine does a block at a time is timed on one block, and scaled.
"""

import time
from collections.abc import Callable, Iterator
from itertools import count

import click
import numpy as np
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from river import metrics, utils

from benchmarks.results import Result, seconds
from benchmarks.running import timing
from learners.timeline import SLOTS_PER_DAY, STEPS, Timeline
from monitoring.drift import CHECK_EVERY_HOURS, find_drift
from monitoring.metrics import FleetStatus, Metrics
from monitoring.scores import SCORES, observe
from monitoring.sensors import check_counts
from service.engine.tables import BLOCK

FIRST_DAY = 20_000
WINDOW_DAYS = 38
UNIT = "CPU ms"


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * seconds(work, repeats=5, clock=time.process_time)


@timing
@click.option("--segments", default=100_000)
def main(segments: int) -> Iterator[Result]:
    blocks = segments / BLOCK
    counts = np.random.default_rng(0).poisson(100, (BLOCK, WINDOW_DAYS * SLOTS_PER_DAY))
    counts, timeline = counts.astype(np.float32), Timeline.regular(FIRST_DAY, WINDOW_DAYS)
    lanes, forecast = np.full(BLOCK, np.nan), np.full((BLOCK, STEPS), 100, np.float32)
    scores, columns, first = np.zeros(BLOCK, SCORES), count(), FIRST_DAY * SLOTS_PER_DAY

    def score() -> None:
        column = next(columns)
        actual, forecasts = counts[:, column], [forecast] * 4
        observe(scores, first + column, actual, actual, counts[:, -column], *forecasts)

    for _ in range(4 * SLOTS_PER_DAY + 1):
        score()
    checking = blocks * milliseconds(lambda: check_counts(counts, timeline, lanes))
    yield Result(f"Checking {WINDOW_DAYS} days of counts", segments, checking, UNIT)
    drift = blocks * milliseconds(lambda: find_drift(scores, first + 4 * SLOTS_PER_DAY))
    yield Result(f"Looking for drift, every {CHECK_EVERY_HOURS} hours", segments, drift, UNIT)

    rolling = [utils.Rolling(metrics.MAE, window_size=SLOTS_PER_DAY) for _ in range(BLOCK * STEPS)]
    ours = blocks * milliseconds(score)
    peer = blocks * milliseconds(lambda: [error.update(103.0, 100.0) for error in rolling])
    what = "Scoring an interval: every figure of four forecasters"
    yield Result(what, segments, ours, UNIT, "river, the rolling MAE of one", peer)

    ids, nobody = [str(row) for row in range(segments)], np.zeros(segments, bool)
    status = FleetStatus(ids, np.resize(scores, segments), nobody.astype(np.uint8), nobody, nobody)
    gauge = Gauge("error", "", ["segment_id"], registry=(registry := CollectorRegistry()))
    for name in ids:
        gauge.labels(name).set(1)
    ours = milliseconds(Metrics(lambda: status).render)
    peer = milliseconds(lambda: generate_latest(registry))
    yield Result("Rendering /metrics", segments, ours, UNIT, "a gauge for each segment", peer)


if __name__ == "__main__":
    main()
