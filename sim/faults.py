"""What goes wrong with feeds, sensors, roads and models, done to arrays.

Counts are segments by intervals, with NaN for missing, and `where` indexes them: for example
`np.s_[3, 96:288]`. Weights have a row for each model. Every function returns a changed copy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Where = Any


def silence(counts: Floats, where: Where) -> Floats:
    """Nothing arrives: a feed outage if `where` takes in every row."""
    return _replace(counts, where, np.nan)


def stick(counts: Floats, where: Where, value: float = 0) -> Floats:
    """The sensor reports one value, whatever passes. At zero it is dead."""
    return _replace(counts, where, value)


def rescale(counts: Floats, where: Where, factor: float) -> Floats:
    """Traffic itself changes: all rows for a day of snow, or one for good after a new bypass."""
    return _replace(counts, where, np.round(counts[where] * factor))


def drop_at_random(counts: Floats, share: float, rng: np.random.Generator) -> Floats:
    return silence(counts, rng.random(counts.shape) < share)


def spike_at_random(
    counts: Floats, share: float, rng: np.random.Generator, factor: float = 5
) -> Floats:
    """Multiply or divide a share of the counts by `factor`, with even odds."""
    draw = rng.random(counts.shape)
    raised = rescale(counts, draw < share / 2, factor)
    return rescale(raised, draw > 1 - share / 2, 1 / factor)


def poison(weights: Floats, rng: np.random.Generator, share: float = 0.05) -> Floats:
    """Turn a share of the weights to NaN, as a diverged fit does."""
    return _replace(weights, rng.random(weights.shape) < share, np.nan)


def scramble(weights: Floats, rng: np.random.Generator, spread: float = 0.3) -> Floats:
    """Throw the weights far from any good solution, as a bad warm start leaves them."""
    return weights + rng.normal(0, spread, weights.shape).astype(weights.dtype)


def garbage(counts: Floats, rng: np.random.Generator) -> Floats:
    """Each row's counts in a random order: something to fit a useless model to."""
    return rng.permuted(counts, axis=-1)


def _replace(array: Floats, where: Where, values: Floats | float) -> Floats:
    changed = array.copy()
    changed[where] = values
    return changed
