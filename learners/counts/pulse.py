"""One series that says how busy the whole fleet is."""

import numpy as np

from learners.arrays import Floats
from learners.counts.kernel import F, kernel
from learners.counts.observations import ZERO, roots_of
from learners.timeline import Timeline

_MEMORY = 1 - 1 / 400
_SETTLED = 8.0
"""A member's vote grows over about this many counts, while its size is being learned."""


def fleet_pulse(panel_counts: Floats, timeline: Timeline) -> Floats:
    """For each interval, a typical road's count (NaN if none reported) and how many roads voted.

    Each row depends only on counts up to its own interval.
    """
    if panel_counts.shape[1] > len(timeline):
        raise ValueError("the timeline is shorter than the panel's counts")
    pulse = _chain(roots_of(panel_counts.T))
    pulse[:, 0] = np.where(pulse[:, 1] > 0, np.square(pulse[:, 0]) - ZERO**2, np.nan).clip(0)
    return pulse


@kernel
def _chain(roots: Floats) -> Floats:
    """Each member is divided by its size so far, so that members can come and go without a jump."""
    intervals, members = roots.shape
    pulse = np.zeros((intervals, 2), F)
    own, fleet, seen = np.zeros(members, F), np.zeros(members, F), np.zeros(members, F)
    for t in range(intervals):
        total = sizes = votes = F(0)
        for m in range(members):
            vote = F(roots[t, m] > 0) * (seen[m] + F(0.01)) / (seen[m] + F(_SETTLED))
            total += vote * roots[t, m]
            sizes += vote * (own[m] + F(1e-3)) / (fleet[m] + F(1e-3))
            votes += vote
        if votes > 0:
            typical = total / sizes
            pulse[t, 0], pulse[t, 1] = typical, votes
            for m in range(members):
                present = F(roots[t, m] > 0)
                keep = F(1) - present * F(1 - _MEMORY)
                own[m] = keep * own[m] + roots[t, m]
                fleet[m] = keep * fleet[m] + present * typical
                seen[m] += present
    return pulse
