"""The nightly update of everything that the fleet shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Floats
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
from learners.counts.network import Network, misses, run_head, run_trunk
from learners.counts.observations import Observations
from learners.counts.optimiser import Adam
from learners.counts.own_training import ADAPT_RATE, ADAPT_STEPS, Task
from learners.counts.shape_fitting import fit_shapes
from learners.counts.shapes import Shapes
from learners.counts.shared import Shared
from learners.meta import Method, meta_loss
from learners.timeline import STEPS

META_METHOD = Method.FOMAML
_BATCH = 512
_MOST_STEPS = 40
_RATE = 4e-4
_META_RATE = 1e-4
_RELAPSE = 0.2
"""How far a full night's training first moves back to the prior, which keeps the network able to
deal with events that the window does not hold."""
_ROADS_A_DAY = 56
_STRIDE = 2
_SHAPE_ROADS = 256
_REFIT_DAYS = 3
_COLD_DAYS = 3
_ODD_DAY = 1.25
"""A day whose errors are this many times the window's median is not learned from."""
_TOLERANCE = 1.01


@dataclass(frozen=True)
class Report:
    accepted: bool
    """False if the new network did worse on most days, and the old one was kept."""
    error_before: float
    """Mean absolute errors in vehicles on examples held out of training. NaN if there were too few
    to train on."""
    error_after: float


