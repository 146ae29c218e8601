"""The nightly update of everything that the fleet shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from learners.counts.calibration import recalibrate
from learners.counts.examples import (
    Examples,
    as_new,
    count_errors,
    examples_at,
    interval_loss,
    spread_over,
    stakes,
)
from learners.counts.network import OWN_SIZE, Network, misses, run_head, run_trunk
from learners.counts.observations import Observations
from learners.counts.optimiser import Adam
from learners.counts.own_training import ADAPT_RATE, ADAPT_STEPS, Task
from learners.counts.shape_fitting import fit_shapes
from learners.counts.shared import Shared
from learners.meta import Method, meta_loss

_BATCH = 512
_MOST_STEPS = 80
_RATE = 3e-4
_ROADS_A_DAY = 96
_STRIDE = 2
_SHAPE_ROADS = 256
_COLD_DAYS = 3
_TOLERANCE = 1.01
META_METHOD = Method.FOMAML


@dataclass(frozen=True)
class Report:
    accepted: bool
    """If not, the network stays as it was."""
    error_before: float
    """Mean absolute errors in vehicles on examples held out of training. NaN if there were none."""
    error_after: float


def train_shared(
    shared: Shared, observations: Observations, window_days: int, seed: int
) -> tuple[Shared, Report]:
    """Warm-starts from `shared` on the last `window_days` of a sample of the fleet."""
    rng = np.random.default_rng(seed)
    last = observations.last_day
    by_day = {}
    for day in range(max(last + 1 - window_days, 0), last + 1):
        roads = _reporting(observations, day, _ROADS_A_DAY, rng)
        origins = spread_over(observations, [day], _STRIDE)
        if len(roads) and len(origins):
            by_day[day] = examples_at(shared.shapes, observations[roads], origins)
    shapes = fit_shapes(shared.shapes, Shared.prior().shapes, observations[:_SHAPE_ROADS])
    updated = replace(shared, shapes=shapes)
    if last in by_day:
        updated = replace(updated, widths=_calibrated(shared, by_day[last].pooled()))

    training, held_out = [], []
    for examples in by_day.values():
        # Three hours of each road's day are held out, and those that share targets are dropped.
        origins = examples.targets.shape[1]
        distance = (np.arange(origins) - rng.integers(0, origins, (len(examples), 1))) % origins
        useful = examples.targets.any(-1)
        held_out.append(examples[useful & (distance >= 2) & (distance < 6)])
        training.append(examples[useful & (distance >= 8)])
    episodes = []
    for day in rng.permutation(list(by_day))[:_COLD_DAYS]:
        roads = as_new(
            observations[_reporting(observations, day, _ROADS_A_DAY // 2, rng)], day, rng
        )
        episodes.append(examples_at(shared.shapes, roads, spread_over(roads, [day], _STRIDE)))
    if not sum(map(len, held_out)) or sum(map(len, training)) < _BATCH // 4:
        return updated, Report(False, float("nan"), float("nan"))

    pool = Examples.join(training + [episode.pooled() for episode in episodes])
    steps = min(-(-len(pool) // _BATCH), _MOST_STEPS)
    worth = float(np.mean(pool.level * pool.scatter))

    def batch() -> tuple[Examples, Tensor | float]:
        return pool[rng.integers(0, len(pool), _BATCH)], 1 / worth

    network = fit_network(shared.network, batch, steps, _RATE)
    network = meta_train(network, episodes, META_METHOD, _RATE)
    check = Examples.join(held_out)
    before, after = _error(shared.network, check), _error(network, check)
    accepted = after <= before * _TOLERANCE
    return replace(updated, network=network) if accepted else updated, Report(
        accepted, before, after
    )


def fit_network(
    start: Network, batch: Callable[[], tuple[Examples, Tensor | float]], steps: int, rate: float
) -> Network:
    """`batch` gives pooled examples and a weight for each. The rate rises, then falls to zero."""
    network = Network(*(weight.clone().requires_grad_() for weight in start))
    optimiser = Adam(network)
    for step in range(steps):
        examples, weight = batch()
        encoded, targets = run_trunk(network, examples), torch.as_tensor(examples.targets)
        roots = run_head(network.starts, encoded)
        loss = (weight * stakes(encoded) * misses(roots, targets).abs()).mean()
        loss = loss + interval_loss(roots, encoded, targets)
        loss = loss + 1e-2 * network.community_heads.square().sum()
        optimiser.step(loss, rate * min((step + 1) / (0.05 * steps + 4), 1) * (1 - step / steps))
    return Network(*(weight.detach() for weight in network))


def meta_train(network: Network, episodes: list[Examples], method: Method, rate: float) -> Network:
    """Moves each community's start to where a new road's own training will do the most good.

    In each episode a road adapts on the first part of a day and is judged on the rest.
    """
    heads = network.community_heads.clone().requires_grad_()
    optimiser = Adam([heads])
    for episode in episodes:
        task = Task(run_trunk(network, episode), torch.from_numpy(episode.targets))
        middle = task.targets.shape[1] // 2
        support, query = task[:, :middle], task[:, middle:]
        # The inner steps move one road's whole head, which starts at its mixture of the starts.
        start = task.encoded.shares[:, middle] @ (network.head + heads)
        nothing = torch.zeros_like(heads)
        loss = meta_loss(
            method,
            (start,),
            lambda whole, task=support: task.loss(nothing, whole[0]),
            lambda whole, task=query: task.loss(nothing, whole[0]),
            ADAPT_STEPS,
            ADAPT_RATE,
        )
        optimiser.step(loss, rate)
    return network._replace(community_heads=heads.detach())


def _reporting(observations: Observations, day: int, most: int, rng: np.random.Generator):
    columns = observations.columns_of(day)
    roads = np.flatnonzero(np.isfinite(observations.counts[:, columns.start : columns.stop]).any(1))
    return np.sort(rng.permutation(roads)[:most])


def _calibrated(shared: Shared, examples: Examples):
    encoded = run_trunk(shared.network, examples)
    roots = run_head(shared.network.starts, encoded).numpy()
    return recalibrate(
        shared.widths, roots, encoded.reach.numpy(), examples.level, examples.targets
    )


def _error(network: Network, examples: Examples) -> float:
    targets = torch.from_numpy(examples.targets)
    errors = count_errors(run_head(network.starts, run_trunk(network, examples)), targets)
    return float(errors.sum() / (targets > 0).sum())
