import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from learners.communities.blockmodel import Blockmodel, fit_blockmodel, leaning_to, unlinked_sums
from learners.communities.graph import adjacency
from tests.support.events import planted_links


@pytest.mark.parametrize("seed", range(3))
def test_planted_communities_are_recovered(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, 800, p=[0.4, 0.3, 0.2, 0.1])
    model = fit_blockmodel(planted_links(labels, rng, within=8, between=1), 800, 4, rng)
    assert adjusted_rand_score(labels, model.shares.argmax(axis=1)) > 0.93
    inside = np.diag(model.affinity)
    assert (model.affinity - np.diag(inside)).max() < inside.min() / 5


def test_sweeps_correct_a_start_that_is_one_third_wrong():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    start = np.where(rng.random(600) < 0.5, labels, rng.integers(3, size=600))
    graph = adjacency(planted_links(labels, rng, within=10), 600)
    model = Blockmodel.starting_at(graph, leaning_to(start, 3))
    for _ in range(30):
        model = model.sweep()
    assert (model.shares.argmax(axis=1) == labels).mean() > 0.95


def test_a_node_linked_to_two_communities_has_shares_in_both():
    rng = np.random.default_rng(0)
    links = planted_links(np.repeat([0, 1], 100), rng, within=12, between=0)
    bridge = [(200, other) for other in range(94, 106)]
    shares = fit_blockmodel(np.concatenate([links, bridge]), 201, 2, rng).shares
    assert shares[200] == pytest.approx([0.5, 0.5], abs=0.15)
    assert np.median(shares[:200].max(axis=1)) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_unlinked_sums_equal_the_sum_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    graph, shares = adjacency(rng.integers(30, size=(25, 2)), 30), rng.dirichlet(np.ones(3), 30)
    mapped = graph.toarray().any(axis=1)
    unlinked = (1 - graph.toarray() - np.eye(30)) * np.outer(mapped, mapped)
    assert unlinked_sums(graph, shares) == pytest.approx(unlinked @ shares)


def test_order_direction_repeats_and_self_links_change_nothing():
    links = planted_links(np.arange(60) % 3, np.random.default_rng(0))
    messy = np.concatenate([links[::-1, ::-1], links[:9], [[4, 4]]])
    one, other = (fit_blockmodel(x, 60, 3, np.random.default_rng(1)) for x in (links, messy))
    assert one.shares == pytest.approx(other.shares)


@pytest.mark.parametrize(
    ("links", "nodes"),
    [([], 1), ([], 5), ([[0, 1]], 2), ([[0, 1]], 9), (np.argwhere(np.ones((6, 6))), 6)],
)
def test_degenerate_graphs_give_valid_shares(links, nodes):
    shares = fit_blockmodel(np.array(links), nodes, 4, np.random.default_rng(0)).shares
    assert shares.min() > 0
    assert shares.sum(axis=1) == pytest.approx(np.ones(nodes))


def test_a_link_to_no_node_is_refused():
    with pytest.raises(ValueError, match="from 0 to 2"):
        adjacency(np.array([[0, 3]]), 3)


def test_memory_follows_links_and_not_pairs():
    rng = np.random.default_rng(0)
    links = planted_links(np.arange(10_000) % 4, rng, within=4)
    tracemalloc.start()
    fit_blockmodel(links, 10_000, 4, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # one byte a pair would be 100 MB
