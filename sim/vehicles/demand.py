"""How the time, the weather and the temperature bear on traffic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from sim.network.roads import Bools, Floats, Ints, RoadNetwork
from sim.network.routes import reverse_graph, zones_of

WEATHER = {"clear": 1.0, "rain": 0.85, "snow": 0.7, "storm": 0.55}
"""The share of its cars that a road still holds."""
TEMPERATURE = {"freezing": 0.75, "cold": 0.9, "mild": 1.0, "warm": 1.0, "hot": 0.95}
"""The share of the speed limit that is driven."""
LEVELS = (24, 7, 12, len(WEATHER), len(TEMPERATURE))
"""How many values each of the conditions takes."""
DISTRICT_SHARE = 0.2
"""The hour, the weekday and the month each send this share of trips to their own district."""


class Conditions(NamedTuple):
    """Each is counted from zero: midnight, Monday, January, clear and freezing."""

    hour: int = 8
    weekday: int = 1
    month: int = 4
    weather: int = 0
    temperature: int = 2

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Conditions":
        return cls(*rng.integers(LEVELS).tolist())

    @property
    def storage_factor(self) -> float:
        return list(WEATHER.values())[self.weather]

    @property
    def speed_factor(self) -> float:
        return list(TEMPERATURE.values())[self.temperature]


@dataclass(frozen=True)
class Demand:
    districts: Ints
    """[3, zone]: the hour, the weekday and the month at which each zone is popular."""

    @classmethod
    def of(cls, network: RoadNetwork, is_open: Bools | None = None, seed: int = 0) -> "Demand":
        """Split each separate town into districts, around centres drawn at random."""
        is_open = network.open_except() if is_open is None else is_open
        rng = np.random.default_rng(seed)
        graph, _ = reverse_graph(network, is_open)
        zones = zones_of(network)
        town = network.components(is_open, "weak")[zones]
        shuffled = [zones[town == label] for label in np.unique(town)]
        districts = []
        for count in LEVELS[:3]:
            centres = [rng.permutation(members)[:count] for members in shuffled]
            number = np.zeros(len(network.node_ids), int)
            for of_town in centres:
                number[of_town] = np.arange(len(of_town))
            *_, nearest = dijkstra(
                graph, False, np.concatenate(centres), return_predecessors=True, min_only=True
            )
            districts.append(number[nearest[zones]])
        return cls(np.array(districts))

    def shares(self, conditions: Conditions) -> Floats:
        """Each zone's share of all destinations."""
        popular = self.districts == np.array(conditions[:3])[:, None]
        extra = DISTRICT_SHARE * popular / np.maximum(popular.sum(axis=1, keepdims=True), 1)
        shares: Floats = extra.sum(axis=0) + (1 - extra.sum()) / popular.shape[1]
        return shares
