"""Forecasts for the first two hours of a bridge closure, announced and not, in simulated towns.

The engine first learns ten days of the town. Errors are the MAE on the ten open segments whose
traffic the closure changes most: `ahead` for the one forecast made just before it starts, and
`rolling` for every forecast of those two hours, including those made while it is under way.
"""

from collections.abc import Iterator

import click
import numpy as np
import polars as pl

from benchmarks.running import Row, Tables, study
from learners.arrays import Floats, Ints
from learners.timeline import SLOTS_PER_DAY, STEPS
from service.calendar import Calendar
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.forecasting import forecast_from
from service.engine.offline import walk
from service.engine.periods import Period
from service.engine.policy import Policy
from service.engine.window import cut_window
from service.whatif.model import NetworkModel
from sim.network.town import generate_town
from sim.vehicles.days import Closure, NetworkTraffic

FIRST_DAY, DAY = 20_094, 20_104
HOURS = (7, 11, 16)


def errors(fleet: Fleet, rows: Ints, start: int, truth: Floats) -> tuple[float, float]:
    by_origin = []
    for origin in range(start - STEPS, start + STEPS - 1):
        window = cut_window(fleet, rows, origin)
        forecast = forecast_from(fleet, rows, window, fleet.own_weights(rows), origin).count[:, 0]
        target = origin + 1 + np.arange(STEPS) - start
        inside = (target >= 0) & (target < STEPS)
        by_origin.append(np.abs(forecast[:, inside] - truth[:, target[inside]]))
    return float(by_origin[STEPS - 1].mean()), float(np.hstack(by_origin).mean())


def closures(seed: int) -> Iterator[Row]:
    town, fleet = generate_town(seed=seed), Fleet(Calendar())
    traffic, fleet.network = NetworkTraffic(town, seed), NetworkModel(town)
    history = np.hstack([traffic.day(day) for day in range(FIRST_DAY, DAY)])
    batch = CountBatch.from_grid(town.segment_ids, FIRST_DAY * SLOTS_PER_DAY, history)
    for _ in walk(fleet, Policy(), [batch]):
        pass
    row_of = np.array([fleet.segments.rows[name] for name in town.segment_ids])
    undisturbed = traffic.day(DAY)
    for bridge in ("Town", "North", "South"):
        ids = [f"{bridge}-Bridge-{heading}" for heading in "EW"]
        for hour in HOURS:
            closure = Closure(ids, DAY + hour / 24, DAY + (hour + 2) / 24)
            counts = NetworkTraffic(town, seed, [closure]).day(DAY)
            today = CountBatch.from_grid(town.segment_ids, DAY * SLOTS_PER_DAY, counts)
            fleet.history.write(row_of[today.segments], today.intervals, today.counts)
            start, shut = DAY * SLOTS_PER_DAY + 4 * hour, slice(4 * hour, 4 * hour + STEPS)
            change = np.abs((counts - undisturbed)[:, shut].sum(axis=1))
            change[town.find(ids)] = 0
            most = np.argsort(-change)[:10]
            periods = {
                row: Period(row, row, start, start + STEPS, True, "Repairs", "benchmark")
                for row in row_of[town.find(ids)].tolist()
            }
            result: Row = {"town": seed, "bridge": bridge, "hour": hour}
            for name, fleet.periods in [("unannounced", {}), ("announced", periods)]:
                fleet.derived.clear()
                ahead, rolling = errors(fleet, row_of[most], start, counts[most, shut])
                result |= {f"ahead_{name}": ahead, f"rolling_{name}": rolling}
            yield result


@study
@click.option("--town", "towns", multiple=True, default=(2, 3), help="A generated town's seed.")
def main(towns: tuple[int, ...]) -> Tables:
    table = pl.DataFrame([row for seed in towns for row in closures(seed)])
    ratios = {
        kind: pl.col(f"{kind}_announced") / pl.col(f"{kind}_unannounced")
        for kind in ("ahead", "rolling")
    }
    overall = table.select(pl.selectors.float().mean()).with_columns(**ratios)
    yield "Each closure", table.with_columns(**ratios).to_dicts()
    yield "Their mean", overall.to_dicts()


if __name__ == "__main__":
    main()
