"""Each segment's own head: the daily warm start, and the race that repairs a bad one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Floats, Ints
from learners.counts.examples import count_errors, examples_at, spread_over, stakes
from learners.counts.network import (
    HEAD_PARTS,
    OWN_SIZE,
    Encoded,
    misses,
    random_head,
    run_head,
    run_trunk,
    split_head,
)
from learners.counts.observations import Observations
from learners.counts.optimiser import Adam
from learners.counts.shared import Shared
from learners.meta import Weights, adapt
from learners.timeline import SLOTS_PER_DAY, STEPS

CANDIDATES = ("shrink_perturb", "restart_shared", "restart_random")
ADAPT_STEPS = 2
ADAPT_RATE = 0.02
_KEEP = 0.85
"""Offsets fade by this factor each day, so that only what is learned again and again lasts."""
_LARGEST_OFFSET = 1.0
"""Daily training stays well inside this norm. Anything beyond it starts again from zero."""
_ROWS_AT_ONCE = 256
_CLEAR_GAIN = 0.95
"""One day's errors are noisy, so a head far from the shared one has to win by this much."""
_RACE_STEPS = 80
_RACE_RATE = 0.02


@dataclass(frozen=True)
class Task:
    """Examples by segment and origin, with the trunk already run."""

    encoded: Encoded
    targets: Tensor

    @classmethod
    def at(cls, shared: Shared, observations: Observations, origins: Ints) -> "Task":
        # With nothing to learn from, the last column stands in: it has no targets.
        origins = origins if len(origins) else np.array([observations.counts.shape[1] - 1])
        examples = examples_at(shared.shapes, observations, origins)
        return cls(run_trunk(shared.network, examples), torch.from_numpy(examples.targets))

    def __getitem__(self, rows: Any) -> "Task":
        return Task(self.encoded[rows], self.targets[rows])

    def loss(self, starts: Tensor, own: Weights) -> Tensor:
        """Summed over segments, each in its own units, so that each has its own gradient."""
        weight = stakes(self.encoded) * (self.targets > 0)
        miss = misses(run_head(starts, self.encoded, *own), self.targets)
        usual = (weight * self.encoded.scatter[..., None]).sum((1, 2))
        cushion = 50 * self.encoded.level[:, -1]  # so that a few examples count for less than many
        return ((weight * miss.abs()).sum((1, 2)) / (usual + cushion)).sum()

    def errors(self, starts: Tensor, own: Tensor | None) -> Tensor:
        """Each segment's mean absolute error in vehicles, NaN where it has no targets."""
        errors = count_errors(run_head(starts, self.encoded, own), self.targets)
        return errors.sum((1, 2)) / (self.targets > 0).sum((1, 2))


@dataclass(frozen=True)
class Race:
    own: Floats
    winner: Ints
    """Indexes CANDIDATES."""
    error_before: Floats
    """Like the others, in vehicles on the held-out day. Infinite for weights that give no number,
    and NaN for a segment with no counts that day."""
    error_after: Floats
    error_shared: Floats


