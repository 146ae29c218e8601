"""Sensor checks and self-repair, measured on real counts with faults injected.

Each scenario forks a running engine, and compares the harmed run with its unharmed twin.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import click
import numpy as np
import polars as pl

from benchmarks.health_breakage import BREAKAGES, break_models
from benchmarks.health_runs import Run
from benchmarks.reference import WARM_UP_DAYS, Reference, without_dead_runs
from benchmarks.running import Row, Tables, data_option, study
from learners.arrays import Bools, Floats, Ints
from learners.timeline import SLOTS_PER_DAY
from monitoring.sensors import Flags, check_counts
from service.calendar import Calendar
from service.counts import INTERVAL_SECONDS
from service.engine.events import Kind
from sim import faults

FAULT_DAY = 17
GRACE_INTERVALS = 8
BREAK_HOURS = (7, 10, 13)

Figures = Iterator[tuple[str, str]]


class City:
    """One data set, and a run of it that is paused at the start of the fault day."""

    def __init__(self, path: Path, segments: int, days: int) -> None:
        self.file = file = Reference.read(path)
        stride = math.ceil(len(file.segment_ids) / segments)
        self.counts = file.first_days(days)[::stride]
        self.truth = without_dead_runs(self.counts)
        self.paused = self.run(self.counts)
        self.paused.until(self.day(0))
        self.clean = self.paused.fork().until(self.counts.shape[1])

    def run(self, counts: Floats) -> Run:
        return Run(counts, Calendar(self.file.zone), self.file.first_day)

    def day(self, after_fault: int) -> int:
        return self.paused.start_of(FAULT_DAY + after_fault)

    def mae(self, run: Run) -> float:
        """Every count is an origin, from the first scored day on."""
        known = np.cumsum(~np.isnan(self.counts), 1) >= SLOTS_PER_DAY
        origins = known & ~np.isnan(self.truth)
        origins[:, : run.start_of(WARM_UP_DAYS)] = False
        return float(np.nanmean(run.errors(self.truth)[origins]))


def untouched(city: City) -> Figures:
    events = city.paused.events + city.clean.events
    counted = np.isfinite(city.counts).sum()
    yield "Segments", str(len(city.counts))
    yield "Segment-days", f"{counted / SLOTS_PER_DAY:,.0f}"
    yield "Needless repairs", str(sum(event.kind is Kind.FALLBACK for event in events))
    yield "Lasting changes found", str(sum(event.kind is Kind.CHANGE for event in events))
    yield (
        "Counts masked",
        f"{np.count_nonzero(city.clean.flags) / counted:.2%}",
    )
    with mock.patch("service.engine.window.check_counts", _trust_everything):
        unwatched = city.run(city.counts).fork(repair=False).until(city.counts.shape[1])
    assert not unwatched.flags.any()
    yield "MAE against no monitor", f"{city.mae(city.clean) / city.mae(unwatched) - 1:+.2%}"


def broken_models(city: City) -> Figures:
    """A third of the segments break at each of three hours."""
    rows = np.arange(len(city.counts))
    broken_at = city.day(0) + 4 * np.take(BREAK_HOURS, rows, mode="wrap")
    for kind in BREAKAGES:
        for repair in (True, False):
            run = city.paused.fork(repair=repair)
            for column in np.unique(broken_at):
                break_models(run.until(column), rows[broken_at == column], kind)
            run.until(city.day(2))
            soon = _ratios(run, city.clean, city.truth, broken_at + GRACE_INTERVALS, city.day(1))
            later = _ratios(run, city.clean, city.truth, city.day(1), city.day(2))
            name = f"{kind}, repair {'on' if repair else 'off'}"
            yield f"{name}: within 10% after 2 hours", _within(soon, 0.1)
            yield f"{name}: within 10% the next day", _within(later, 0.1)


def dirty_counts(city: City) -> Figures:
    rng = np.random.default_rng(0)
    dirty = faults.drop_at_random(faults.spike_at_random(city.counts, 0.01, rng), 0.05, rng)
    run = city.run(dirty).until(dirty.shape[1])
    yield "5% missing, 1% outliers: MAE", f"{city.mae(run) / city.mae(city.clean) - 1:+.2%}"
    yield "5% missing, 1% outliers: repairs", _repairs(run)


def sensor_faults(city: City) -> Figures:
    """One segment in four is faulty at a time, so that the fault is its own and not the fleet's."""
    for name, value in (("zero", 0), ("87", 87)):
        hit = np.arange(len(city.counts)) % 4 == bool(value)
        counts = faults.stick(city.counts, np.s_[hit, city.day(0) : city.day(2)], value)
        run = city.paused.fork(counts).until(city.day(5))
        ratios = _ratios(run, city.clean, city.truth, city.day(2), city.day(5), hit)
        yield f"Two days stuck at {name}: within 10% over the next three", _within(ratios, 0.1)
        yield f"Two days stuck at {name}: repairs", _repairs(run)


