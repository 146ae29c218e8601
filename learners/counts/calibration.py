"""Keeps the intervals at their stated coverage, for each step and size of road."""

import numpy as np
import torch

from learners.arrays import Floats, Ints
from learners.counts.network import TAIL
from learners.counts.observations import ZERO
from learners.timeline import STEPS

_LEVELS = np.array([2.0, 5.0, 12.0])
"""Roads are split at mean counts of about 4, 30 and 170."""
UNCALIBRATED = np.ones((len(_LEVELS) + 1, STEPS), np.float32)
_LIMITS = 0.6, 2.0
_DAILY_LIMITS = 0.75, 1.33
_RATE = 0.4
_HALF_RATE_AT = 100


def size_class(level: Floats) -> Ints:
    return np.searchsorted(_LEVELS, level)


def recalibrate(
    widths: Floats, roots: Floats, reach: Floats, level: Floats, targets: Floats
) -> Floats:
    """Moves `widths` towards those that would have covered forecasts made before their targets."""
    miss = targets - roots
    needed = np.where(miss < 0, -miss / reach[:, 0], miss / reach[:, 1])
    needed[(targets == ZERO) & (miss > 0)] = 0
    needed[targets == 0] = np.nan
    sizes = size_class(level)
    updated = widths.copy()
    for size in np.unique(sizes):
        scores = needed[sizes == size]
        counted = np.isfinite(scores).sum(0)
        if counted.all():
            enough = torch.from_numpy(scores).nanquantile(1 - 2 * TAIL, dim=0)
            change = enough.numpy() / widths[size]
            rate = _RATE * counted / (counted + _HALF_RATE_AT)
            updated[size] *= change.clip(*_DAILY_LIMITS) ** rate
    return updated.clip(*_LIMITS)
