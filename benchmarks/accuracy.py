"""Forecast errors on a file of real counts, through the whole engine and beside peers."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import click
import numpy as np

from benchmarks.accuracy_cases import JOINING_DAY, SAMPLE, Case
from benchmarks.peers import baselines
from benchmarks.running import Tables, study
from learners.arrays import Floats
from learners.counts import Forecast
from learners.timeline import SLOTS_PER_DAY, STEPS
from service.backtest.outcomes import ALL_TIME, Outcomes, Scope, backtest
from service.calendar import Calendar
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.policy import Policy

PEERS = ("boosted_trees", "holt_winters", "paper_network", "chronos2")
OUTLOOK_STRIDE = 23
"""Day-ahead forecasts are made this many intervals apart, which visits every time of day."""

Figures = dict[str, dict[str, float]]


def roadcast(case: Case, region: str | None = None, steps: int = STEPS) -> Forecast:
    names = [f"{row:06d}" for row in range(len(case.counts))]
    starts = np.flatnonzero(np.diff(case.days, prepend=-1))
    batches = (
        CountBatch.from_grid(names, case.first + int(start), counts)
        for start, counts in zip(starts, np.split(case.counts, starts[1:], axis=1), strict=True)
    )
    scope = Scope(steps, ALL_TIME[:: 1 if steps == STEPS else OUTLOOK_STRIDE])
    forecast = Forecast(*(case.blank(steps) for _ in range(3)))
    for found in backtest(Fleet(Calendar(case.zone, region)), Policy(), batches, scope):
        if isinstance(found, Outcomes):
            place = np.ix_(np.array(found.segment_ids, int), np.array(found.origins) - case.first)
            for name, array in vars(forecast).items():
                array[place] = getattr(found.forecast, name)
    return forecast


def coverage_by_step(case: Case, forecast: Forecast) -> Floats:
    origins = case.origins & np.isfinite(forecast.count[..., -1])
    targets = case.targets(forecast.count.shape[-1])[origins]
    inside = (forecast.lower[origins] <= targets) & (targets <= forecast.upper[origins])
    return inside.sum(0) / np.isfinite(targets).sum(0)


def beside_peers(case: Case, peers: tuple[str, ...], sample_size: int) -> Figures:
    sample, ours = case.sample(sample_size), roadcast(case)
    forecasts = {
        "roadcast": ours.count,
        "last_value": baselines.last_value(case),
        "last_week": baselines.last_week(case),
    }
    for peer in peers:
        forecasts[peer] = import_module(f"benchmarks.peers.{peer}").forecast(case, sample)
    first_day = (case.days == 0) & np.isfinite(case.truth)
    figures = {
        name: {
            "mae": case.mae(counts, case.origins),
            "rmse": float(np.sqrt(np.square(case.errors(counts, case.origins)).mean())),
            "sample_mae": case.mae(counts, sample),
            "first_day_mae": case.mae(counts, first_day),
        }
        for name, counts in forecasts.items()
    }
    coverage = coverage_by_step(case, ours)
    figures["roadcast"] |= {"least_coverage": coverage.min(), "most_coverage": coverage.max()}
    return figures


def day_ahead(case: Case) -> Figures:
    ours = roadcast(case, steps=SLOTS_PER_DAY)
    origins = case.origins & np.isfinite(ours.count[..., -1])
    targets = case.targets(SLOTS_PER_DAY)[origins]
    forecasts = {"roadcast": ours.count, "last_week": baselines.last_week(case, SLOTS_PER_DAY)}
    figures = {
        name: {"mae_of_steps_9_to_96": float(np.nanmean(np.abs(far[origins] - targets)[:, STEPS:]))}
        for name, far in forecasts.items()
    }
    coverage = coverage_by_step(case, ours)[STEPS:]
    figures["roadcast"] |= {"least_coverage": coverage.min(), "most_coverage": coverage.max()}
    return figures


def on_holidays(case: Case, region: str) -> Figures:
    calendar, dates = Calendar(case.zone, region), case.days + case.timeline.day[0]
    holidays = [day for day in np.unique(dates).tolist() if calendar.is_holiday(day)]
    special = replace(case, wanted=case.wanted & np.isin(dates, holidays)).origins
    if not special.any():
        raise click.UsageError(f"the scored days hold no holiday of {region}: raise --days")
    runs = {"with the calendar": roadcast(case, region), "without": roadcast(case)}
    return {
        name: {
            "holiday_mae": case.mae(run.count, special),
            "other_days_mae": case.mae(run.count, case.origins & ~special),
        }
        for name, run in runs.items()
    }


@study
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--days", default=45, help="Use this many days from the start.")
@click.option("--peer", "peers", multiple=True, type=click.Choice(PEERS))
@click.option(
    "--sample", default=SAMPLE, help="Origins for sample_mae, which is all Chronos-2 gets."
)
@click.option("--late", is_flag=True, help="Score the first three days of segments that join late.")
@click.option("--outlook", is_flag=True, help="Score steps 9 to 96.")
@click.option("--holidays", metavar="REGION", help="Score holidays, with and without a calendar.")
def main(
    path: Path,
    days: int,
    peers: tuple[str, ...],
    sample: int,
    late: bool,
    outlook: bool,
    holidays: str | None,
) -> Tables:
    case = Case.read(path, JOINING_DAY + 4).with_newcomers() if late else Case.read(path, days)
    if holidays:
        figures = on_holidays(case, holidays)
    elif outlook:
        figures = day_ahead(case)
    else:
        figures = beside_peers(case, peers, sample)
    yield path.stem, [{"forecaster": name, **row} for name, row in figures.items()]


if __name__ == "__main__":
    main()
