"""The compiled core: cars that wait on a segment, then move to the next one that has room.

A step is a second. A moving car is filed under the step at which it next acts, and costs nothing
until then. A blocked car looks for room at every step. Who goes first decides how jams form.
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
"""How many junctions a driver considers when looking for a way round."""
DETOUR_LIMIT = 20
"""The most segments in a way round."""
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
    tail: Ints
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
            network.tail,
            network.head,
            network.seconds,
            network.seconds / conditions.speed_factor,
            _room(network, conditions),
            Junctions.group(network.tail, is_open, len(network.node_ids)),
        )


class Search(NamedTuple):
    """Room to work out a detour."""

    reached: Ints
    """Up to SEARCH_LIMIT nodes, with those already explored first."""
    estimate: Floats
    """For each of them, the time of the whole trip that way."""
    earliest: Floats
    """For every node, the quickest arrival found. It is all infinite between searches."""
    via: Ints
    """For every node, the segment of that arrival."""


class Agenda(NamedTuple):
    """Room to keep track of which cars act when, by their indices."""

    first_due: Ints
    """For each step, a car that is filed under it."""
    also_due: Ints
    """For each car, another that is filed under the same step."""
    now: Ints
    """The cars that act in this step, in order."""
    soon: Ints
    """A stack of those that act again in the next, ahead of the ones filed under it."""
    awaited: Ints
    """For each car, a compact copy of its field."""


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
    also_due, now, soon = np.empty((3, len(cars)), np.int32)
    first_due = np.full(steps + 1, NOWHERE, np.int32)
    agenda = Agenda(first_due, also_due, now, soon, cars["awaited"].copy())
    search = Search(
        reached=np.empty(SEARCH_LIMIT, np.int32),
        estimate=np.empty(SEARCH_LIMIT),
        earliest=np.full(nodes, np.inf),
        via=np.empty(nodes, np.int32),
    )
    roads = roads._replace(room=room)
    _advance(roads, routes, cars, draws, roam, rng, agenda, search, flows, net_departures)
    cars["awaited"] = agenda.awaited
    cars["due"] = np.where(cars["due"] == NOWHERE, NOWHERE, np.maximum(cars["due"] - steps, 0))
    return flows, net_departures - np.bincount(cars["node"], minlength=nodes)


@njit(cache=True, nogil=True)
def _advance(
    roads: Roads,
    routes: Routes,
    cars: Cars,
    draws: Ints,
    roam: bool,
    rng: np.random.Generator,
    agenda: Agenda,
    search: Search,
    flows: Ints,
    net_departures: Ints,
) -> None:
    room, head, mean_wait = roads.room, roads.head, roads.mean_wait
    zones, next_segment = routes.zones, routes.next_segment
    first_due, also_due, now, soon, awaited = agenda
    steps, drawn, stacked = len(first_due) - 1, 0, 0
    until_give_up = rng.geometric(GIVE_UP)
    for index in range(len(cars)):
        due = cars[index]["due"]
        if 0 <= due < steps:
            also_due[index], first_due[due] = first_due[due], index

    for step in range(steps):
        for place in range(stacked):
            now[place] = soon[stacked - 1 - place]
        acting, stacked, index = stacked, 0, first_due[step]
        while index != NOWHERE:
            now[acting], acting, index = index, acting + 1, also_due[index]
        for index in now[:acting]:
            until_give_up -= 1
            # In a jam most turns are these, so they touch nothing but small arrays.
            if until_give_up and awaited[index] != NOWHERE and room[awaited[index]] <= 0:
                soon[stacked], stacked = index, stacked + 1
                continue
            car = cars[index]
            if until_give_up == 0:
                until_give_up = rng.geometric(GIVE_UP)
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
                    wait = max(_poisson(mean_wait[wanted], rng), 1)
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
            car["due"] = due = step + wait
            if wait == 1:
                soon[stacked], stacked = index, stacked + 1
            elif due < steps:
                also_due[index], first_due[due] = first_due[due], index


@njit(cache=True, nogil=True)
def _poisson(mean: float, rng: np.random.Generator) -> int:
    """By the normal approximation with a term for skew, which is many times quicker."""
    normal = rng.standard_normal()
    return int(mean + np.sqrt(mean) * normal + (normal**2 + 2) / 6)


@njit(cache=True, nogil=True)
def _find_detour(roads: Roads, routes: Routes, car: np.void, full: int, search: Search) -> int:
    """Give `car` the shortest way round the full roads and return its first segment, or `full`.

    This is A* with the free-flow times as its estimate. It can stop at the first node that is
    nearer the destination than the car is, since the usual route from there cannot lead back.
    """
    zone, start, left = car["zone"], car["node"], routes.seconds
    reached, estimate, earliest, via = search
    patience = left[zone, start] + PATIENCE_SECONDS
    reached[0], earliest[start] = start, 0.0
    node, explored, found = start, 0, 1
    while left[zone, node] >= left[zone, start]:
        for place in range(roads.exits.first[node], roads.exits.first[node + 1]):
            segment = roads.exits.segments[place]
            end, arrival = roads.head[segment], earliest[node] + roads.free_seconds[segment]
            trip = arrival + left[zone, end]
            useful = (roads.room[segment] > 0) & (arrival < earliest[end]) & (trip < patience)
            if useful and found < SEARCH_LIMIT:
                reached[found], estimate[found] = end, trip
                earliest[end], via[end] = arrival, segment
                found += 1
        explored += 1
        if explored == found:
            break
        best = explored
        for other in range(explored + 1, found):
            if estimate[other] < estimate[best]:
                best = other
        node = reached[best]
        reached[best], estimate[best] = reached[explored], estimate[explored]
        reached[explored] = node
    for other in range(found):
        earliest[reached[other]] = np.inf
    if explored == found:
        return full

    for turn in range(DETOUR_LIMIT):
        car["detour"][turn], car["turns"] = via[node], turn + 1
        if roads.tail[via[node]] == start:
            return int(via[node])
        node = roads.tail[via[node]]
    car["turns"] = 0
    return int(routes.next_segment[zone, start])
