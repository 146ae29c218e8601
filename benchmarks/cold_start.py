"""A new segment's learning curve, from its first hour to its tenth day, under different starts.

Every fifth segment of a file joins after two weeks. The fleet's weights are learned from the others
and then held still, so that the starts differ only in what they are.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.accuracy_cases import JOINING_DAY, Case
from benchmarks.peers.baselines import last_value
from benchmarks.running import Tables, study
from learners.arrays import Floats
from learners.counts import (
    OWN_SIZE,
    Observations,
    Shared,
    encode,
    fleet_pulse,
    fleet_training,
    predict,
    train_own,
    train_shared,
)
from learners.counts.examples import Examples, as_new, examples_at, spread_over
from learners.counts.network import Network
from learners.meta import Method
from learners.timeline import SLOTS_PER_DAY as DAY

WINDOW_DAYS = 10
AGES = {
    "hour 1": (0, 4),
    "hours 2-6": (4, 24),
    "hours 7-24": (24, DAY),
    "days 2-3": (DAY, 3 * DAY),
    "days 4-7": (3 * DAY, 7 * DAY),
    "days 8-10": (7 * DAY, 10 * DAY),
}


def through(day: int, fleet: Observations) -> Observations:
    return fleet.until(fleet.columns_of(day).stop)


def starts(fleet: Observations) -> Iterator[tuple[str, Shared]]:
    shared = Shared.prior()
    yield "shipped prior alone", shared
    for day in range(JOINING_DAY - 4, JOINING_DAY):
        shared, _ = train_shared(shared, through(day, fleet), WINDOW_DAYS, day)
    yield "as served", shared
    mean = shared.shapes.sizes @ shared.network.community_heads.numpy()
    one_start = torch.from_numpy(mean).expand_as(shared.network.community_heads)
    network = shared.network._replace(community_heads=one_start)
    yield "one start for all communities", replace(shared, network=network)

    known, rng = through(JOINING_DAY - 1, fleet), np.random.default_rng(0)
    days = range(JOINING_DAY - WINDOW_DAYS, JOINING_DAY)
    episodes = [
        examples_at(shared.shapes, as_new(known[:64], day, rng), spread_over(known, [day], 2))
        for day in days
    ]
    for method in Method:
        network = fleet_training.meta_train(shared.network, episodes * 3, method)
        yield f"30 more {method} steps", replace(shared, network=network)

    untrained = Network.random(torch.Generator().manual_seed(0))
    yield "random weights", replace(shared, network=untrained)
    pool = examples_at(shared.shapes, known[:128], spread_over(known, days, 2)).pooled()
    weight = torch.tensor(1 / np.mean(pool.level * pool.scatter))

    def batch() -> tuple[Examples, torch.Tensor]:
        return pool[rng.integers(0, len(pool), 512)], weight

    pooled = fleet_training.fit_network(untrained, batch, steps=500, rate=2e-3)
    yield "pooled weights, no episodes", replace(shared, network=pooled)


def serve(shared: Shared, case: Case, fleet: Observations) -> Floats:
    """The newcomers' forecasts, each warm-starting its own head every night."""
    rows = np.flatnonzero(case.wanted.any(1))
    forecasts, own = case.blank(), np.zeros((len(rows), OWN_SIZE), np.float32)
    for day in range(JOINING_DAY, fleet.last_day + 1):
        known, columns = through(day, fleet)[rows], fleet.columns_of(day)
        forecasts[np.ix_(rows, columns)] = predict(
            shared, encode(shared, known, columns), own
        ).count
        own = train_own(shared, known, own, WINDOW_DAYS)
    return forecasts


@study
@click.argument("path", type=click.Path(exists=True, path_type=Path))
def main(path: Path) -> Tables:
    torch.set_num_threads(1)
    case = Case.read(path, JOINING_DAY + 10).with_newcomers(scored_days=10)
    established = np.flatnonzero(~case.wanted.any(1))
    pulse = fleet_pulse(case.counts[established[:256]], case.timeline)
    fleet = Observations(case.counts, case.timeline, pulse)
    forecasts = {name: serve(start, case, fleet) for name, start in starts(fleet[established])}
    forecasts["last value"] = last_value(case)
    ages, origins = case.ages, case.origins
    by_age = {age: origins & (ages > low) & (ages <= high) for age, (low, high) in AGES.items()}
    rows = [
        {"start": name} | {age: case.mae(counts, scored) for age, scored in by_age.items()}
        for name, counts in forecasts.items()
    ]
    yield f"MAE by age, on {path.stem}", rows


if __name__ == "__main__":
    main()
