"""What watching the fleet costs, beside doing it with a library object for each segment."""

import json
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import click
import numpy as np
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from river import metrics, utils

from learners.timeline import SLOTS_PER_DAY, STEPS, Timeline
from monitoring.drift import CHECK_EVERY_HOURS, find_drift
from monitoring.metrics import FleetStatus, Metrics
from monitoring.scores import SCORES, observe
from monitoring.sensors import check_counts
from service.engine.tables import BLOCK

FIRST_DAY = 20_000
WINDOW_DAYS = 38


def milliseconds(work: Callable[[], object]) -> float:
    """The best of five, in CPU time."""
    times = []
    for _ in range(5):
        started = time.process_time()
        work()
        times.append(1000 * (time.process_time() - started))
    return min(times)


def measure(segments: int) -> dict[str, float]:
    """Work that the engine does a block at a time is timed on one block, and scaled."""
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
    drift = milliseconds(lambda: find_drift(scores, first + 4 * SLOTS_PER_DAY))

    rolling = [utils.Rolling(metrics.MAE, window_size=SLOTS_PER_DAY) for _ in range(BLOCK * STEPS)]
    ids, nobody = [str(row) for row in range(segments)], np.zeros(segments, bool)
    status = FleetStatus(ids, np.resize(scores, segments), nobody.astype(np.uint8), nobody, nobody)
    gauge = Gauge("error", "", ["segment_id"], registry=(registry := CollectorRegistry()))
    for name in ids:
        gauge.labels(name).set(1)
    return {
        f"Check {WINDOW_DAYS} days of counts": blocks
        * milliseconds(lambda: check_counts(counts, timeline, lanes)),
        "Score an interval: every figure of four forecasters": blocks * milliseconds(score),
        "  river: the rolling MAE of one": blocks
        * milliseconds(lambda: [error.update(103.0, 100.0) for error in rolling]),
        f"Look for drift, every {CHECK_EVERY_HOURS} hours": blocks * drift,
        "Render /metrics": milliseconds(Metrics(lambda: status).render),
        "  prometheus-client: a gauge for each segment": milliseconds(
            lambda: generate_latest(registry)
        ),
    }


@click.command(help=__doc__)
@click.option("--segments", default=100_000, show_default=True)
@click.option("--json", "json_path", type=Path)
def main(segments: int, json_path: Path | None) -> None:
    figures = measure(segments)
    click.echo(f"CPU milliseconds for {segments:,} segments")
    for work, taken in figures.items():
        click.echo(f"{work:55}{taken:9.1f}")
    if json_path:
        json_path.write_text(json.dumps({"segments": segments, "milliseconds": figures}, indent=2))


if __name__ == "__main__":
    main()
