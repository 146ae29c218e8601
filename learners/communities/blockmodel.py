"""The mixed-membership stochastic blockmodel (Airoldi et al., 2008), fitted in O(links).

Each node has Dirichlet shares in K communities. For every pair, both nodes draw a role from their
shares, and are linked with probability `affinity[role, role]`.

The usual variational EM keeps a posterior over roles for all N² pairs. Here only links have one.
In an unlinked pair the roles are left at the nodes' shares, which is all but exact in a sparse
graph, and lets a node's unlinked pairs be summed as everyone, less itself and its neighbours.
A node with no link at all is taken to be unmapped, not to be known to have no neighbours.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import digamma

from learners.arrays import Floats, Ints
from learners.communities.graph import adjacency, spectral_labels

CONCENTRATION = 0.3
"""The Dirichlet prior's weight on each community, counted in links."""
SWEEPS = 30


@dataclass(frozen=True)
class Blockmodel:
    graph: sparse.csr_array
    shares: Floats
    """Nodes by communities, as the links tell it. Each row sums to 1."""
    affinity: Floats

    @classmethod
    def starting_at(cls, graph: sparse.csr_array, shares: Floats) -> "Blockmodel":
        links = shares.T @ (graph @ shares)
        return cls(graph, shares, _link_chance(links, shares.T @ unlinked_sums(graph, shares)))

    def sweep(self, observed: Floats | None = None) -> "Blockmodel":
        """One round of variational EM.

        `observed` is the role that each node was seen to play outside the graph, as probabilities.
        It sways the roles in the node's links, but is not itself counted in the new `shares`,
        which can therefore serve as the prior for that outside role.
        """
        graph, degree = self.graph, np.diff(self.graph.indptr)
        dirichlet = self.shares * (degree + CONCENTRATION * len(self.affinity))[:, None]
        weights = np.exp(digamma(dirichlet if observed is None else dirichlet + observed))
        weights = weights / weights.sum(axis=1, keepdims=True) + 1e-12

        # A link's roles (k, l) have posterior weights[i, k] * affinity[k, l] * weights[j, l] / z.
        pull = weights @ self.affinity
        z = np.einsum("ek,ek->e", np.repeat(weights, degree, axis=0), pull[graph.indices])
        partners = sparse.csr_array((1 / z, graph.indices, graph.indptr), graph.shape) @ weights
        roles = weights * (partners @ self.affinity)
        links = self.affinity * (weights.T @ partners)

        strangers = unlinked_sums(graph, self.shares)
        affinity = _link_chance(links, self.shares.T @ strangers)
        shares = _best_shares(roles + CONCENTRATION, strangers @ -np.log1p(-affinity))
        return Blockmodel(graph, shares, affinity)


def fit_blockmodel(
    links: Ints, nodes: int, communities: int, rng: np.random.Generator
) -> Blockmodel:
    """Find communities from rows of node index pairs, whose order and direction do not matter."""
    graph = adjacency(links, nodes)
    labels = spectral_labels(graph, communities, rng)
    model = Blockmodel.starting_at(graph, leaning_to(labels, communities))
    for _ in range(SWEEPS):
        model = model.sweep()
    return model


def leaning_to(labels: Ints, communities: int) -> Floats:
    """Shares to start from: each node leans to its label, and can still be talked out of it."""
    return 0.8 * np.eye(communities)[labels] + 0.2 / communities


def unlinked_sums(graph: sparse.csr_array, shares: Floats) -> Floats:
    """For each mapped node, the summed shares of the other mapped nodes that it has no link to."""
    mapped = (np.diff(graph.indptr) > 0)[:, None]
    everyone = (shares * mapped).sum(axis=0)
    sums: Floats = (everyone - shares - graph @ shares).clip(min=0) * mapped
    return sums


def _link_chance(links: Floats, unlinked: Floats) -> Floats:
    chance: Floats = (links + 1e-6) / (links + unlinked + 1e-3)
    return chance


def _best_shares(counts: Floats, cost: Floats) -> Floats:
    """Maximise Σ counts·log(shares) − cost·shares in each row, over shares that sum to 1.

    The answer is counts / (cost + m). Newton's method finds m, from below and so without overshoot.
    """
    multiplier = (counts - cost).max(axis=1, keepdims=True)
    for _ in range(6):
        shares = counts / (cost + multiplier)
        total = shares.sum(axis=1, keepdims=True)
        multiplier += total * (total - 1) / (shares * shares / counts).sum(axis=1, keepdims=True)
    best: Floats = shares / total
    return best