def train_own(shared: Shared, observations: Observations, own: Floats, window_days: int) -> Floats:
    """Warm-starts each segment's offset, and keeps it if the window's last day favours it.

    Each night takes every third day of the window, so a day is used on several nights.
    """
    trained = np.zeros_like(own, np.float32)
    starts = shared.network.starts
    *earlier, last = observations.last_days(window_days)
    days = [*earlier[::-3][::-1], last]
    for first in range(0, len(own), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        training, recent = _split(shared, observations[rows], days, strides=(8, 4))
        start = _KEEP * _within(own[rows], _LARGEST_OFFSET)
        (offsets,) = adapt((start,), partial(training.loss, starts), ADAPT_STEPS, ADAPT_RATE)
        offsets = offsets.detach()
        kept = recent.errors(starts, offsets) < recent.errors(starts, None)
        trained[rows] = torch.where(kept[:, None], offsets, 0).numpy()
    return trained


def race(
    shared: Shared,
    observations: Observations,
    own: Floats,
    window_days: int,
    shrink: float,
    noise: float,
    seed: int,
) -> Race:
    """Trains the CANDIDATES side by side and picks the best on the last 24 hours.

    Shrink-perturb multiplies a segment's whole head by `shrink` and adds normal noise with a
    deviation of `noise`. The winner is never worse on those hours than the shared weights.
    """
    training, recent = _split(shared, observations, observations.last_days(window_days), (4, 1))
    starts, rows = shared.network.starts, len(own)
    home = recent.encoded.shares[:, -1] @ starts
    generator = torch.Generator().manual_seed(seed)
    jitter = noise * torch.randn(OWN_SIZE, generator=generator)
    perturbed = shrink * (home + _within(own, torch.inf)) + jitter
    entrants = torch.cat([perturbed - home, torch.zeros_like(home), random_head(generator) - home])
    thrice = torch.arange(rows).repeat(len(CANDIDATES))
    # The restart from shared weights is already near its best, and takes smaller steps.
    rates = _RACE_RATE * torch.tensor([1, 0.02, 1]).repeat_interleave(rows)[:, None]
    entrants = _fit(training[thrice], starts, entrants, rates)

    errors = _failing(recent[thrice].errors(starts, entrants)).view(len(CANDIDATES), rows)
    error_shared = recent.errors(starts, None)
    handicaps = torch.tensor([_CLEAR_GAIN, 1, _CLEAR_GAIN])[:, None]
    score, winner = (errors / handicaps).min(0)
    best, improved = errors[winner, torch.arange(rows)], score < error_shared
    chosen = entrants.view(len(CANDIDATES), rows, OWN_SIZE)[winner, torch.arange(rows)]
    before = _failing(recent.errors(starts, torch.tensor(own, dtype=torch.float32)))
    return Race(
        torch.where(improved[:, None], chosen, 0).numpy(),
        torch.where(improved, winner, CANDIDATES.index("restart_shared")).numpy(),
        torch.where(error_shared.isnan(), torch.nan, before).numpy(),
        torch.where(improved, best, error_shared).numpy(),
        error_shared.numpy(),
    )


def whole_weights(shared: Shared, own: Floats) -> dict[str, Floats]:
    """The heads that some offsets stand for, by the names in HEAD_PARTS, segments first."""
    whole = shared.network.head + torch.tensor(own, dtype=torch.float32)
    return {name: part.numpy().copy() for name, part in split_head(whole).items()}


def offset_of(shared: Shared, whole: dict[str, Floats]) -> Floats:
    parts = [whole[name].reshape(len(whole[name]), -1) for name in HEAD_PARTS]
    return np.asarray(np.hstack(parts) - shared.network.head.numpy(), np.float32)


def _split(
    shared: Shared, observations: Observations, days: Sequence[int], strides: tuple[int, int]
) -> tuple[Task, Task]:
    """Examples from before the last 24 hours, and from within them."""
    cut = observations.counts.shape[1] - SLOTS_PER_DAY
    early, late = (spread_over(observations, days, stride) for stride in strides)
    return (
        Task.at(shared, observations, early[early < cut - STEPS]),
        Task.at(shared, observations, late[late >= cut]),
    )


def _fit(task: Task, starts: Tensor, begin: Tensor, rates: Tensor) -> Tensor:
    """Adam works weight by weight, so no segment affects another."""
    travel = torch.zeros_like(begin, requires_grad=True)
    optimiser = Adam([travel])
    for step in range(_RACE_STEPS):
        optimiser.step(task.loss(starts, (begin + rates * travel,)), 1 - step / _RACE_STEPS)
    return begin + rates * travel.detach()


def _within(own: Floats, norm: float) -> Tensor:
    """Offsets as a tensor, with those whose norm is NaN or too large set back to zero."""
    offsets = torch.tensor(own, dtype=torch.float32)
    return torch.where(offsets.norm(dim=1, keepdim=True) < norm, offsets, 0)


def _failing(errors: Tensor) -> Tensor:
    return errors.nan_to_num(torch.inf, torch.inf)
