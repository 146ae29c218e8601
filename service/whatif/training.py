"""Learn a network's flows from simulated closures and new links."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Ints
from learners.flows.shared import SharedModel, fit_shared
from learners.flows.tasks import Task, rmse
from learners.flows.training import Track
from service.counts import HOUR_SECONDS
from service.whatif.study import Layout, Study
from sim.network.roads import Link, RoadNetwork
from sim.vehicles.demand import Conditions

RUNS_PER_LAYOUT = 4
NEARBY_NODES = 30


@dataclass(frozen=True)
class Trained:
    """Errors are the RMSE, in vehicles an hour, on layouts that had no part in training."""

    model: SharedModel
    error: float
    assignment_error: float


def train(
    network: RoadNetwork,
    layouts: int = 80,
    steps: int = 1200,
    seed: int = 0,
    track_layouts: Track = iter,
    track_steps: Track = iter,
) -> Trained:
    study, rng = Study.of(network), np.random.default_rng(seed)
    held = max(layouts // 10, 1)
    tasks: list[Task] = []
    for number in track_layouts(range(layouts)):
        # The unchanged network recurs, so it is kept out of validation and test.
        if number % 8 == 0 and number < layouts - 2 * held:
            layout = study.usual
        else:
            layout = (draw_new_link if number % 4 == 3 else draw_closure)(study, rng)
        conditions = [Conditions.draw(rng) for _ in range(RUNS_PER_LAYOUT)]
        tasks.append(study.simulate(layout, conditions, int(rng.integers(2**32))))
    training, validation, test = tasks[: -2 * held], tasks[-2 * held : -held], tasks[-held:]
    model, _ = fit_shared(training, validation, steps, seed, track_steps)
    return Trained(
        model,
        HOUR_SECONDS * rmse(model, test),
        HOUR_SECONDS * rmse(lambda given: given.after, test),
    )


def draw_closure(study: Study, rng: np.random.Generator, spared: Ints | tuple[()] = ()) -> Layout:
    """Close one to three roads, busy ones more often, and mostly in both directions."""
    network, is_open = study.usual
    odds = study.usual_loads * ~np.isin(range(len(network)), spared)
    closed: Ints = rng.choice(len(network), rng.integers(1, 4), p=odds / odds.sum())
    if rng.random() < 0.75:
        closed = network.both_ways(closed)
    return Layout(network, is_open & network.open_except(closed))


def draw_new_link(study: Study, rng: np.random.Generator) -> Layout:
    """Join a node to one of those around it, in both directions."""
    network, is_open = study.usual
    nodes, plane = network.node_ids, network.plane()
    start = rng.integers(len(nodes))
    nearest = np.argsort(np.linalg.norm(plane - plane[start], axis=1))
    others = nearest[nearest != start]
    end = rng.choice(others if np.isnan(plane[start, 0]) else others[:NEARBY_NODES])
    link = Link("\0out", nodes[start], nodes[end], lanes=float(rng.integers(1, 3)))
    extended = network.with_links([link, link.reversed("\0back")])
    return Layout(extended, np.append(is_open, [True, True]))
