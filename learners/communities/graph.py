"""Undirected graphs as sparse matrices, and a first guess at their communities."""

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from learners.arrays import Ints

POWER_STEPS = 40
"""Fixed, because an eigensolver stalls on road graphs, whose top eigenvalues nearly coincide."""


def adjacency(links: Ints, nodes: int) -> sparse.csr_array:
    """The symmetric 0/1 matrix of rows of index pairs, without repeats or self-links."""
    pairs = np.asarray(links, np.int64).reshape(-1, 2)
    if len(pairs) and not 0 <= pairs.min() <= pairs.max() < nodes:
        raise ValueError(f"links must join nodes numbered from 0 to {nodes - 1}")
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    ends = np.concatenate([pairs, pairs[:, ::-1]]).T
    matrix = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(nodes, nodes))
    matrix.data[:] = 1
    return matrix


def spectral_labels(graph: sparse.csr_array, groups: int, rng: np.random.Generator) -> Ints:
    """Spectral clustering. Degrees are padded, so that stray fragments do not claim the groups."""
    degree = graph.sum(axis=1)
    scale = 1 / np.sqrt(degree + degree.mean() + 1e-9)[:, None]
    basis = rng.standard_normal((len(degree), groups))
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(basis / 2 + scale * (graph @ (scale * basis)))[0]
    directions = basis / (np.linalg.norm(basis, axis=1, keepdims=True) + 1e-300)
    distinct = len(np.unique(directions.round(6), axis=0))
    k_means = KMeans(min(groups, distinct), n_init=4, random_state=int(rng.integers(2**31)))
    labels: Ints = k_means.fit_predict(directions)
    return labels
