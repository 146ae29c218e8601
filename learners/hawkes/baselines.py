"""The maximum-likelihood fits that HARMLESS is compared with."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from learners.arrays import Floats
from learners.hawkes.adaptation import constrain, differentiable_likelihood
from learners.hawkes.harmless import Harmless
from learners.hawkes.predictors import Mixture
from learners.hawkes.sequences import Sequences

BARRIER = 0.01
"""The weight on log θ in a sequence's own fit, without which short ones have no maximum."""
MULTI_TASK_PENALTIES = (0.1, 0.03, 0.01)
REACH = 15.0
"""How far an unconstrained parameter may go from its start."""


def fit_groups(sequences: Sequences, memberships: Floats) -> Mixture:
    """A process for each given group. With groups from the graph, this is the two-step method."""
    weights = torch.tensor(memberships)
    start = np.repeat(_guess(sequences), memberships.shape[1], axis=0)

    def loss(free: Tensor) -> Tensor:
        return -(weights * _likelihood(sequences, constrain(free).expand(*weights.shape, 3))).sum()

    # The likelihood can peak both at a short memory and at a long one.
    found = min((_minimise(loss, start + np.array([0, 0, shift])) for shift in (0, 4)), key=loss)
    return Mixture(memberships, np.tile(constrain(found).numpy(), (len(sequences), 1, 1)))


def fit_common(sequences: Sequences) -> Mixture:
    """MLE-Com: one process for all."""
    return fit_groups(sequences, np.ones((len(sequences), 1)))


def fit_separate(sequences: Sequences) -> Mixture:
    """MLE-Sep: each sequence alone."""

    def loss(free: Tensor) -> Tensor:
        parameters = constrain(free)
        return -_likelihood(sequences, parameters[:, None]).sum() - BARRIER * parameters.log().sum()

    start = np.repeat(_guess(sequences), len(sequences), axis=0)
    return Mixture.certain(constrain(_minimise(loss, start)).numpy())


def fit_multi_task(sequences: Sequences) -> Mixture:
    """MTL: a common process plus an offset for each sequence, with the offsets' norm penalised.

    The penalty is chosen on the last part of the history. The poster's, the largest tried, tends
    to leave no offsets at all.
    """
    past = sequences.early_part()

    def held_out(penalty: float) -> float:
        fit = _with_offsets(past, penalty)
        return float(fit.log_density(sequences, past.end, sequences.end).sum())

    return _with_offsets(sequences, max(MULTI_TASK_PENALTIES, key=held_out))


def _with_offsets(sequences: Sequences, penalty: float) -> Mixture:
    def loss(free: Tensor) -> Tensor:
        fit = _likelihood(sequences, constrain(free[0] + free[1:])[:, None]).sum()
        return penalty * len(sequences) * (free[1:].square().sum() + 1e-4).sqrt() - fit

    found = _minimise(loss, np.concatenate([_guess(sequences), np.zeros((len(sequences), 3))]))
    return Mixture.certain(constrain(found[0] + found[1:]).numpy())


def _guess(sequences: Sequences) -> Floats:
    return Harmless.first_guess(sequences).communities[:, :3]


def _likelihood(sequences: Sequences, parameters: Tensor) -> Tensor:
    return differentiable_likelihood(sequences, parameters, sequences.start, sequences.end)


def _minimise(loss: Callable[[Tensor], Tensor], start: Floats) -> Tensor:
    def value_and_slope(flat: Floats) -> tuple[float, Floats]:
        free = torch.tensor(flat.reshape(start.shape), requires_grad=True)
        value = loss(free)
        return value.item(), torch.autograd.grad(value, free)[0].numpy().ravel()

    flat = start.ravel()
    bounds = np.stack([flat - REACH, flat + REACH], axis=1)
    found = minimize(value_and_slope, flat, jac=True, bounds=bounds, options={"maxiter": 300})
    return torch.from_numpy(found.x.reshape(start.shape))
