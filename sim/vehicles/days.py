"""Days of 15-minute counts, from cars that each make one trip."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sim.network.roads import Bools, Floats, Ints, RoadNetwork
from sim.network.routes import Routes, find_routes, mean_trip_seconds
from sim.vehicles.demand import SLOTS, Conditions, Demand, daily_curves
from sim.vehicles.queues import CAR, NOWHERE, Cars, Roads, draw_zones, drive, new_cars

SLOT_SECONDS = 900
DAY_SECONDS = SLOTS * SLOT_SECONDS
SUNDAY = 6
MAX_TRIPS = 400_000
"""Trips on a weekday. A large network gets lighter traffic rather than a slow simulation."""
ERRAND_CHOICES = 4
"""An errand goes to the nearest of this many places, which keeps side streets in use."""
ERRAND_SHORTNESS = 2.3
"""So it takes about this many errands to make the traffic of one other trip."""
KNOCK_ON = 0.25
"""The chance that an incident sets off another."""
WEATHER_ODDS = (0.78, 0.17, 0.04, 0.01)
TEMPERATURE_BY_MONTH = (1, 1, 1, 2, 2, 3, 4, 3, 2, 2, 1, 1)


@dataclass(frozen=True)
class Closure:
    """Times are local days since 1970-01-01: 20000.25 is six in the morning of day 20000.

    A road that opens is one that is closed until then, so leave out `start`.
    """

    segment_ids: Sequence[str]
    start: float = -np.inf
    end: float = np.inf


class Incidents(NamedTuple):
    """One day's, in order of time."""

    segment: Ints
    second: Ints
    duration_seconds: Ints
    room_left: Floats
    """The share of its cars that the segment holds meanwhile."""


