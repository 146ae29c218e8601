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
        origins = np.zeros((len(shares), nodes + 1))
        origins[:, self.routes.zones] = shares
        # A node with no route onward has segment -1, so a spare last segment and node take it.
        loads = np.zeros((len(shares), len(network) + 1))
        _assign(
            self.routes,
            self._farthest_first,
            (network.tail, np.append(network.head, nodes), network.seconds),
            Junctions.group(network.tail, is_open, nodes),
            Junctions.group(network.head, is_open, nodes),
            np.flatnonzero(was_open & ~is_open),
            np.flatnonzero(is_open & ~was_open),
            origins,
            loads,
        )
        return loads[:, :-1]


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
        moved = _repair(routes.seconds[zone], onward, segments, exits, entries, closed, opened)
        for row in range(len(origins)):
            passing, share, load = origins[row].copy(), origins[row, destination], loads[row]
            # No node that kept its route leads into one that moved, so the moved ones go first.
            for nodes in (moved, farthest_first[zone]):
                for node in nodes:
                    segment, trips = onward[node], passing[node]
                    passing[node] = 0
                    passing[head[segment]] += trips
                    load[segment] += share * trips


@njit(cache=True, nogil=True)
def _repair(
    old_seconds: Floats,
    onward: Ints,
    segments: tuple[Ints, Ints, Floats],
    exits: Junctions,
    entries: Junctions,
    closed: Ints,
    opened: Ints,
) -> Ints:
    """Mend one zone's tree of routes, `onward`, in place.

    A node that changes route takes its whole branch along. Trying the least delay first makes it
    rare for a branch to move twice. Returns the nodes that moved, each before the one it leads to.
    """
    tail, head, seconds = segments
    left = old_seconds.copy()
    # Both start empty, but of a type that Numba can tell.
    moved, offers = [0][:0], [(0.0, np.int64(0))][:0]

    def move_branch(root: int, segment: int, time: float) -> range:
        """Returns the branch's places in `moved`."""
        onward[root], left[root] = segment, time
        first = place = len(moved)
        moved.append(root)
        while place < len(moved):
            node, place = moved[place], place + 1
            for index in range(entries.first[node], entries.first[node + 1]):
                entry = entries.segments[index]
                if onward[tail[entry]] == entry:
                    left[tail[entry]] = left[node] + seconds[entry]
                    moved.append(tail[entry])
        return range(first, place)

    def offer(segment: int) -> None:
        time = left[head[segment]] + seconds[segment]
        if time < left[tail[segment]]:
            heapq.heappush(offers, (time - old_seconds[tail[segment]], np.int64(segment)))

    def offer_all(junctions: Junctions, node: int) -> None:
        for index in range(junctions.first[node], junctions.first[node + 1]):
            offer(junctions.segments[index])

    for segment in closed:
        if onward[tail[segment]] == segment:
            move_branch(tail[segment], -1, np.inf)
    orphans = moved.copy()
    moved.clear()
    for node in orphans:
        offer_all(exits, node)
    for segment in opened:
        offer(segment)

    while offers:
        _, taken = heapq.heappop(offers)
        time = left[head[taken]] + seconds[taken]
        if time < left[tail[taken]]:
            for place in move_branch(tail[taken], int(taken), time):
                offer_all(entries, moved[place])
    for node in orphans:
        if left[node] == np.inf:
            onward[node] = -1
    return np.array(moved[::-1], np.int32)
