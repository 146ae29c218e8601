"""The poster's synthetic study: 50 nodes in 6 planted communities."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from learners.arrays import Floats, Ints
from learners.communities.graph import adjacency
from learners.hawkes.predictors import Mixture
from learners.hawkes.process import simulate
from learners.hawkes.scoring import LastEvents
from learners.hawkes.sequences import Sequences
from service.experiments.harmless.methods import METHODS, Figures, Problem

NODES, COMMUNITIES = 50, 6
HORIZONS = {"long": 20.0, "short": 1.0}
"""The poster's sequences have some 250 events each. The short ones have about 8."""
CROSS_LINKS = (0.5, 1.0, 2.0)
"""The poster's S: a pair in different communities is linked with probability S / 50."""
FITTED_COUNTS = (1, 3, 6, 10)
GROUPED = ("maml", "fomaml", "reptile", "two_step", "dmhp")
UNGROUPED = ("mtl", "mle_sep", "mle_com", "gamma_poisson")

Case = tuple[str, float, int]
"""The length of the sequences, S, and the seed."""
Results = dict[str, dict[str, dict[str, Figures]]]
"""By length, then S, then measure; and within the figures by K, then method."""


@dataclass(frozen=True)
class World:
    sequences: Sequences
    graph: sparse.csr_array
    labels: Ints


def draw_world(horizon: float, cross_links: float, seed: int) -> World:
    """A seed gives the same communities at every horizon, and the same events at every S."""
    rng = np.random.default_rng(seed)
    processes = rng.uniform([0.15, 0.15, 1], [10, 0.85, 10], (COMMUNITIES, 3))
    shares = rng.dirichlet(1 + rng.dirichlet(np.ones(COMMUNITIES)), NODES)
    labels = rng.multinomial(1, shares).argmax(axis=1)
    within = np.minimum(5 / np.bincount(labels)[labels], 0.95)
    chance = np.where(labels == labels[:, None], within, cross_links / NODES)
    links = np.argwhere(np.triu(rng.random((NODES, NODES)) < chance, 1))

    drawn = [_draw_events(processes[label], horizon, rng) for label in labels]
    owners = np.repeat(np.arange(NODES), [len(times) for times in drawn])
    sequences = Sequences.from_events(owners, np.concatenate(drawn), NODES, 0, horizon)
    return World(sequences, adjacency(links, NODES), labels)


def _draw_events(community: Floats, horizon: float, rng: np.random.Generator) -> Floats:
    """Two or more, from a process near the community's."""
    while True:
        own = rng.normal(community, [0.01, 0.01, 0.05]).clip(0.05, [np.inf, 0.97, np.inf])
        if len(times := simulate(own[None], horizon, rng).times) >= 2:
            return times


def cases(repeats: int, seed: int) -> list[Case]:
    return list(product(HORIZONS, CROSS_LINKS, range(seed, seed + repeats)))


def run_study(study: Iterable[Case]) -> Results:
    """Means over the seeds: the held-out score, and the communities' adjusted Rand index."""
    found = defaultdict(list)
    for length, cross_links, seed in study:
        world = draw_world(HORIZONS[length], cross_links, seed)
        for key, figure in _measure(world, seed).items():
            found[length, f"S={cross_links:g}", *key].append(figure)
    results: Results = {}
    for (length, sparsity, measure, count, name), figures in found.items():
        by_count = results.setdefault(length, {}).setdefault(sparsity, {}).setdefault(measure, {})
        by_count.setdefault(count, {})[name] = float(np.mean(figures))
    return results


def _measure(world: World, seed: int) -> dict[tuple[str, str, str], float]:
    test, figures = LastEvents(world.sequences), {}
    for count in FITTED_COUNTS:
        problem = Problem(test.training, world.graph, count, seed)
        for name in GROUPED + UNGROUPED if count == 1 else GROUPED:
            predictor = METHODS[name](problem)
            figures["exact", f"K={count}", name] = float(test.exact(predictor).mean())
            if count > 1 and isinstance(predictor, Mixture):
                labels = predictor.pooled_weights(count).argmax(axis=1)
                figures["recovery", f"K={count}", name] = adjusted_rand_score(world.labels, labels)
    return figures
