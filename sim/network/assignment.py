"""Shortest-path assignment that, after a change, redoes only the routes that it touches."""

import heapq

import numpy as np
from numba import njit

from sim.network.roads import Bools, Floats, Ints, RoadNetwork
from sim.network.routes import Junctions, Routes, find_routes


class Assignment:
    def __init__(self, network: RoadNetwork, is_open: Bools) -> None:
        self.network, self.is_open = network, is_open
        self.routes = find_routes(network, is_open)
        self._farthest_first = np.argsort(-self.routes.seconds, axis=1).astype(np.int32)

    def loads(self, shares: Floats, network: RoadNetwork, is_open: Bools) -> Floats:
        """[row, segment]: the share of all trips whose quickest route uses each segment.

        Both ends of a trip are drawn by a row of `shares`. `network` is this assignment's own,
        with any new links after its segments.
        """
        was_open = np.pad(self.is_open, (0, len(network) - len(self.network)))
        nodes = len(network.node_ids)
        origins = np.zeros((len(shares), nodes))
        origins[:, self.routes.zones] = shares
        loads = np.zeros((len(shares), len(network)))
        _assign(
            self.routes,
            self._farthest_first,
            (network.tail, network.head, network.seconds),
            Junctions.group(network.tail, is_open, nodes),
            Junctions.group(network.head, is_open, nodes),
            np.flatnonzero(was_open & ~is_open),
            np.flatnonzero(is_open & ~was_open),
            origins,
            loads,
        )
        return loads


@njit(cache=True, nogil=True)
def _assign(
    routes: Routes,
    farthest_first: Ints,
    segments: tuple[Ints, Ints, Floats],
    exits: Junctions,
    entries: Junctions,
    closed: Ints,
    opened: Ints,
    origins: Floats,
    loads: Floats,
) -> None:
    head = segments[1]
    for zone, destination in enumerate(routes.zones):
        onward = routes.next_segment[zone].copy()
        moved, nearest_first = _repair(
            routes.seconds[zone], onward, segments, exits, entries, closed, opened
        )
        for row in range(len(origins)):
            # No node that kept its route leads into one that moved, so the moved ones go first.
            passing, share, load = origins[row].copy(), origins[row, destination], loads[row]
            for node in nearest_first[::-1]:
                load[onward[node]] += share * passing[node]
                passing[head[onward[node]]] += passing[node]
            for node in farthest_first[zone]:
                if passing[node] > 0 and onward[node] >= 0 and not moved[node]:
                    load[onward[node]] += share * passing[node]
                    passing[head[onward[node]]] += passing[node]


@njit(cache=True, nogil=True)
def _repair(
    old_seconds: Floats,
    onward: Ints,
    segments: tuple[Ints, Ints, Floats],
    exits: Junctions,
    entries: Junctions,
    closed: Ints,
    opened: Ints,
) -> tuple[Bools, list[int]]:
    """Mend one zone's tree of routes, `onward`, in place.

    Returns which nodes changed route, and those of them that still have one, nearest first.
    """
    tail, head, seconds = segments
    left, moved = old_seconds.copy(), np.zeros(len(onward), np.bool_)
    orphans = [tail[segment] for segment in closed if onward[tail[segment]] == segment]
    offers = [(np.float64(np.inf), np.int64(-1))]
    for node in orphans:
        left[node], onward[node], moved[node] = np.inf, -1, True
        for segment in entries.segments[entries.first[node] : entries.first[node + 1]]:
            if onward[tail[segment]] == segment:
                orphans.append(tail[segment])
    for node in orphans:
        for segment in exits.segments[exits.first[node] : exits.first[node + 1]]:
            if left[head[segment]] < np.inf:
                heapq.heappush(offers, (left[head[segment]] + seconds[segment], np.int64(segment)))
    for segment in opened:
        heapq.heappush(offers, (left[head[segment]] + seconds[segment], np.int64(segment)))

    settled = []
    while offers[0][0] < np.inf:
        time, taken = heapq.heappop(offers)
        node = tail[taken]
        if time < left[node] or (onward[node] == taken and not moved[node]):
            left[node], onward[node], moved[node] = time, taken, True
            settled.append(node)
            for segment in entries.segments[entries.first[node] : entries.first[node + 1]]:
                if time + seconds[segment] <= left[tail[segment]]:
                    heapq.heappush(offers, (time + seconds[segment], np.int64(segment)))
    return moved, settled
