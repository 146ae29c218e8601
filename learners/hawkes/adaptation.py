"""Adapting each community's process to each sequence, and learning where to start from.

A community is six unconstrained numbers: three for its process, and three for how firmly it holds
to each parameter, counted in events. The inner step on a parameter θ has size
θ² / (firmness + the events that bear on it). That keeps θ positive, suits sequences of 2 events and
of 2,000 alike, and for a process without excitation lands on the Gamma-Poisson posterior mean.

A sequence is never scored on the events that it was adapted to, which would reward the longest
step. It is cut into stages, and each is scored after adapting to those before. The stages' sum is
a true log-density, and so can be weighed against other communities'.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from learners import meta
from learners.arrays import Floats
from learners.hawkes.process import MAX_BRANCHING, log_likelihood
from learners.hawkes.sequences import Moments, Sequences
from learners.meta import Method

STAGES = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
REPTILE_STEPS = 3
"""With a single step, Reptile would be plain gradient ascent."""


def constrain(free: Tensor) -> Tensor:
    """Hawkes parameters that are positive and not explosive, from any three numbers."""
    base, branching, decay = free.unbind(-1)
    return torch.stack([base.exp(), MAX_BRANCHING * branching.sigmoid(), decay.exp()], -1)


def differentiable_likelihood(
    sequences: Sequences,
    parameters: Tensor,
    begin: Moments,
    end: Moments,
    *,
    second_order: bool = False,
) -> Tensor:
    """The log-likelihood, with as many exact derivatives as torch will ask of it."""
    order = 0 if not parameters.requires_grad else 2 if second_order else 1
    found = log_likelihood(sequences, parameters.detach().numpy(), begin, end, order)
    value: Tensor = _KnownDerivatives.apply(parameters, *map(torch.from_numpy, found))
    return value


class _KnownDerivatives(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, point: Tensor, value: Tensor, slope: Tensor, hessian: Tensor) -> Tensor:
        ctx.save_for_backward(point, slope, hessian)
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        point, slope, hessian = ctx.saved_tensors
        if hessian.numel():
            # This adds zero, through which torch can differentiate the slope in its turn.
            slope = slope + torch.einsum("...ij,...j", hessian, point - point.detach())
        return upstream[..., None] * slope, None, None, None


@dataclass(frozen=True)
class Tasks:
    """For each sequence: adapt to its events up to `cut`, then predict those up to `end`."""

    sequences: Sequences
    cut: Floats
    end: Floats
    method: Method | None
    """None leaves every sequence with its community's process."""

    @classmethod
    def staged(cls, sequences: Sequences, method: Method | None) -> "Tasks":
        """All sequences' first stages, then their second, and so on."""
        edges = sequences.end - sequences.span * (1 - np.array(STAGES if method else (0, 1)))
        edges[0] = sequences.start
        cut, end = np.repeat(list(pairwise(edges)), len(sequences), axis=0).T
        rows = np.tile(np.arange(len(sequences)), len(edges) - 1)
        return cls(sequences.take(rows), cut, end, method)

    @classmethod
    def whole(cls, sequences: Sequences, method: Method | None) -> "Tasks":
        end = sequences.each(sequences.end)
        return cls(sequences, end, end, method)

    @torch.no_grad()
    def adapted(self, communities: Tensor) -> tuple[Tensor, Tensor]:
        """Weights and parameters of the processes that each task gets from each community."""
        start, firmness = self._expand(communities)
        if self.method is None:
            return torch.ones_like(start[..., :1]), start[..., None, :]
        rate = self._rate(start, firmness)
        (adapted,) = meta.adapt((start,), self._support, self._steps, rate / self._steps)
        return _hedge(_bounded(adapted), start, rate)

    def log_density(self, weights: Tensor, parameters: Tensor) -> Tensor:
        """Of the events after the cut, as tasks by communities."""
        flat = parameters.flatten(1, 2)
        values = differentiable_likelihood(self.sequences, flat, self.cut, self.end)
        return (weights.log() + values.view_as(weights)).logsumexp(-1)

    def meta_loss(self, communities: Tensor, weights: Tensor) -> Tensor:
        """A scalar whose gradient is the weighted sum of the tasks' meta-gradients."""
        fixed = communities.detach()
        start, firmness = self._expand(fixed + weights[..., None] * (communities - fixed))
        if self.method is None:
            return -differentiable_likelihood(self.sequences, start, self.cut, self.end).sum()
        anchor = start if self.method is Method.MAML else start.detach()
        rate = self._rate(anchor, firmness)

        def query(adapted: meta.Weights) -> Tensor:
            return -self.log_density(*_hedge(_bounded(adapted[0]), anchor, rate)).sum()

        def loss(method: Method, start: Tensor) -> Tensor:
            steps = self._steps
            support = partial(self._support, second_order=method is Method.MAML)
            return meta.meta_loss(method, (start,), support, query, steps, rate / steps)

        if self.method is Method.REPTILE:
            # Reptile says nothing about step sizes, so those are learned to first order.
            return loss(Method.REPTILE, start) + loss(Method.FOMAML, anchor)
        return loss(self.method, start)

    @property
    def _steps(self) -> int:
        return REPTILE_STEPS if self.method is Method.REPTILE else 1

    def _expand(self, communities: Tensor) -> tuple[Tensor, Tensor]:
        shape = (len(self.sequences), communities.shape[-2], 3)
        start, firmness = constrain(communities[..., :3]), communities[..., 3:].exp()
        return start.expand(shape), firmness.expand(shape)

    def _support(self, weights: meta.Weights, second_order: bool = False) -> Tensor:
        sequences, parameters = self.sequences, _bounded(weights[0])
        return -differentiable_likelihood(
            sequences, parameters, sequences.start, self.cut, second_order=second_order
        ).sum()

    def _rate(self, start: Tensor, firmness: Tensor) -> Tensor:
        sequences = self.sequences
        seen = torch.from_numpy(sequences.total(sequences.between(-np.inf, self.cut)))[:, None]
        watched = torch.from_numpy(self.cut - sequences.start)[:, None]
        base, branching, _ = start.unbind(-1)
        bearing = torch.stack([base * watched, branching * seen, seen.expand_as(base)], -1)
        return start.square() / (firmness + bearing)


def _bounded(parameters: Tensor) -> Tensor:
    ceiling = parameters.new_tensor([torch.inf, MAX_BRANCHING, torch.inf])
    return parameters.clamp(torch.full_like(ceiling, 1e-12), ceiling)


def _hedge(adapted: Tensor, start: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
    """Split a process in two, with base rates on either side of the adapted one.

    A few events leave the base rate in doubt, and a model that denies it explains its surprises as
    excitation. The pair is the two-point Gauss rule for the Gamma posterior that the step implies.
    """
    shape = adapted[..., :1] * start[..., :1] / rate[..., :1]
    root = (shape + 1).sqrt()
    low = shape / (root * (root + 1))
    weights = torch.cat([2 - low, low], -1) / 2
    base = adapted[..., :1] * torch.cat([root / (root + 1), 1 / low], -1)
    others = adapted[..., None, 1:].expand(*base.shape, 2)
    return weights, torch.cat([base[..., None], others], -1)
