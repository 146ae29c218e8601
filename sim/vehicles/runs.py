"""Total flows of a fleet that keeps driving: one run for each set of conditions."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np

from sim.network.roads import Bools, Ints, RoadNetwork
from sim.network.routes import find_routes
from sim.vehicles.demand import Conditions, Demand
from sim.vehicles.queues import Roads, draw_zones, drive, new_cars

CARS = 3000
STEPS = 4000


class Runs(NamedTuple):
    flows: Ints
    """[run, segment]: how many cars entered."""
    net_departures: Ints
    """[run, node]: exactly the flow out of the node less the flow into it."""


def simulate(
    network: RoadNetwork,
    is_open: Bools,
    demand: Demand,
    conditions: Sequence[Conditions],
    cars: int | Ints = CARS,
    steps: int = STEPS,
    seed: int = 0,
) -> Runs:
    """Runs share the cores. The result does not depend on how many there are."""
    routes = find_routes(network, is_open)

    def run(given: Conditions, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        shares = demand.shares(given)
        origins, destinations = draw_zones(shares, 2 * size, rng).reshape(2, -1)
        fleet = new_cars(np.zeros(size, int), routes.zones[origins], destinations)
        roads = Roads.of(network, is_open, given)
        return drive(roads, routes, fleet, shares, steps, rng, roam=True)

    sizes = np.broadcast_to(cars, len(conditions))
    generators = np.random.default_rng(seed).spawn(len(conditions))
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        flows, net_departures = zip(*pool.map(run, conditions, sizes, generators), strict=True)
    return Runs(np.array(flows), np.array(net_departures))
