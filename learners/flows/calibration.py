"""From a model's flows to a city's real vehicles, given counts on some of its segments."""

import numpy as np

from learners.arrays import Floats, Ints
from learners.flows.constraints import Constraints

QUIET = 0.05
"""Flows are compared as ratios, after adding this share of the mean to each."""
TRUST_IN_MODEL = 2.0
"""How many detectors it takes to outweigh the model's own proportions."""
LEAK = 0.3
"""How readily a junction explains a surplus as trips that start or end there."""
LARGEST_CUT = 0.8
"""The most of its estimate that a segment gives up to balance its junctions."""
SAME_ROAD_WEIGHT = 10
"""How many detectors at a segment's ends it takes to say as much as one on the same road."""
SHRINKAGE = 3
"""As many imagined neighbours that show no surprise."""


def fit_counts(flows: Floats, counts: Floats, kinds: Ints, rules: Constraints) -> Floats:
    """Flows that equal `counts` wherever those are not NaN.

    Elsewhere they follow the model as far as the counts bear it out, then what the detectors show
    for that kind of road, for the neighbourhood and for the opposite direction, and last what must
    be there for the junctions to balance.
    """
    seen = np.isfinite(counts)
    if not counts[seen].any():
        return np.zeros(len(flows))
    modelled = np.log(flows + QUIET * flows.mean() + 1e-12)
    modelled -= modelled[seen].mean()
    target = np.log(counts[seen] + QUIET * counts[seen].mean())
    design = np.column_stack([modelled, kinds[:, None] == np.unique(kinds[seen])])
    design -= design[seen].mean(axis=0)
    gram = design[seen].T @ design[seen] + TRUST_IN_MODEL * np.eye(design.shape[1])
    effects = np.linalg.solve(gram, design[seen].T @ (target - modelled[seen]))
    expected = target.mean() + modelled + design @ effects

    surprise = np.zeros(len(flows))
    surprise[seen] = target - expected[seen]
    estimate = np.exp(expected + _spread(surprise, seen.astype(float), rules))
    estimate *= counts[seen].sum() / estimate[seen].sum()

    free = np.where(seen, 0.0, estimate)
    estimate = np.where(seen, counts, estimate)
    scale = estimate.sum() / max(flows.sum(), 1e-12)
    surplus = rules.imbalance(estimate - scale * flows)
    potential = rules.solver(free, LEAK * rules.through(estimate) + 1e-12)(surplus)
    fitted: Floats = estimate - free * np.minimum(rules.incidence.T @ potential, LARGEST_CUT)
    return fitted


def transfer_change(real: Floats, before: Floats, after: Floats) -> Floats:
    """Apply the model's change to real flows.

    A segment that loses traffic loses the same share. Those that gain it do so at the scale of the
    segments it left, not at their own: a side street takes a main road's vehicles.
    """
    lost = np.maximum(1 - after / np.maximum(before, 1e-12), 0) * (before > 0)
    # Squaring favours the roads that were emptied over those that only thinned out.
    modelled = before @ lost**2
    scale = real @ lost**2 / modelled if modelled else real.sum() / max(before.sum(), 1e-12)
    changed: Floats = real * (1 - lost) + scale * np.maximum(after - before, 0)
    return changed


def _spread(surprise: Floats, weight: Floats, rules: Constraints) -> Floats:
    """For each segment, a shrunken mean of the surprises at its ends and on the same road."""
    ends = np.sort([rules.tail, rules.head], axis=0).astype(np.int64)
    _, road = np.unique(ends[0] * rules.nodes + ends[1], return_inverse=True)

    def around(values: Floats) -> Floats:
        at_node = np.bincount(ends.ravel(), np.tile(values, 2), rules.nodes)
        on_road = np.bincount(road, values)[road]
        total: Floats = at_node[ends].sum(axis=0) + SAME_ROAD_WEIGHT * on_road
        return total

    return around(surprise) / (around(weight) + SHRINKAGE)