def train_shared(
    shared: Shared, observations: Observations, window_days: int, seed: int
) -> tuple[Shared, Report]:
    """Warm-starts from `shared` on the last `window_days` of a sample of the fleet.

    Shapes and intervals are updated whether or not the new network is accepted.
    """
    rng = np.random.default_rng(seed)
    last = observations.last_day
    by_day = {}
    shapes = _shapes_as_they_were(observations, range(last + 1)[-window_days:])
    for day in shapes:
        roads = _reporting(observations, day, _ROADS_A_DAY, rng)
        origins = spread_over(observations, [day], _STRIDE)
        if len(roads) and len(origins):
            by_day[day] = examples_at(shapes[day], roads, origins)
    updated = replace(
        shared,
        shapes=fit_shapes(shared.shapes, Shared.prior().shapes, observations[:_SHAPE_ROADS]),
        widths=_calibrated(shared, by_day[last].pooled()) if last in by_day else shared.widths,
    )

    splits = {day: _hold_out(examples, rng) for day, examples in by_day.items()}
    days = _ordinary(shared.network, {day: held for day, (_, held) in splits.items() if len(held)})
    training, held_out = ([splits[day][part] for day in days] for part in (0, 1))
    if sum(map(len, training)) < _BATCH // 4:
        return updated, Report(True, float("nan"), float("nan"))
    episodes = []
    for day in rng.permutation(days)[:_COLD_DAYS]:
        roads = as_new(_reporting(observations, day, _ROADS_A_DAY // 2, rng), day, rng)
        episodes.append(examples_at(shapes[day], roads, spread_over(roads, [day], _STRIDE)))
    pool = Examples.join(training + [episode.pooled() for episode in episodes])
    network = meta_train(_tuned(shared.network, pool, rng), episodes, META_METHOD)

    before, after = (
        np.array([_error(weights, examples) for examples in held_out])
        for weights in (shared.network, network)
    )
    accepted = bool(np.median(after - _TOLERANCE * before) <= 1e-3)
    report = Report(accepted, float(before.mean()), float(after.mean()))
    return replace(updated, network=network) if accepted else updated, report


def fit_network(
    start: Network, batch: Callable[[], tuple[Examples, Tensor]], steps: int, rate: float
) -> Network:
    """`batch` gives pooled examples and a weight for each. The rate rises, then falls to zero."""
    network = Network(*(weight.clone().requires_grad_() for weight in start))
    optimiser = Adam(network)
    for step in range(steps):
        examples, weight = batch()
        encoded, targets = run_trunk(network, examples), torch.as_tensor(examples.targets)
        roots = run_head(network.starts, encoded)
        loss = (weight * stakes(encoded) * misses(roots, targets).abs()).mean()
        loss = loss + 0.6 * interval_loss(roots, encoded, targets)
        loss = loss + 1e-2 * network.community_heads.square().sum()
        optimiser.step(loss, rate * min((step + 1) / (0.05 * steps + 4), 1) * (1 - step / steps))
    return Network(*(weight.detach() for weight in network))


def meta_train(network: Network, episodes: list[Examples], method: Method) -> Network:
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
        inner, outer = partial(support.loss, nothing), partial(query.loss, nothing)
        loss = meta_loss(method, (start,), inner, outer, ADAPT_STEPS, ADAPT_RATE)
        optimiser.step(loss, _META_RATE)
    return network._replace(community_heads=heads.detach())


def _shapes_as_they_were(observations: Observations, days: range) -> dict[int, Shapes]:
    """Today's shapes contain the window's targets, and would teach the network to overrate them."""
    general = shapes = Shared.prior().shapes
    sample, by_day = observations[: _SHAPE_ROADS // 4], {}
    for day in days:
        if day and (day - days[0]) % _REFIT_DAYS == 0:
            shapes = fit_shapes(shapes, general, sample.until(sample.columns_of(day).start))
        by_day[day] = shapes
    return by_day


def _reporting(
    observations: Observations, day: int, most: int, rng: np.random.Generator
) -> Observations:
    columns = observations.columns_of(day)
    roads = np.flatnonzero(np.isfinite(observations.counts[:, columns.start : columns.stop]).any(1))
    return observations[np.sort(rng.permutation(roads)[:most])]


def _hold_out(examples: Examples, rng: np.random.Generator) -> tuple[Examples, Examples]:
    """Sets aside two hours of each road's day, and drops the origins that share their targets."""
    origins = examples.targets.shape[1]
    place = (np.arange(origins) - rng.integers(0, origins, (len(examples), 1))) % origins
    useful = np.any(examples.targets, axis=-1)
    margin = STEPS // _STRIDE - 1
    held = (place >= margin) & (place < margin + 4)
    return examples[useful & (place >= 2 * margin + 4)], examples[useful & held]


def _ordinary(network: Network, by_day: dict[int, Examples]) -> list[int]:
    surprises = []
    for examples in by_day.values():
        encoded, targets = run_trunk(network, examples), torch.from_numpy(examples.targets)
        miss = misses(run_head(network.starts, encoded), targets) / encoded.scatter[:, None]
        surprises.append(float(miss.abs().sum() / (targets > 0).sum()))
    pairs = zip(by_day, surprises, strict=True)
    return [day for day, surprise in pairs if surprise <= _ODD_DAY * np.median(surprises)]


def _tuned(network: Network, pool: Examples, rng: np.random.Generator) -> Network:
    steps = min(-(-len(pool) // _BATCH), _MOST_STEPS)
    pairs = zip(network, Shared.prior().network, strict=True)
    start = Network(*(now.lerp(prior, _RELAPSE * steps / _MOST_STEPS) for now, prior in pairs))
    worth = np.mean(pool.level * pool.scatter)
    # Large signals mean large gradients, so that a few incidents could outvote everything else.
    calm = 1 / np.sqrt(1 + np.square(pool.signals[..., 0]).mean(1))
    weights = torch.from_numpy(calm / worth)[:, None]

    def batch() -> tuple[Examples, Tensor]:
        rows = rng.integers(0, len(pool), _BATCH)
        return pool[rows], weights[rows]

    return fit_network(start, batch, steps, _RATE)


def _calibrated(shared: Shared, examples: Examples) -> Floats:
    encoded = run_trunk(shared.network, examples)
    roots, reach = run_head(shared.network.starts, encoded).numpy(), encoded.reach.numpy()
    return recalibrate(shared.widths, roots, reach, examples.level, examples.targets)


def _error(network: Network, examples: Examples) -> float:
    targets = torch.from_numpy(examples.targets)
    errors = count_errors(run_head(network.starts, run_trunk(network, examples)), targets)
    return float(errors.sum() / (targets > 0).sum())
