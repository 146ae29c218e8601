"""The compiled core: cars that wait on a segment, then move to the next one that has room.

A step is a second. Each car is filed under the step at which it next acts, so the cost follows
the number of moves and not cars times steps.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sim.network.roads import Bools, Floats, Ints, RoadNetwork
from sim.network.routes import Junctions, Routes
from sim.vehicles.demand import Conditions

GIVE_UP = 0.001
"""The chance of choosing another destination, at each junction and each second spent blocked."""
PATIENCE_SECONDS = 120.0
"""A driver waits at a full road rather than take a way round that is this much longer."""
SEARCH_LIMIT = 96
"""How many segments a driver considers when looking for a way round."""
DETOUR_LIMIT = 20
NOWHERE = -1

CAR = np.dtype(
    [
        ("due", np.int32),  # The step at which it next acts; NOWHERE once it has parked.
        ("node", np.int32),  # Where it stands, or the end of the segment it is on.
        ("segment", np.int32),
        ("zone", np.int32),  # Its destination.
        ("awaited", np.int32),  # The full segment that it is queueing for.
        ("turns", np.int32),  # How much of `detour` is left. It is read backwards.
        ("detour", np.int32, DETOUR_LIMIT),
    ],
    align=True,
)
Cars = NDArray[np.void]


class Roads(NamedTuple):
    head: Ints
    free_seconds: Floats
    """What routes are planned on."""
    mean_wait: Floats
    room: Ints
    """How many cars each segment holds."""
    exits: Junctions

    @classmethod
    def of(cls, network: RoadNetwork, is_open: Bools, conditions: Conditions) -> "Roads":
        return cls(
            network.head,
            network.seconds,
            network.seconds / conditions.speed_factor,
            _room(network, conditions),
            Junctions.group(network.tail, is_open, len(network.node_ids)),
        )


class Search(NamedTuple):
    """Room to work out a detour. The first four have an entry for each segment considered."""

    via: Ints
    parent: Ints
    spent: Floats
    estimate: Floats
    earliest: Floats
    """For each node, the quickest arrival found. It is all infinite between searches."""


def throughput(network: RoadNetwork, conditions: Conditions) -> Floats:
    """About the most cars that a segment passes in a second. A freed place is soon retaken."""
    rate: Floats = _room(network, conditions) / (network.seconds / conditions.speed_factor + 1)
    return rate


def _room(network: RoadNetwork, conditions: Conditions) -> Ints:
    room: Ints = np.maximum(network.storage * conditions.storage_factor, 1).astype(np.int32)
    return room


def new_cars(due: Ints, nodes: Ints, destinations: Ints) -> Cars:
    cars = np.zeros(len(due), CAR)
    cars["due"], cars["node"], cars["zone"] = due, nodes, destinations
    cars["segment"] = cars["awaited"] = NOWHERE
    return cars


def draw_zones(shares: Floats, count: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(np.repeat(np.arange(len(shares)), rng.multinomial(count, shares)))


def drive(
    roads: Roads,
    routes: Routes,
    cars: Cars,
    shares: Floats,
    steps: int,
    rng: np.random.Generator,
    *,
    roam: bool,
) -> tuple[Ints, Ints]:
    """Advance `cars` in place. Their `due` then counts from the end of this call.

    A car that arrives parks, or with `roam` sets off again for a zone drawn by `shares`.
    Returns how many cars entered each segment, and departures minus arrivals at each node. A car
    that is still driving counts as arriving at the end of its segment, so the two balance exactly.
    """
    nodes = routes.seconds.shape[1]
    on_road = cars["segment"][cars["segment"] != NOWHERE]
    room = roads.room - np.bincount(on_road, minlength=len(roads.room)).astype(np.int32)
    flows = np.zeros(len(room), np.int32)
    net_departures = np.bincount(cars["node"], minlength=nodes)
    # Drawing zones here keeps the kernel small, and so quick to compile.
    draws = draw_zones(shares, 16 * len(cars) + 1000 if roam else 64, rng)
    awaited = cars["awaited"].copy()
    _advance(
        roads._replace(room=room),
        routes,
        cars,
        draws,
        roam,
        int(rng.integers(2**32)),
        np.full(steps + 1, NOWHERE, np.int32),
        np.empty(len(cars), np.int32),
        awaited,
        Search(
            via=np.empty(SEARCH_LIMIT, int),
            parent=np.empty(SEARCH_LIMIT, int),
            spent=np.empty(SEARCH_LIMIT),
            estimate=np.empty(SEARCH_LIMIT),
            earliest=np.full(nodes, np.inf),
        ),
        flows,
        net_departures,
    )
    cars["awaited"] = awaited
    cars["due"] = np.where(cars["due"] == NOWHERE, NOWHERE, np.maximum(cars["due"] - steps, 0))
    return flows, net_departures - np.bincount(cars["node"], minlength=nodes)


@njit(cache=True, nogil=True)
def _advance(
    roads: Roads,
    routes: Routes,
    cars: Cars,
    draws: Ints,
    roam: bool,
    seed: int,
    first_due: Ints,
    also_due: Ints,
    awaited: Ints,
    search: Search,
    flows: Ints,
    net_departures: Ints,
) -> None:
    np.random.seed(seed)
    room, head, mean_wait = roads.room, roads.head, roads.mean_wait
    zones, next_segment = routes.zones, routes.next_segment
    steps, drawn, until_give_up = len(first_due) - 1, 0, np.random.geometric(GIVE_UP)
    for index in range(len(cars)):
        due = cars[index]["due"]
        if 0 <= due < steps:
            also_due[index], first_due[due] = first_due[due], index

    for step in range(steps):
        following, queueing = first_due[step], first_due[step + 1]
        while following != NOWHERE:
            index, following = following, also_due[following]
            until_give_up -= 1
            # In a jam most turns are these, so they touch nothing but small arrays.
            if until_give_up and awaited[index] != NOWHERE and room[awaited[index]] <= 0:
                also_due[index], queueing = queueing, index
                continue
            car = cars[index]
            if until_give_up == 0:
                until_give_up = np.random.geometric(GIVE_UP)
                drawn = (drawn + 1) % len(draws)
                car["zone"], car["turns"], awaited[index] = draws[drawn], 0, NOWHERE
            node, wanted, wait = car["node"], awaited[index], 1
            if wanted == NOWHERE:
                wanted = next_segment[car["zone"], node]
                if wanted != NOWHERE and car["turns"]:
                    wanted = car["detour"][car["turns"] - 1]
                if wanted != NOWHERE and room[wanted] <= 0:
                    wanted = _find_detour(roads, routes, car, wanted, search)

            if wanted != NOWHERE and room[wanted] <= 0:
                awaited[index] = wanted
            else:
                awaited[index] = NOWHERE
                if car["segment"] != NOWHERE:
                    room[car["segment"]] += 1
                car["segment"] = wanted
                if wanted != NOWHERE:
                    room[wanted] -= 1
                    flows[wanted] += 1
                    car["node"], car["turns"] = head[wanted], max(car["turns"] - 1, 0)
                    wait = max(np.random.poisson(mean_wait[wanted]), 1)
                elif roam:
                    if node != zones[car["zone"]]:  # No way there: start afresh somewhere else.
                        drawn = (drawn + 1) % len(draws)
                        car["node"] = zones[draws[drawn]]
                        net_departures[node] -= 1
                        net_departures[car["node"]] += 1
                    drawn = (drawn + 1) % len(draws)
                    car["zone"], car["turns"] = draws[drawn], 0
                else:
                    car["due"] = NOWHERE
                    continue
            due = step + wait
            car["due"] = due
            if wait == 1:
                also_due[index], queueing = queueing, index
            elif due < steps:
                also_due[index], first_due[due] = first_due[due], index
        first_due[step + 1] = queueing


@njit(cache=True, nogil=True)
def _find_detour(roads: Roads, routes: Routes, car: np.void, full: int, search: Search) -> int:
    """Give `car` the shortest way round the full roads and return its first segment, or `full`.

    This is A* with the free-flow times as its estimate. It can stop at the first node that is
    nearer the destination than the car is, since the usual route from there cannot lead back.
    """
    zone, start, left, head = car["zone"], car["node"], routes.seconds, roads.head
    via, parent, spent, estimate, earliest = search
    node, current, found, elapsed = start, NOWHERE, 0, 0.0
    while left[zone, node] >= left[zone, start]:
        for place in range(roads.exits.first[node], roads.exits.first[node + 1]):
            segment = roads.exits.segments[place]
            end, arrival = head[segment], elapsed + roads.free_seconds[segment]
            useful = roads.room[segment] > 0 and end != start and arrival < earliest[end]
            if useful and found < SEARCH_LIMIT:
                via[found], parent[found], spent[found] = segment, current, arrival
                estimate[found], earliest[end] = arrival + left[zone, end], arrival
                found += 1
        current, best = NOWHERE, left[zone, start] + PATIENCE_SECONDS
        for other in range(found):
            if estimate[other] < best:
                current, best = other, estimate[other]
        if current == NOWHERE:
            break
        node, elapsed, estimate[current] = head[via[current]], spent[current], np.inf
    for other in range(found):
        earliest[head[via[other]]] = np.inf
    if current == NOWHERE:
        return full

    car["turns"] = 0
    while current != NOWHERE and car["turns"] < DETOUR_LIMIT:
        car["detour"][car["turns"]] = via[current]
        car["turns"] += 1
        current = parent[current]
    if current != NOWHERE:
        car["turns"] = 0
        return int(routes.next_segment[zone, start])
    return int(car["detour"][car["turns"] - 1])
