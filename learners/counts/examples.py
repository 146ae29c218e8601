"""Training examples: each sees only what was known at its origin."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Floats, Ints
from learners.counts.features import Inputs, inputs_at
from learners.counts.network import TAIL, Encoded, misses
from learners.counts.observations import ZERO, Observations
from learners.counts.shapes import Shapes
from learners.timeline import SLOTS_PER_DAY, STEPS

HISTORIES = (0, 4, SLOTS_PER_DAY, 3 * SLOTS_PER_DAY)
"""Cold-start episodes leave a road nothing, an hour, a day or three days of counts."""


@dataclass(frozen=True)
class Examples(Inputs):
    targets: Floats
    """Roots, 0 where missing."""

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Any) -> "Examples":
        return self.map(lambda array: array[rows])

    def map(self, change: Callable[[Floats], Floats]) -> "Examples":
        return Examples(*(change(getattr(self, field.name)) for field in fields(self)))

    def pooled(self) -> "Examples":
        """One row for each segment and origin that has anything to predict."""
        return self[self.targets.any(-1)]

    @staticmethod
    def join(parts: Sequence["Examples"], axis: int = 0) -> "Examples":
        arrays = ([getattr(part, field.name) for part in parts] for field in fields(Examples))
        return Examples(*(np.concatenate(group, axis) for group in arrays))


def examples_at(shapes: Shapes, observations: Observations, origins: Ints) -> Examples:
    """By segment and origin. `origins` are ascending columns, of any days."""
    days = observations.timeline.day[origins]
    parts = [
        Examples(
            **vars(inputs_at(shapes, observations, of_day)),
            targets=observations.roots_at(of_day[:, None] + np.arange(1, STEPS + 1)),
        )
        for of_day in np.split(origins, np.flatnonzero(np.diff(days)) + 1)
    ]
    return parts[0] if len(parts) == 1 else Examples.join(parts, axis=1)


def spread_over(observations: Observations, days: Iterable[int], stride: int) -> Ints:
    """Every `stride`-th column of some days, starting at a different time on each."""
    first_day = int(observations.timeline.day[0])
    columns = [
        column
        for day in days
        for column in observations.columns_of(day)[5 * (first_day + day) % stride :: stride]
    ]
    origins = np.array(columns, np.int64)
    return np.asarray(origins[origins < observations.counts.shape[1] - 1])


def as_new(observations: Observations, day: int, rng: np.random.Generator) -> Observations:
    """The same roads, had each begun to report at some moment of `day` or shortly before."""
    rows = len(observations)
    moment = observations.columns_of(day).start + rng.integers(0, SLOTS_PER_DAY, rows) * (
        rng.random(rows) < 0.7
    )
    begins = moment - rng.choice(HISTORIES, rows)
    hidden = np.arange(observations.counts.shape[1]) < begins[:, None]
    seen = np.isfinite(observations.counts)
    mean = np.where(seen, observations.counts, 0).sum(1) / np.maximum(seen.sum(1), 1)
    hint = np.where(rng.random(rows) < 0.3, mean * rng.lognormal(0, 0.5, rows), np.nan)
    return replace(
        observations,
        counts=np.where(hidden, np.nan, observations.counts),
        level_hint=hint.astype(np.float32),
        share_hint=None,
    )


def stakes(encoded: Encoded) -> Tensor:
    """About how many vehicles one unit of error in a root is worth."""
    return encoded.base + 0.25 * encoded.level[..., None]


def interval_loss(roots: Tensor, encoded: Encoded, targets: Tensor) -> Tensor:
    """The pinball loss of both ends of the interval, in units of the road's scatter."""
    centre = roots.detach()
    below = misses(centre - encoded.reach[..., 0, :], targets)
    above = misses(centre + encoded.reach[..., 1, :], targets)
    loss = TAIL * (below - above) + below.neg().relu() + above.relu()
    return (loss / encoded.scatter[..., None]).mean()


def count_errors(roots: Tensor, targets: Tensor) -> Tensor:
    """Absolute errors in vehicles, 0 where the target is missing."""
    return torch.where(targets > 0, (roots.clamp(min=ZERO).square() - targets.square()).abs(), 0)
