"""Trains a prior on many fleets, each seen at some age, so that it suits a fleet it has not met."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from learners.counts.examples import Examples, as_new, examples_at, spread_over
from learners.counts.fleet_training import META_METHOD, fit_network, meta_train
from learners.counts.observations import Observations
from learners.counts.shape_fitting import fit_shapes
from learners.counts.shapes import Shapes
from learners.counts.shared import Shared

_BATCH = 1024
_RATE = 3e-3


def general_shapes(roads: Observations) -> Shapes:
    """Shapes from nothing, for a few weeks of roads from many cities."""
    shapes = Shapes.flat()
    for _ in range(4):
        shapes = fit_shapes(shapes, shapes, roads)
    return shapes


def lessons_from(
    general: Shapes, fleet: Observations, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Examples from a fleet's last whole day: as it was, and with some roads new."""
    day = fleet.last_day - 1
    shapes = general
    if day:
        shapes = fit_shapes(general, general, fleet.until(fleet.columns_of(day).start))
    origins = spread_over(fleet, [day], 3)
    new = as_new(fleet[: -(-len(fleet) // 4)], day, rng)
    return examples_at(shapes, fleet, origins), examples_at(shapes, new, origins)


def pretrain(
    general: Shapes,
    lessons: Iterable[tuple[Examples, Examples]],
    steps: int,
    seed: int,
    on_step: Callable[[], object] = lambda: None,
) -> Shared:
    parts, weights, episodes = [], [], []
    for established, new in lessons:
        part = Examples.join([established.pooled(), new.pooled()])
        if len(part):
            # Within a fleet errors count in vehicles, as they will be scored. Fleets count alike.
            weights.append(np.full(len(part), 1 / np.mean(part.level * part.scatter), np.float32))
            parts.append(part.map(lambda array: array.astype(np.float16)))
            episodes = [*episodes[-199:], new]
    pool, weight = Examples.join(parts), torch.from_numpy(np.concatenate(weights))
    del parts
    rng = np.random.default_rng(seed)

    def batch() -> tuple[Examples, Tensor]:
        on_step()
        rows = rng.integers(0, len(pool), _BATCH)
        widened = pool.map(lambda array: torch.from_numpy(array.take(rows, 0)).float().numpy())
        return widened, weight[rows, None]

    start = Shared.untrained(seed)
    network = fit_network(start.network, batch, steps, _RATE)
    return replace(start, network=meta_train(network, episodes, META_METHOD, 1e-4), shapes=general)
