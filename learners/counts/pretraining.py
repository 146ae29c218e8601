"""Trains a prior on many fleets, each seen at some age, so that it suits a fleet it has not met."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from learners.counts.examples import Examples, as_new, examples_at
from learners.counts.fleet_training import META_METHOD, fit_network, meta_train
from learners.counts.observations import Observations
from learners.counts.shape_fitting import fit_shapes
from learners.counts.shapes import Shapes
from learners.counts.shared import Shared

_BATCH = 1024
_RATE = 3e-3
_ROADS = 20
_NEW_ROADS = 4
_ORIGINS = 28
_LESSONS_IN_SHARD = 400


def general_shapes(roads: Observations) -> Shapes:
    """Shapes from nothing, for a few weeks of roads from many cities."""
    shapes = Shapes.flat()
    for _ in range(4):
        shapes = fit_shapes(shapes, shapes, roads)
    return shapes


def lesson_from(
    general: Shapes, fleet: Observations, day: int, rng: np.random.Generator
) -> Examples:
    """Examples from one day of a fleet, for a few of its roads. The first few are made new."""
    start = fleet.columns_of(day).start
    shapes = fit_shapes(general, general, fleet.until(start)) if day else general
    roads = fleet[rng.choice(len(fleet), _ROADS, replace=len(fleet) < _ROADS)]
    new = as_new(roads[:_NEW_ROADS], day, rng)
    mixed = replace(
        roads,
        counts=np.vstack([new.counts, roads.counts[_NEW_ROADS:]]),
        level_hint=np.r_[new.level_hint, np.full(_ROADS - _NEW_ROADS, np.nan, np.float32)],
    )
    origins = rng.choice(fleet.columns_of(day), _ORIGINS, replace=False)
    return examples_at(shapes, mixed[: _NEW_ROADS + len(fleet)], np.sort(origins))


def pretrain(
    general: Shapes,
    lessons: Iterable[Examples],
    steps: int,
    seed: int,
    on_step: Callable[[], object],
) -> Shared:
    shards = []
    episodes: list[Examples] = []
    remaining = iter(lessons)
    while group := list(islice(remaining, _LESSONS_IN_SHARD)):
        shards.append(_shard(group))
        episodes += [lesson[:_NEW_ROADS].map(np.copy) for lesson in group[:20]]
    rng = np.random.default_rng(seed)

    def batch() -> tuple[Examples, Tensor]:
        on_step()
        pool, weights = shards[rng.integers(len(shards))]
        rows = rng.integers(0, len(pool), _BATCH)
        widened = pool.map(lambda array: torch.from_numpy(array.take(rows, 0)).float().numpy())
        return widened, weights[rows, None]

    start = Shared.untrained(seed)
    network = fit_network(start.network, batch, steps, _RATE)
    return replace(start, network=meta_train(network, episodes, META_METHOD), shapes=general)


def _shard(lessons: list[Examples]) -> tuple[Examples, Tensor]:
    """Examples in half precision, weighted so that errors count in vehicles but fleets alike."""
    parts = [part for lesson in lessons if len(part := lesson.pooled())]
    weights = [np.full(len(part), 1 / np.mean(part.level * part.scatter)) for part in parts]
    pool = Examples.join(parts).map(lambda array: torch.from_numpy(array).half().numpy())
    return pool, torch.from_numpy(np.concatenate(weights)).float()
