"""The flaws of real feeds, at random, for training models that must not be thrown by them."""

import numpy as np

from sim.counts.roads import Floats


def worn(counts: Floats, rng: np.random.Generator) -> Floats:
    """A copy of counts by segment and interval, with gaps, spikes, closures and lost lanes."""
    counts = counts.copy()
    rows, columns = counts.shape
    time = np.arange(columns)

    def spells(share: float, shortest: float, longest: float, rows: int = rows) -> Floats:
        length = shortest * (longest / shortest) ** rng.random((rows, 1))
        age = time - columns * rng.random((rows, 1))
        return np.asarray((age >= 0) & (age < length) & (rng.random((rows, 1)) < share))

    counts *= np.where(spells(0.12 * rng.random(), 4, 1000), rng.uniform(0, 0.02, (rows, 1)), 1)
    counts *= np.where(spells(0.25 * rng.random(), 8, 2000), rng.uniform(0.3, 1.7, (rows, 1)), 1)
    spikes = rng.random(counts.shape) < rng.choice([0, 0.001, 0.01], p=[0.6, 0.3, 0.1])
    counts[spikes] *= rng.choice([0, 0.2, 0.5, 2, 5], spikes.sum())
    counts[rng.random(counts.shape) < rng.choice([0, 0.02, 0.15], p=[0.5, 0.3, 0.2])] = np.nan
    for _ in range(3):
        counts[np.logical_or(spells(0.4 * rng.random(), 2, 1500), spells(0.3, 2, 300, 1))] = np.nan
    return counts.round()
