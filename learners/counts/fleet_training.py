"""The nightly update of everything that the fleet shares."""

import math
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
_BATCH = 256
_MOST_STEPS = 24
_RATE = 6e-4
_META_RATE = 1e-4
_RELAPSE = 0.1
"""How far a full night's training first moves back to the prior, which keeps the network able to
deal with events that the window does not hold."""
_MOST_DAYS = 5
"""Of the window. Each day has its turn on several nights."""
_CROWDING = 1.6
"""Of ten days, this takes those that are 0, 1, 3, 6 and 9 days old."""
_ROADS_A_DAY = 72
_STRIDE = 4
_SHAPE_ROADS = 256
_COLD_DAYS = 2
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


@dataclass(frozen=True)
class _Lesson:
    """One day's examples, pooled."""

    day: int
    training: Examples
    held_out: Examples

    @classmethod
    def of(cls, day: int, examples: Examples, rng: np.random.Generator) -> "_Lesson":
        """Holds out two hours of each road's day, and drops origins that share their targets."""
        origins = examples.targets.shape[1]
        place = (np.arange(origins) - rng.integers(0, origins, (len(examples), 1))) % origins
        useful = np.any(examples.targets, axis=-1)
        length = STEPS // _STRIDE
        margin = length - 1
        held = (place >= margin) & (place < margin + length)
        return cls(day, examples[useful & (place >= 2 * margin + length)], examples[useful & held])


def train_shared(
    shared: Shared, observations: Observations, window_days: int, seed: int
) -> tuple[Shared, Report]:
    """Warm-starts from `shared` on the last `window_days` of a sample of the fleet.

    Shapes and intervals are updated whether or not the new network is accepted.
    """
    rng = np.random.default_rng(seed)
    days = _days_of(observations.last_days(window_days))
    shapes = _shapes_as_they_were(observations, days)
    by_day = {}
    for day in days:
        roads = _reporting(observations, day, _ROADS_A_DAY, rng)
        origins = spread_over(observations, [day], _STRIDE)
        if len(roads) and len(origins):
            by_day[day] = examples_at(shapes[day], roads, origins)
    updated = replace(
        shared,
        shapes=fit_shapes(shared.shapes, Shared.prior().shapes, observations[:_SHAPE_ROADS]),
        widths=_calibrated(shared, by_day[days[-1]]) if days[-1] in by_day else shared.widths,
    )

    lessons = [_Lesson.of(day, examples, rng) for day, examples in by_day.items()]
    lessons = _ordinary(shared.network, [lesson for lesson in lessons if len(lesson.held_out)])
    if sum(len(lesson.training) for lesson in lessons) < _BATCH // 2:
        return updated, Report(True, float("nan"), float("nan"))
    episodes = []
    for day in rng.permutation([lesson.day for lesson in lessons])[:_COLD_DAYS]:
        roads = as_new(_reporting(observations, day, _ROADS_A_DAY // 2, rng), day, rng)
        episodes.append(examples_at(shapes[day], roads, spread_over(roads, [day], _STRIDE)))
    pool = [lesson.training for lesson in lessons] + [episode.pooled() for episode in episodes]
    network = meta_train(_tuned(shared.network, Examples.join(pool), rng), episodes, META_METHOD)

    before, after = (
        np.array([_error(weights, lesson.held_out) for lesson in lessons])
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


def _days_of(window: range) -> list[int]:
    """They lie closer together towards the end, so that a change is learned soon."""
    ages = (len(window) - 1) * np.linspace(1, 0, _MOST_DAYS) ** _CROWDING
    return sorted({window[-1 - round(age)] for age in ages})


def _shapes_as_they_were(observations: Observations, days: list[int]) -> dict[int, Shapes]:
    """Today's shapes contain the window's targets, and would teach the network to overrate them."""
    general = shapes = Shared.prior().shapes
    sample, by_day = observations[: _SHAPE_ROADS // 4], {}
    for day in days:
        if day and day in days[::2]:
            shapes = fit_shapes(shapes, general, sample.until(sample.columns_of(day).start))
        by_day[day] = shapes
    return by_day


def _reporting(
    observations: Observations, day: int, most: int, rng: np.random.Generator
) -> Observations:
    columns = observations.columns_of(day)
    roads = np.flatnonzero(np.isfinite(observations.counts[:, columns.start : columns.stop]).any(1))
    return observations[np.sort(rng.permutation(roads)[:most])]


def _ordinary(network: Network, lessons: list[_Lesson]) -> list[_Lesson]:
    surprises = []
    for lesson in lessons:
        examples = lesson.held_out
        encoded, targets = run_trunk(network, examples), torch.from_numpy(examples.targets)
        miss = misses(run_head(network.starts, encoded), targets) / encoded.scatter[:, None]
        surprises.append(float(miss.abs().sum() / (targets > 0).sum()))
    pairs = zip(lessons, surprises, strict=True)
    return [lesson for lesson, surprise in pairs if surprise <= _ODD_DAY * np.median(surprises)]


def _tuned(network: Network, pool: Examples, rng: np.random.Generator) -> Network:
    steps = min(math.ceil(len(pool) / _BATCH), _MOST_STEPS)
    pairs = zip(network, Shared.prior().network, strict=True)
    start = Network(*(now.lerp(prior, _RELAPSE * steps / _MOST_STEPS) for now, prior in pairs))
    worth = np.mean(pool.level * pool.scatter)
    # Large signals mean large gradients, so that a few incidents could outvote everything else.
    calm = 1 / np.sqrt(1 + np.square(pool.signals[..., 0]).mean(1))
    weights = torch.from_numpy(calm / worth)[:, None]
    batches = iter(np.resize(rng.permutation(len(pool)), (steps, _BATCH)))

    def batch() -> tuple[Examples, Tensor]:
        rows = next(batches)
        return pool[rows], weights[rows]

    return fit_network(start, batch, steps, _RATE)


def _calibrated(shared: Shared, examples: Examples) -> Floats:
    examples = examples.pooled()
    encoded = run_trunk(shared.network, examples)
    roots, reach = run_head(shared.network.starts, encoded).numpy(), encoded.reach.numpy()
    return recalibrate(shared.widths, roots, reach, examples.level, examples.targets)


def _error(network: Network, examples: Examples) -> float:
    targets = torch.from_numpy(examples.targets)
    errors = count_errors(run_head(network.starts, run_trunk(network, examples)), targets)
    return float(errors.sum() / (targets > 0).sum())