class NetworkTraffic:
    """A day depends only on the seed and its date, so days can be asked for in any order.

    `lane_volume` is about what a lane carries on a weekday, averaged over the network, and
    `incident_rate` is the mean number of incidents on a segment in a day.
    """

    def __init__(
        self,
        network: RoadNetwork,
        seed: int = 0,
        timetable: Sequence[Closure] = (),
        lane_volume: float = 3200.0,
        incident_rate: float = 0.03,
    ) -> None:
        self.network, self.segment_ids, self._seed = network, network.segment_ids, seed
        self._timetable = [(network.find(entry.segment_ids), entry) for entry in timetable]
        self._layout = lru_cache(maxsize=4)(self._layout_without)
        self._demand = Demand.of(network, seed=seed)
        _, routes = self._layout(())
        driving_seconds = lane_volume * float(network.lanes @ network.seconds)
        self._trips = min(driving_seconds / mean_trip_seconds(routes), MAX_TRIPS)

        rng = np.random.default_rng([seed, 0])
        remoteness = np.ma.masked_invalid(routes.seconds).mean(axis=1).filled(0)
        remoteness /= remoteness.mean()
        self._homes = _shares(rng.lognormal(0, 0.3, len(remoteness)))
        self._jobs = _shares(rng.lognormal(0, 0.9, len(remoteness)) * np.exp(-3 * remoteness))
        self.incident_rates = incident_rate * len(network) * _shares(_hazards(network, rng))
        """The true mean number of incidents in a day, for each segment."""

    def day(self, day: int, holiday: bool = False) -> NDArray[np.float32]:
        """[segment, slot]: how many cars entered in each quarter-hour of the local day."""
        rng = np.random.default_rng([self._seed, 1, day])
        weekday, month = SUNDAY if holiday else _weekday_of(day), _month_of(day)
        weather = int(rng.choice(len(WEATHER_ODDS), p=WEATHER_ODDS))
        today = Conditions(0, weekday, month, weather, TEMPERATURE_BY_MONTH[month])
        mood = rng.normal(0, 0.025) + np.convolve(rng.normal(0, 0.01, SLOTS + 7), [1] * 8, "valid")
        trips = self._trips * (1 - 0.03 * weather) * np.exp(mood) * daily_curves(weekday)
        incidents = self.incidents(day)

        counts = np.zeros((len(self.network), SLOTS), np.float32)
        cars, closed_before = np.empty(0, CAR), None
        for slot in range(-1, SLOTS):  # The extra slot puts cars on the road by midnight.
            conditions = today._replace(hour=slot % SLOTS // 4)
            if (closed := self._closed(day + (slot + 0.5) / SLOTS)) != closed_before:
                is_open, routes = self._layout(closed)
                roads = Roads.of(self.network, is_open, today)
                cars["turns"], cars["awaited"], closed_before = 0, NOWHERE, closed
            errands = (3 * self._homes + self._jobs + self._demand.shares(conditions)) / 5
            to_work, to_home, others = rng.poisson(trips[:, slot] * [1, 1, ERRAND_SHORTNESS])
            fleet = [
                cars[cars["due"] != NOWHERE],
                _set_off(routes, to_work, self._homes, self._jobs, 1, rng),
                _set_off(routes, to_home, self._jobs, self._homes, 1, rng),
                _set_off(routes, others, errands, errands, ERRAND_CHOICES, rng),
            ]
            cars = np.concatenate(fleet, dtype=CAR)
            narrowed = _narrowed(roads, incidents, (slot + 0.5) * SLOT_SECONDS)
            counts[:, slot], _ = drive(
                narrowed, routes, cars, errands, SLOT_SECONDS, rng, roam=False
            )
        return counts

    def incidents(self, day: int) -> Incidents:
        """They follow the day's traffic, and some set off another on the same or the next road."""
        rng = np.random.default_rng([self._seed, 2, day])
        busy = daily_curves(_weekday_of(day)).sum(axis=0)
        first = rng.poisson(self.incident_rates * busy.sum() / (1 + KNOCK_ON))
        segment = np.repeat(np.arange(len(first)), first)
        slot = rng.choice(SLOTS, len(segment), p=_shares(busy))
        second = slot * SLOT_SECONDS + rng.integers(SLOT_SECONDS, size=len(segment))
        causes = np.flatnonzero(rng.random(len(segment)) < KNOCK_ON)
        behind = [
            rng.choice([cause, *np.flatnonzero(self.network.head == self.network.tail[cause])])
            for cause in segment[causes]
        ]
        segment = np.append(segment, behind).astype(int)
        second = np.append(second, second[causes] + rng.exponential(1500, len(causes))).astype(int)

        closed = [
            where in self._closed(day + when / DAY_SECONDS)
            for where, when in zip(segment, second, strict=True)
        ]
        duration = rng.integers(1200, 5400, len(segment))
        room_left = rng.uniform(0.02, 0.2, len(segment))
        kept = np.flatnonzero((second < DAY_SECONDS) & ~np.array(closed, bool))
        order = kept[np.argsort(second[kept])]
        return Incidents(segment[order], second[order], duration[order], room_left[order])

    def _closed(self, moment: float) -> tuple[int, ...]:
        active = [found for found, entry in self._timetable if entry.start <= moment < entry.end]
        return tuple(sorted({int(segment) for found in active for segment in found}))

    def _layout_without(self, closed: tuple[int, ...]) -> tuple[Bools, Routes]:
        is_open = self.network.open_except(closed)
        return is_open, find_routes(self.network, is_open)


def _set_off(
    routes: Routes,
    count: int,
    origins: Floats,
    destinations: Floats,
    choices: int,
    rng: np.random.Generator,
) -> Cars:
    nodes = routes.zones[draw_zones(origins, count, rng)]
    options = draw_zones(destinations, choices * count, rng).reshape(choices, count)
    seconds = routes.seconds[options, nodes]
    nearest = np.where(seconds > 0, seconds, np.inf).argmin(axis=0)
    zones = options[nearest, np.arange(count)]
    return new_cars(rng.integers(SLOT_SECONDS, size=count), nodes, zones)


def _hazards(network: RoadNetwork, rng: np.random.Generator) -> Floats:
    """Relative incident rates: higher on fast, wide roads, and alike on neighbouring ones."""
    size = len(network.node_ids)
    ends = np.append(network.tail, network.head), np.append(network.head, network.tail)
    neighbours = csr_array((np.ones(len(ends[0])), ends), (size, size))
    field = rng.normal(size=size)
    for _ in range(4):
        field = (field + neighbours @ field) / (1 + neighbours.sum(axis=1))
    field /= field.std() + 1e-9
    local = 0.45 * (field[network.tail] + field[network.head]) + rng.normal(0, 0.3, len(network))
    hazards: Floats = np.exp(local) * network.lanes * network.speed_kph
    return hazards


def _narrowed(roads: Roads, incidents: Incidents, second: float) -> Roads:
    active = (incidents.second <= second) & (second < incidents.second + incidents.duration_seconds)
    room, segments = roads.room.copy(), incidents.segment[active]
    room[segments] = np.maximum(room[segments] * incidents.room_left[active], 1)
    return roads._replace(room=room)


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum()
    return shares


def _weekday_of(day: int) -> int:
    return (day + 3) % 7  # 1970 began on a Thursday.


def _month_of(day: int) -> int:
    return int(np.datetime64(day, "D").astype("datetime64[M]").astype(int) % 12)
