"""Ways to break a running engine's models."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from benchmarks.health_runs import Run
from learners.arrays import Floats, Ints
from learners.counts import offset_of, whole_weights
from learners.counts.optimiser import Adam
from learners.counts.own_training import Task
from service.engine.models import Source
from service.engine.window import cut_window
from sim import faults

Breakage = Callable[[Run, Ints, np.random.Generator], Floats]


def _dead_units(run: Run, rows: Ints, rng: np.random.Generator) -> Floats:
    shared = run.fleet.models.shared
    weights = whole_weights(shared, run.fleet.own_weights(rows))
    weights["hidden_bias"][:] = -1e3
    return offset_of(shared, weights)


def _fitted_to_garbage(run: Run, rows: Ints, rng: np.random.Generator) -> Floats:
    """Trained on the last two days' inputs, with the targets shuffled."""
    shared = run.fleet.models.shared
    observations = cut_window(run.fleet, rows, run.first + run.column - 1).observations
    task = Task.at(shared, observations, observations.counts.shape[1] + np.arange(-200, -8, 3))
    targets = task.targets.numpy()
    shuffled = faults.garbage(targets.reshape(len(rows), -1), rng).reshape(targets.shape)
    task = replace(task, targets=torch.from_numpy(shuffled))
    own = torch.tensor(run.fleet.own_weights(rows), requires_grad=True)
    optimiser = Adam([own])
    for _ in range(20):
        optimiser.step(task.loss(shared.network.starts, (own,)), 0.01)
    return own.detach().numpy()


BREAKAGES: dict[str, Breakage] = {
    "Dead units": _dead_units,
    "NaN weights": lambda run, rows, rng: faults.poison(run.fleet.own_weights(rows), rng),
    "Fitted to garbage": _fitted_to_garbage,
    "Bad warm start": lambda run, rows, rng: faults.scramble(run.fleet.own_weights(rows), rng),
}


def break_models(run: Run, rows: Ints, kind: str) -> None:
    broken = BREAKAGES[kind](run, rows, np.random.default_rng(run.column))
    run.fleet.models.install(rows, broken, Source.ADAPTED)
