"""How the time, the weather and the temperature bear on traffic."""

from dataclasses import dataclass
from functools import cache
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

SLOTS = 96
# For trips to work, trips home and errands: bumps of (hour, width in hours, share of a weekday).
WEEKDAY = (
    [(7.7, 0.9, 0.13), (8.5, 2.2, 0.06)],
    [(17.0, 1.2, 0.14), (18.0, 2.8, 0.07)],
    [(10.5, 2.4, 0.21), (15.0, 2.8, 0.24), (20.0, 2.2, 0.11), (2.0, 5.0, 0.04)],
)
SATURDAY = (
    [(9.5, 2.0, 0.08)],
    [(16.5, 2.6, 0.08)],
    [(11.5, 2.2, 0.29), (16.0, 2.8, 0.23), (21.0, 2.4, 0.10), (2.0, 5.0, 0.05)],
)
SUNDAY = (
    [(10.5, 2.2, 0.04)],
    [(17.0, 2.4, 0.05)],
    [(12.5, 2.4, 0.27), (17.0, 2.6, 0.23), (1.0, 4.0, 0.06)],
)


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

    @property
    def busyness(self) -> float:
        """Traffic in this hour as a share of a weekday's peak."""
        this_hour = daily_curves(self.weekday).sum(axis=0).reshape(24, -1)[self.hour]
        return float(this_hour.mean() / daily_curves(2).sum(axis=0).max())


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
        towns = [zones[town == label] for label in np.unique(town)]
        districts = []
        for count in LEVELS[:3]:
            centres = [rng.permutation(members)[:count] for members in towns]
            number = np.zeros(len(network.node_ids), int)
            for of_town in centres:
                number[of_town] = np.arange(len(of_town))
            *_, nearest = dijkstra(
                graph, False, np.concatenate(centres), return_predecessors=True, min_only=True
            )
            districts.append(number[nearest[zones]])
        return cls(np.array(districts))

    @classmethod
    def even(cls, network: RoadNetwork) -> "Demand":
        """No zone is ever more popular than another."""
        return cls(np.full((3, len(zones_of(network))), -1))

    def shares(self, conditions: Conditions) -> Floats:
        """Each zone's share of all destinations."""
        popular = self.districts == np.array(conditions[:3])[:, None]
        extra = DISTRICT_SHARE * popular / np.maximum(popular.sum(axis=1, keepdims=True), 1)
        shares: Floats = extra.sum(axis=0) + (1 - extra.sum()) / popular.shape[1]
        return shares


@cache
def daily_curves(weekday: int) -> Floats:
    """[purpose, slot]: traffic as a share of a weekday's."""
    hours = (np.arange(SLOTS) + 0.5) / 4
    curves = np.zeros((3, SLOTS))
    for curve, bumps in zip(curves, {5: SATURDAY, 6: SUNDAY}.get(weekday, WEEKDAY), strict=True):
        for hour, width, share in bumps:
            bell = np.exp(-0.5 * (((hours - hour + 12) % 24 - 12) / width) ** 2)
            curve += share * bell / bell.sum()
    return curves * (0.96, 0.99, 1.0, 1.01, 1.05, 1.0, 1.0)[weekday]
