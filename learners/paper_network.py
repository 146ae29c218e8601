"""The 8-5-5-8 network of Aye et al. (2023), which maps eight raw counts to the next eight.

The service does not use it: it is here to repeat that paper's experiments. Weights are flat, with
a row for each run. The paper leaves the optimisers' settings open, so they are scikit-learn's.
"""

from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import fmin_l_bfgs_b

from learners.arrays import Floats

LAGS = 8
WIDTHS = (LAGS, 5, 5, 8)
"""Each layer is stored unit by unit: the unit's incoming weights, then its bias."""
SIZE = sum((inputs + 1) * outputs for inputs, outputs in pairwise(WIDTHS))
ITERATIONS = 200
_BATCH = 200


class Optimiser(StrEnum):
    LBFGS = "L-BFGS"
    ADAM = "Adam"


@dataclass(frozen=True)
class Examples:
    columns: Floats
    """A column for each example: the inputs, then the targets."""

    @classmethod
    def from_series(cls, counts: Floats) -> "Examples":
        """Every run of consecutive counts that has none missing."""
        runs = sliding_window_view(counts, LAGS + WIDTHS[-1])
        return cls(np.ascontiguousarray(runs[~np.isnan(runs).any(1)].T, np.float64))

    def __len__(self) -> int:
        return int(self.columns.shape[1])


def glorot(runs: int, rng: np.random.Generator) -> Floats:
    bounds = [
        np.full((inputs + 1) * outputs, np.sqrt(6 / (inputs + outputs)))
        for inputs, outputs in pairwise(WIDTHS)
    ]
    bound = np.concatenate(bounds)
    return rng.uniform(-bound, bound, (runs, SIZE))


def rmse(weights: Floats, examples: Examples) -> Floats:
    losses = np.array([loss_and_gradient(run, examples.columns)[0] for run in weights])
    errors: Floats = np.sqrt(2 * losses / WIDTHS[-1])
    return errors


def fit(
    start: Floats, examples: Examples, optimiser: Optimiser, rng: np.random.Generator
) -> Floats:
    """Train each run from its own start, on the examples in its own order."""
    fitted = np.array(start, np.float64)
    for weights in fitted:
        shuffled = examples.columns.take(rng.permutation(len(examples)), axis=1)
        if optimiser is Optimiser.ADAM:
            _adam(weights, shuffled)
        else:
            weights[:] = fmin_l_bfgs_b(
                loss_and_gradient, weights, args=(shuffled,), maxiter=ITERATIONS, pgtol=1e-4
            )[0]
    return fitted


@njit(cache=True)
def _adam(weights: Floats, columns: Floats) -> None:
    batches = [columns[:, at : at + _BATCH].copy() for at in range(0, columns.shape[1], _BATCH)]
    mean, square = np.zeros(SIZE), np.zeros(SIZE)
    for step in range(1, ITERATIONS * len(batches) + 1):
        gradient = loss_and_gradient(weights, batches[step % len(batches)])[1]
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        rate = 0.001 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        weights -= rate * mean / (np.sqrt(square) + 1e-8)


@njit(cache=True, fastmath=True)
def loss_and_gradient(weights: Floats, columns: Floats) -> tuple[float, Floats]:
    """Half the squared error of an example, on average. Examples lie innermost, to vectorise."""
    first_end = (WIDTHS[0] + 1) * WIDTHS[1]
    second_end = first_end + (WIDTHS[1] + 1) * WIDTHS[2]
    first, second, third = weights[:first_end], weights[first_end:second_end], weights[second_end:]
    inputs = columns[:LAGS]
    lower = _layer(first, inputs, True)
    upper = _layer(second, lower, True)
    errors = _layer(third, upper, False)

    loss, examples = 0.0, columns.shape[1]
    for unit in range(len(errors)):
        for example in range(examples):
            errors[unit, example] -= columns[LAGS + unit, example]
            loss += errors[unit, example] ** 2

    gradient = np.empty(SIZE)
    _gradient(errors, upper, gradient[second_end:])
    errors = _pass_back(third, errors, upper)
    _gradient(errors, lower, gradient[first_end:second_end])
    _gradient(_pass_back(second, errors, lower), inputs, gradient[:first_end])
    return loss / (2 * examples), gradient


@njit(cache=True, fastmath=True)
def _layer(weights: Floats, inputs: Floats, rectified: bool) -> Floats:
    width, examples = inputs.shape
    units = weights.reshape(-1, width + 1)
    outputs = np.empty((len(units), examples))
    for unit in range(len(units)):
        outputs[unit] = units[unit, width]
        for source in range(width):
            _add_scaled(outputs[unit], units[unit, source], inputs[source])
        if rectified:
            for example in range(examples):
                outputs[unit, example] = max(outputs[unit, example], 0.0)
    return outputs


@njit(cache=True, fastmath=True)
def _pass_back(weights: Floats, errors: Floats, inputs: Floats) -> Floats:
    """The errors of the rectified units that fed this layer."""
    width, examples = inputs.shape
    units = weights.reshape(-1, width + 1)
    blame = np.zeros((width, examples))
    for source in range(width):
        for unit in range(len(units)):
            _add_scaled(blame[source], units[unit, source], errors[unit])
        for example in range(examples):
            blame[source, example] *= inputs[source, example] > 0
    return blame


@njit(cache=True, fastmath=True)
def _gradient(errors: Floats, inputs: Floats, out: Floats) -> None:
    width, examples = inputs.shape
    units = out.reshape(-1, width + 1)
    for unit in range(len(units)):
        units[unit, width] = errors[unit].sum() / examples
        for source in range(width):
            total = 0.0
            for example in range(examples):
                total += errors[unit, example] * inputs[source, example]
            units[unit, source] = total / examples


@njit(cache=True, fastmath=True, inline="always")
def _add_scaled(total: Floats, weight: float, values: Floats) -> None:
    for at in range(len(total)):
        total[at] += weight * values[at]