def fleet_events(city: City) -> Figures:
    day = np.s_[:, city.day(0) : city.day(1)]
    shuffled = city.counts.copy()
    shuffled[day] = faults.garbage(city.counts[day], np.random.default_rng(0))
    for name, counts in (
        ("A day's feed outage", faults.silence(city.counts, day)),
        ("A day's 40% drop", faults.rescale(city.counts, day, 0.6)),
        ("A day of shuffled counts", shuffled),
    ):
        run = city.paused.fork(counts).until(city.day(3))
        harmed, twin = (
            r.errors(city.truth)[:, city.day(1) : city.day(3)] for r in (run, city.clean)
        )
        change = np.nansum(harmed) / np.nansum(twin[~np.isnan(harmed)]) - 1
        yield f"{name}: MAE over the next two", f"{change:+.1%}"
        yield f"{name}: repairs", _repairs(run)


def lasting_rise(city: City) -> Figures:
    hit = np.arange(len(city.counts)) % 4 == 2
    run = city.paused.fork(faults.rescale(city.counts, np.s_[hit, city.day(0) :], 1.5))
    twin = city.run(faults.rescale(city.counts, hit, 1.5)).until(city.day(3))
    truth = without_dead_runs(twin.counts)
    ratios = _ratios(run.until(city.day(4)), twin, truth, city.day(2), city.day(3), hit)
    reported = {event.row for event in run.events_of(Kind.CHANGE)} & set(np.flatnonzero(hit))
    yield "A lasting 50% rise: within 20% two days later", _within(ratios, 0.2)
    yield "A lasting 50% rise: reported within four days", f"{len(reported)} of {hit.sum()}"
    yield "A lasting 50% rise: repairs", _repairs(run)


def against_labels(file: Reference, path: Path) -> Figures:
    """Flags over the whole file, against the intervals that its publishers marked as anomalies."""
    labels = pl.read_parquet(path)
    rows = labels["segment_id"].replace_strict(file.segment_ids, range(len(file.segment_ids)))
    columns = labels["timestamp"].dt.epoch("s") // INTERVAL_SECONDS - file.first
    marked = np.zeros(file.counts.shape, bool)
    marked[rows.to_numpy(), columns.to_numpy()] = True
    flagged = check_counts(file.counts, file.timeline, np.full(len(marked), np.nan)) > 0
    yield "Flags against labels: precision", f"{marked[flagged].mean():.1%}"
    yield "Flags against labels: recall", f"{flagged[marked].mean():.1%}"


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        untouched,
        broken_models,
        dirty_counts,
        sensor_faults,
        fleet_events,
        lasting_rise,
    )
}


def _trust_everything(counts: Floats, *_: object) -> Flags:
    return np.zeros(counts.shape, np.uint8)


def _ratios(
    run: Run,
    twin: Run,
    truth: Floats,
    starts: Ints | int,
    stop: int,
    rows: Bools | slice = np.s_[:],
) -> Floats:
    """Each segment's error over its twin's, for those with two hours' worth to score."""
    columns = np.arange(truth.shape[1])
    scored = (columns >= np.reshape(starts, (-1, 1))) & (columns < stop) & ~np.isnan(truth)
    errors = np.where(scored[..., None], [run.errors(truth), twin.errors(truth)], np.nan)[:, rows]
    harmed, unharmed = np.nansum(errors, (2, 3))[:, np.isfinite(errors[1]).sum((1, 2)) >= 64]
    return harmed / unharmed


def _within(ratios: Floats, margin: float) -> str:
    return f"{np.sum(ratios <= 1 + margin)} of {len(ratios)} (mean {ratios.mean() - 1:+.0%})"


def _repairs(run: Run) -> str:
    return str(len(run.events_of(Kind.FALLBACK)))


@study
@click.argument("names", nargs=-1)
@data_option(required=True)
@click.option("--segments", default=150, help="At most, evenly spread.")
@click.option("--days", default=45, type=click.IntRange(FAULT_DAY + 5))
@click.option("--only", multiple=True, type=click.Choice(list(SCENARIOS)))
def main(
    names: tuple[str, ...], data: Path, segments: int, days: int, only: tuple[str, ...]
) -> Tables:
    rows: dict[str, Row] = {}
    for name in names or ("melbourne", "victoria", "aarhus"):
        city = City(data / "counts" / f"{name}.parquet", segments, days)
        figures = [figure for scenario in only or SCENARIOS for figure in SCENARIOS[scenario](city)]
        if (labels := data / "counts" / f"{name}.anomalies.parquet").exists():
            figures += against_labels(city.file, labels)
        for measure, figure in figures:
            rows.setdefault(measure, {"measure": measure})[name] = figure
    yield "Sensor checks and self-repair", rows.values()


if __name__ == "__main__":
    main()
