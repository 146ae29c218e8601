"""Turns layouts of a network into the learners' inputs and, by simulating them, into tasks."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from learners.arrays import Bools, Floats
from learners.flows.constraints import Constraints
from learners.flows.tasks import Scenarios, Task
from service.counts import HOUR_SECONDS
from sim.network.assignment import Assignment
from sim.network.roads import RoadNetwork
from sim.vehicles.demand import LEVELS, Conditions, Demand
from sim.vehicles.queues import throughput
from sim.vehicles.runs import STEPS, simulate

PEAK_LANE_FLOW = 300 / HOUR_SECONDS
"""Vehicles a second on the mean lane in the peak hour, unless that would swamp the main roads."""
PEAK_STRAIN = 0.8
"""The share of their capacity that the busiest hundredth of roads may then reach."""


class Layout(NamedTuple):
    network: RoadNetwork
    """The study's network, followed by any new links."""
    is_open: Bools

    def constraints(self) -> Constraints:
        network = self.network
        return Constraints(network.tail, network.head, len(network.node_ids), self.is_open)


class Study:
    """With `cars`, every run has that fleet, as in the thesis, and longer trips mean fewer trips.

    Without, traffic follows the time of day, and the fleet grows so that a detour loses no trips.
    """

    def __init__(
        self, usual: Layout, demand: Demand, cars: int | None = None, steps: int = STEPS
    ) -> None:
        self.usual, self.demand, self.cars, self.steps = usual, demand, cars, steps
        self._assignment = Assignment(*usual)
        self._loads_before = lru_cache(maxsize=64)(
            lambda shares: self._assignment.loads(np.frombuffer(shares)[None], *usual)[0]
        )

    @classmethod
    def of(cls, network: RoadNetwork) -> "Study":
        """For serving. Demand is even: invented districts would say nothing of a real city."""
        return cls(Layout(network, network.open_except()), Demand.even(network))

    def even_loads(self, layout: Layout) -> Floats:
        """Loads when all zones are alike: each segment's betweenness, weighted by travel time."""
        zones = len(self._assignment.routes.zones)
        loads: Floats = self._assignment.loads(np.full((1, zones), 1 / zones), *layout)[0]
        return loads

    @cached_property
    def usual_loads(self) -> Floats:
        loads = self.even_loads(self.usual)
        if not loads.any():
            raise ValueError("no trip is possible on this network: no road joins two nodes")
        return loads

    def scenarios(self, layout: Layout, conditions: Sequence[Conditions]) -> Scenarios:
        network = layout.network
        shares = np.array([self.demand.shares(given) for given in conditions])
        before = np.array([self._loads_before(row.tobytes()) for row in shares])
        after = before if layout is self.usual else self._assignment.loads(shares, *layout)
        before = np.pad(before, [(0, 0), (0, len(network) - before.shape[1])])
        return Scenarios(
            layout.constraints(),
            network.seconds,
            np.array([_encode(given) for given in conditions]),
            self._flows(before, network, conditions),
            self._flows(after, network, conditions),
            np.array([throughput(network, given) for given in conditions], np.float32),
        )

    def simulate(self, layout: Layout, conditions: Sequence[Conditions], seed: int) -> Task:
        scenarios = self.scenarios(layout, conditions)
        speed = np.array([given.speed_factor for given in conditions])
        cars = np.rint(scenarios.after @ scenarios.seconds / speed).astype(int)
        runs = simulate(*layout, self.demand, conditions, cars, self.steps, seed)
        return Task(scenarios, (runs.flows / self.steps).astype(np.float32))

    def _flows(
        self, loads: Floats, network: RoadNetwork, conditions: Sequence[Conditions]
    ) -> Floats:
        if self.cars:
            trips = self.cars / np.maximum(loads @ network.seconds, 1e-12)
        else:
            trips = self._peak_trips * np.array([given.busyness for given in conditions])
        speed = np.array([given.speed_factor for given in conditions])
        flows: Floats = loads * (trips * speed)[:, None]
        return flows

    @cached_property
    def _peak_trips(self) -> float:
        """Trips a second."""
        network, loads = self.usual.network, self.usual_loads
        typical = PEAK_LANE_FLOW * (network.lanes @ network.seconds) / (loads @ network.seconds)
        strain = np.quantile((loads / throughput(network, Conditions()))[loads > 0], 0.99)
        return min(float(typical), PEAK_STRAIN / float(strain))


def _encode(conditions: Conditions) -> Floats:
    """One-hot, since neighbouring hours, days and months favour unrelated districts."""
    return np.concatenate(
        [np.arange(size) == level for size, level in zip(LEVELS, conditions, strict=True)],
        dtype=np.float32,
    )
