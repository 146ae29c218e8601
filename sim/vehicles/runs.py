"""Total flows of a fixed fleet that keeps driving: one run for each scenario."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from sim.network.roads import Bools, Ints, RoadNetwork
from sim.network.routes import find_routes
from sim.vehicles.demand import Conditions, Demand
from sim.vehicles.queues import Roads, draw_zones, drive, new_cars


class Runs(NamedTuple):
    flows: Ints
    """[run, segment]: how many cars entered."""
    net_departures: Ints
    """[run, node]: exactly the flow out of the node less the flow into it."""


@dataclass(frozen=True)
class Simulator:
    network: RoadNetwork
    demand: Demand
    cars: int = 3000
    steps: int = 4000

    def run(self, is_open: Bools, scenarios: Sequence[Conditions], seed: int = 0) -> Runs:
        """Runs share the cores. The result does not depend on how many there are."""
        routes = find_routes(self.network, is_open)

        def one_run(conditions: Conditions, rng: np.random.Generator) -> tuple[Ints, Ints]:
            shares = self.demand.shares(conditions)
            origins, destinations = draw_zones(shares, 2 * self.cars, rng).reshape(2, -1)
            cars = new_cars(np.zeros(self.cars, int), routes.zones[origins], destinations)
            roads = Roads.of(self.network, is_open, conditions)
            return drive(roads, routes, cars, shares, self.steps, rng, roam=True)

        generators = np.random.default_rng(seed).spawn(len(scenarios))
        with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
            flows, net_departures = zip(*pool.map(one_run, scenarios, generators), strict=True)
        return Runs(np.array(flows), np.array(net_departures))
