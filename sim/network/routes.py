"""The quickest way from every node to every zone."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from sim.network.roads import Bools, Floats, Ints, RoadNetwork

MAX_ZONES = 1000
"""Trips start and end at no more nodes than this, so that tables grow linearly with a network."""


class Routes(NamedTuple):
    zones: Ints
    """The nodes where trips start and end."""
    seconds: Floats
    """[zone, node]: the time from the node to the zone, infinite if there is no way."""
    next_segment: Ints
    """[zone, node]: the segment to take, or -1 on arrival and where there is no way."""


class Junctions(NamedTuple):
    """Open segments grouped by node: node n has `segments[first[n]:first[n + 1]]`."""

    first: Ints
    segments: Ints

    @classmethod
    def group(cls, node_of_segment: Ints, is_open: Bools, nodes: int) -> "Junctions":
        segments = np.flatnonzero(is_open)
        segments = segments[np.argsort(node_of_segment[segments], kind="stable")]
        first = np.searchsorted(node_of_segment[segments], np.arange(nodes + 1))
        return cls(first.astype(np.int32), segments.astype(np.int32))


def zones_of(network: RoadNetwork) -> Ints:
    """Every node, or in a large network a fixed sample of them."""
    shuffled = np.random.default_rng(0).permutation(len(network.node_ids))
    return np.sort(shuffled[:MAX_ZONES]).astype(np.int32)


def reverse_graph(network: RoadNetwork, is_open: Bools) -> tuple[csr_array, Ints]:
    """The quickest open segment between each two nodes: its time at [head, tail], and its index."""
    size, seconds = len(network.node_ids), network.seconds
    segments = np.flatnonzero(is_open)
    segments = segments[np.argsort(seconds[segments], kind="stable")]
    pair = network.head[segments].astype(np.int64) * size + network.tail[segments]
    segments = segments[np.unique(pair, return_index=True)[1]]
    ends = network.head[segments], network.tail[segments]
    return csr_array((seconds[segments], ends), (size, size)), segments


def find_routes(network: RoadNetwork, is_open: Bools) -> Routes:
    zones = zones_of(network)
    graph, segments = reverse_graph(network, is_open)
    seconds, next_node = dijkstra(graph, indices=zones, return_predecessors=True)
    next_segment = np.full(seconds.shape, -1, np.int32)
    tail, head = network.tail[segments], network.head[segments]
    for onward, towards in zip(next_segment, next_node, strict=True):
        taken = np.flatnonzero(towards[tail] == head)
        onward[tail[taken]] = segments[taken]
    return Routes(zones, seconds, next_segment)


def mean_trip_seconds(routes: Routes) -> float:
    trips = routes.seconds[:, routes.zones]
    possible = trips[np.isfinite(trips) & (trips > 0)]
    if not len(possible):
        raise ValueError("no trip is possible on this network: no open road joins two nodes")
    return float(possible.mean())
