"""The thesis's learners: a network with an output for each segment, meta-learned over layouts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Floats
from learners.flows.baselines import assignment_scale
from learners.flows.codes import Code, inputs, no_code
from learners.flows.tasks import Scenarios, Task, mean_drift
from learners.flows.training import Check, descend
from learners.meta import Loss, Method, Weights, adapt, meta_loss

SHOTS = 5
INNER_STEPS = 5
INNER_RATE = 0.3
QUERY_ROWS = 16
DROPOUT = 0.33
SYNTHETIC_WEIGHT = 0.2
"""In Algorithm 2's outer step, how much synthetic flows count against measured ones."""


class Projection(Enum):
    NONE = "none"
    TASK = "onto the layout's own constraints"
    ALL_OPEN = "as though every bridge were open, as the thesis does"


@dataclass(frozen=True)
class Recipe:
    """With a code this is Algorithm 1. With neither code nor projection it is plain MAML."""

    code: Code = no_code
    projection: Projection = Projection.TASK
    method: Method | None = Method.FOMAML
    """None trains an ordinary network, which never adapts."""
    synthetic: bool = False
    """Algorithm 2: adapt on shortest-path flows, which any layout has, and not on measured ones."""
    width: int = 128
    """The second hidden layer. The thesis has 2,670."""


class MetaLearner:
    def __init__(self, recipe: Recipe, training: Sequence[Task], seed: int = 0) -> None:
        self._recipe, self._training = recipe, training
        self._rng, self._noise = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
        self._seen = {task.scenarios.constraints.is_open.tobytes(): task for task in training}
        self._drift, self._assignment_scale = mean_drift(training), assignment_scale(training)
        flows = torch.from_numpy(np.concatenate([task.flows for task in training]))
        # One scale for all segments: scaling each its own way would break conservation.
        self._mean, self._scale = flows.mean(dim=0), float(flows.var(dim=0).mean().sqrt())
        first = training[0].scenarios
        self._all_open = replace(first.constraints, is_open=np.ones(flows.shape[1], bool))

        sizes = [inputs(first, recipe.code).shape[1], 128, recipe.width, flows.shape[1]]
        weights = []
        for (before, after), spread in zip(pairwise(sizes), [0.15, 128**-0.5, 0.0], strict=True):
            weights += [
                spread * torch.randn(before, after, generator=self._noise),
                torch.zeros(after),
            ]
        self._start: Weights = tuple(weight.requires_grad_() for weight in weights)

    def fit(self, validation: Sequence[Task], steps: int) -> list[Check]:
        return descend(self._start, self._outer_loss, self, self._training, validation, steps, 3e-3)

    def __call__(self, scenarios: Scenarios) -> Floats:
        """Adapts to training rows of the same layout, if there are any, or to synthetic flows."""
        weights = self._start
        seen = self._seen.get(scenarios.constraints.is_open.tobytes())
        support = self._synthetic(scenarios) if self._recipe.synthetic else seen
        if self._recipe.method and support:
            weights = adapt(weights, self._support_loss(support), INNER_STEPS, INNER_RATE)
        with torch.no_grad():
            flows: Floats = self._forward(weights, scenarios).numpy()
        return flows

    def _outer_loss(self) -> Tensor:
        recipe = self._recipe
        task, *others = (self._training[i] for i in self._rng.integers(len(self._training), size=4))
        # A layout never seen gets no adaptation, so the start must be good as it stands.
        loss = torch.zeros(())
        if not recipe.synthetic:
            loss = self._loss([self._some(other, QUERY_ROWS // 2) for other in others], self._start)
        task = self._some(task, len(task))
        cut = min(QUERY_ROWS, len(task) // 2)
        query = partial(self._loss, [task[:cut]])
        if recipe.method is None:
            return loss + query(self._start)
        support = task[cut:]
        if recipe.synthetic:
            support = self._synthetic(support.scenarios)
            loss = SYNTHETIC_WEIGHT * self._loss([support[:SHOTS]], self._start)
        inner = self._support_loss(support)
        return loss + meta_loss(recipe.method, self._start, inner, query, INNER_STEPS, INNER_RATE)

    def _support_loss(self, support: Task) -> Loss:
        """Each inner step sees a fresh batch."""
        return lambda weights: self._loss([self._some(support, SHOTS)], weights, dropout=False)

    def _loss(self, tasks: Sequence[Task], weights: Weights, dropout: bool = True) -> Tensor:
        predicted = self._forward(weights, *(task.scenarios for task in tasks), dropout=dropout)
        truth = torch.from_numpy(np.concatenate([task.flows for task in tasks]))
        return ((predicted - truth) / self._scale).square().mean()

    def _forward(self, weights: Weights, *layouts: Scenarios, dropout: bool = False) -> Tensor:
        hidden = torch.from_numpy(np.concatenate([inputs(s, self._recipe.code) for s in layouts]))
        for matrix, bias in (weights[:2], weights[2:4]):
            hidden = (hidden @ matrix + bias).relu()
        if dropout:
            kept = torch.rand(hidden.shape, generator=self._noise) > DROPOUT
            hidden = hidden * kept / (1 - DROPOUT)
        flows = self._mean + self._scale * (hidden @ weights[4] + weights[5])
        return torch.cat(list(map(self._project, flows.split(list(map(len, layouts))), layouts)))

    def _project(self, flows: Tensor, scenarios: Scenarios) -> Tensor:
        if self._recipe.projection is Projection.NONE:
            return flows
        if self._recipe.projection is Projection.ALL_OPEN:
            return self._all_open.project(flows, np.zeros(self._all_open.nodes))
        return scenarios.constraints.project(flows, scenarios.net_departures(self._drift))

    def _synthetic(self, scenarios: Scenarios) -> Task:
        return Task(scenarios, (self._assignment_scale * scenarios.after).astype(np.float32))

    def _some(self, task: Task, rows: int) -> Task:
        return task[self._rng.permutation(len(task))[:rows]]
