"""Projections onto flows that are zero on closed segments and balance at every node.

With A the signed incidence matrix, +1 where a segment starts and -1 where it ends, flows y balance
when A y = b, where b is each node's departures minus its arrivals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from torch import Tensor

from learners.arrays import Bools, Floats, Ints

TOLERANCE = 1e-9
"""The imbalance allowed at a node when serving, as a share of the largest flow."""
TRICKLE = 1e-7
"""The least flow that an open segment starts with, on the same scale. Zero could not grow."""
MAX_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Constraints:
    tail: Ints
    head: Ints
    nodes: int
    is_open: Bools

    @cached_property
    def incidence(self) -> csr_array:
        """[node, segment]. A closed segment's column is empty."""
        segments = np.flatnonzero(self.is_open)
        ends = np.append(self.tail[segments], self.head[segments]), np.tile(segments, 2)
        signs = np.repeat([1.0, -1.0], len(segments))
        return csr_array((signs, ends), (self.nodes, len(self.tail)))

    @cached_property
    def strong_components(self) -> Ints:
        return self._components("strong")

    @cached_property
    def weak_components(self) -> Ints:
        return self._components("weak")

    def imbalance(self, flows: Floats) -> Floats:
        """Flow out less flow in, at each node. Flows may be one row or several."""
        result: Floats = (self.incidence @ flows.T).T
        return result

    def through(self, flows: Floats) -> Floats:
        """The mean of the flow into each node and the flow out of it."""
        result: Floats = (abs(self.incidence) @ flows.T).T / 2
        return result

    def attainable(self, net_departures: Floats) -> Floats:
        """Shift an estimate to sum to zero in each strong component, so that some flow meets it."""
        part, size = self.strong_components, np.abs(net_departures)
        excess = np.bincount(part, net_departures) / np.maximum(np.bincount(part, size), 1e-300)
        result: Floats = net_departures - size * excess[part]
        return result

    def project(self, flows: Tensor, net_departures: Floats) -> Tensor:
        """The nearest balanced flows to each row, differentiably. Some may be negative."""
        balanced: Tensor = _Projection.apply(flows, self, net_departures)
        return balanced

    def nearest(self, flows: Floats, net_departures: Floats | float) -> Floats:
        gap = self.imbalance(flows) - net_departures
        result: Floats = flows * self.is_open - (self.incidence.T @ self._solve(gap.T)).T
        return result

    def project_nonnegative(self, flows: Floats, net_departures: Floats) -> Floats:
        """Balanced flows near one row, none of them negative.

        Each segment takes a correction in proportion to its flow, so quiet streets stay quiet. One
        that would go below zero is shrunk instead, which lessens its part in the next round.
        """
        scale = max(flows.max(), np.abs(net_departures).max())
        if scale <= 0:
            return np.zeros(len(flows))
        flows = np.where(self.is_open, flows.astype(float).clip(TRICKLE * scale), 0.0)
        for _ in range(MAX_ROUNDS):
            potential = self.solver(flows)(self.imbalance(flows) - net_departures)
            flows = flows * np.maximum(1 - self.incidence.T @ potential, 1e-2)
            error = np.abs(self.imbalance(flows) - net_departures).max()
            if error <= TOLERANCE * max(flows.max(), TRICKLE * scale):
                return np.asarray(flows)
        raise ValueError("no non-negative flows on the open segments meet these net departures")

    def solver(self, weights: Floats, leak: Floats | None = None) -> Callable[[Floats], Floats]:
        """Factorise A diag(weights) Aᵀ + diag(leak).

        Without a leak it is singular, so one node of each connected part is tied to the ground.
        """
        weights = weights * self.is_open * (self.tail != self.head)
        degree = np.bincount(self.tail, weights, self.nodes)
        degree += np.bincount(self.head, weights, self.nodes)
        if leak is None:
            busiest_first = np.argsort(-degree)
            _, first = np.unique(self.weak_components[busiest_first], return_index=True)
            leak = np.zeros(self.nodes)
            leak[busiest_first[first]] = degree.max() or 1.0
        # The slight excess keeps a part that hangs by a nearly empty segment from being singular.
        diagonal, every = degree * (1 + 1e-14) + leak, np.arange(self.nodes)
        rows = np.concatenate([self.tail, self.head, every])
        columns = np.concatenate([self.head, self.tail, every])
        matrix = csc_array((np.concatenate([-weights, -weights, diagonal]), (rows, columns)))
        # The matrix is positive definite: it needs no pivoting, and this ordering keeps it sparse.
        factors = splu(
            matrix,
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": True},
        )
        solve: Callable[[Floats], Floats] = factors.solve
        return solve

    @cached_property
    def _solve(self) -> Callable[[Floats], Floats]:
        return self.solver(np.ones(len(self.tail)))

    def _components(self, connection: str) -> Ints:
        ends = self.tail[self.is_open], self.head[self.is_open]
        graph = csr_array((np.ones(len(ends[0])), ends), (self.nodes, self.nodes))
        labels: Ints = connected_components(graph, connection=connection)[1]
        return labels


class _Projection(torch.autograd.Function):
    """Its Jacobian is the symmetric projection onto A y = 0, so it is its own backward pass."""

    @staticmethod
    def forward(flows: Tensor, constraints: Constraints, net_departures: Floats | float) -> Tensor:
        balanced = constraints.nearest(flows.detach().double().numpy(), net_departures)
        return torch.from_numpy(balanced).to(flows.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.constraints = inputs[1]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Projection.apply(gradients[0], ctx.constraints, 0.0), None, None
