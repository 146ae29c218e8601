import networkx as nx
import numpy as np
import pytest

from sim.network import routes
from sim.network.assignment import Assignment
from sim.network.bridges import join_towns
from sim.network.graphs import from_graph, to_graph
from sim.network.roads import Link
from sim.network.town import generate_town
from tests.support.networks import random_network


def loads_by_networkx(network, is_open, zones, shares):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(range(len(network.node_ids)))
    for segment in np.flatnonzero(is_open):
        ends = network.tail[segment], network.head[segment]
        graph.add_edge(*ends, segment, weight=network.seconds[segment])
    loads, weight = np.zeros(len(network)), dict(zip(zones, shares, strict=True))
    for origin in zones:
        for destination, path in nx.single_source_dijkstra_path(graph, origin).items():
            for start, end in nx.utils.pairwise(path):
                quickest = min(graph[start][end], key=lambda segment: network.seconds[segment])
                loads[quickest] += weight[origin] * weight.get(destination, 0)
    return loads


@pytest.mark.parametrize("seed", range(30))
def test_mended_routes_load_the_network_as_fresh_ones_do(seed, monkeypatch):
    monkeypatch.setattr(routes, "MAX_ZONES", 1000 if seed % 2 else 6)
    rng, network = np.random.default_rng(seed), random_network(seed)
    assignment = Assignment(network, rng.random(len(network)) < 0.85)
    changed = network.with_links([Link("new", *rng.choice(network.node_ids, 2), 30.0)])
    is_open, zones = rng.random(len(changed)) < 0.8, assignment.routes.zones
    shares = rng.dirichlet(np.ones(len(zones)), 2)
    expected = [loads_by_networkx(changed, is_open, zones, row) for row in shares]
    np.testing.assert_allclose(assignment.loads(shares, changed, is_open), expected, atol=1e-12)


def test_the_town_is_connected_by_its_three_bridges_alone():
    town = generate_town()
    bridges = [name for name in town.segment_ids if "Bridge" in name]
    assert (len(town), len(bridges)) == (286, 6)
    assert town.components(town.open_except()).max() == 0
    assert town.components(town.open_except(town.find(bridges))).max() == 1
    assert 250 < np.median(town.length_m) < 600


def test_adjoining_segments_share_a_node_and_are_not_u_turns():
    network = random_network(0)
    links = network.links()
    expected = {
        (i, j)
        for i, first in enumerate(links)
        for j, second in enumerate(links)
        if first.to_node == second.from_node and first.from_node != second.to_node
    }
    assert set(map(tuple, network.adjoining().tolist())) == expected


def test_a_network_survives_networkx():
    town = generate_town(4, 5)
    assert sorted(from_graph(to_graph(town)).links()) == sorted(town.links())


@pytest.mark.parametrize("count", [10, 30])
def test_every_bridge_has_its_own_ends_and_joins_the_towns(count):
    joined = join_towns(generate_town(6, 6, 1), generate_town(6, 6, 2), count)
    network = joined.network
    assert len(set(network.tail[joined.bridges.ravel()])) == 2 * count
    assert network.components(joined.open_with([])).max() == 1
    assert all(network.components(joined.open_with([one])).max() == 0 for one in range(count))
