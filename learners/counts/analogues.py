"""Attention over past days: those that ran most like the last few hours say what comes next."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts.kernel import F, kernel
from learners.counts.observations import CONTEXT_DAYS, LOOKBACK
from learners.timeline import SLOTS_PER_DAY, STEPS

_MEMORY = 0.93


@kernel
def attend(
    past: Floats, prior: Floats, roots: Floats, base: Floats, places: Ints, origins: Ints
) -> Floats:
    """How the analogues of each origin depart from `base` at each step; then how they have lately
    departed from it, and how much better than it they fit.

    `past` has roots by segment and consecutive slot, and `prior` a weight for each of its days.
    `roots` and `base` are by segment and column, and `places` is each column's place in the span.
    """
    out = np.zeros((len(past), len(origins), STEPS + 2), F)
    gaps = np.empty((len(places), CONTEXT_DAYS), F)
    distance, lately = np.empty(CONTEXT_DAYS, F), np.empty(CONTEXT_DAYS, F)
    weight = np.empty(CONTEXT_DAYS, F)
    keep = F(_MEMORY)
    for s in range(len(past)):
        for column in range(origins[-1] + STEPS + 1):
            for day in range(CONTEXT_DAYS):
                cell = day * SLOTS_PER_DAY + places[column] - LOOKBACK
                root = past[s, cell] if 0 <= cell < past.shape[1] else F(0)
                gaps[column, day] = F(root > 0) * (root - base[s, column])
        for day in range(CONTEXT_DAYS):
            distance[day], lately[day] = 1, 0
        plain, start = F(1), 0
        for o in range(len(origins)):
            for column in range(start, origins[o] + 1):
                seen, residual = F(roots[s, column] > 0), roots[s, column] - base[s, column]
                plain = keep * plain + seen * residual * residual + F(0.05)
                for day in range(CONTEXT_DAYS):
                    miss = residual - gaps[column, day]
                    distance[day] = keep * distance[day] + seen * miss * miss + F(0.05)
                    lately[day] = keep * lately[day] + (F(1) - keep) * gaps[column, day]
            start = origins[o] + 1
            total, bias, fit = F(0.02), F(0), F(0.02) * plain
            for day in range(CONTEXT_DAYS):
                closeness = min(F(1.5) * plain / distance[day], F(100))
                weight[day] = prior[s, day] * (closeness * closeness) * (closeness * closeness)
                total += weight[day]
                bias += weight[day] * lately[day]
                fit += weight[day] * distance[day]
            for step in range(STEPS):
                ahead = F(0)
                for day in range(CONTEXT_DAYS):
                    ahead += weight[day] * gaps[start + step, day]
                out[s, o, step] = ahead / total
            out[s, o, STEPS] = bias / total
            out[s, o, STEPS + 1] = np.log(fit / (total * plain))
    return out
