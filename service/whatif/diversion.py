"""Where a planned closure sends each closed road's traffic, by shortest paths."""

import numpy as np

from learners.arrays import Floats
from service.whatif.study import Layout, Study

DIVERTED = 0.8
"""The share of assignment's change that a diversion expects: some drivers go somewhere nearer."""
MAX_STAGES = 16
"""A diversion follows this many closed segments one by one. The quieter ones go together."""


def find_shifts(study: Study, closed: tuple[int, ...]) -> Floats:
    """[segment, closed]: the share of each closed segment's usual traffic that a segment gains.

    The segments close in turn, busiest first, and the traffic that each one sheds is followed.
    """
    network, before, segments = study.usual.network, study.usual_loads, np.array(closed)
    order = np.argsort(-before[segments], kind="stable")
    shifts = np.zeros((len(before), len(closed)), np.float32)
    for stage, column in enumerate(order[:MAX_STAGES], start=1):
        shut = segments[order[:stage]] if stage < MAX_STAGES else segments
        after = study.even_loads(Layout(network, network.open_except(shut)))
        moved = np.clip((after - before) / max(before[segments[column]], 1e-12), -1, 1)
        # By now it carries its own traffic and whatever the earlier closures sent its way.
        carried = shifts[segments[column]] + (np.arange(len(closed)) == column)
        shifts += np.outer(moved, carried)
        before = after
    shifts *= DIVERTED
    shifts[segments] = -np.eye(len(closed))
    return shifts
