"""Each road's routine: its size, and the shape of its working days and days of rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.counts.city import City

Floats = NDArray[np.floating[Any]]

HOURS = ((np.arange(96) + 0.5) / 4).astype(np.float32)

# Morning peak, evening peak, school run, midday, weekend level, night life.
_KINDS = np.array(
    [
        [1.00, 0.15, 0.10, 0.00, 0.90, 0.9],  # towards the centre
        [0.15, 0.85, 0.15, 0.00, 0.95, 1.2],  # away from it
        [0.50, 0.50, 0.10, 0.00, 0.95, 1.0],  # ring road
        [0.10, 0.20, 0.05, 0.20, 1.15, 1.4],  # shopping street
        [0.80, 0.40, 0.60, 0.00, 0.85, 0.7],  # past a school
        [0.70, 0.60, 0.05, 0.15, 0.50, 0.6],  # industrial estate
    ],
    np.float32,
)
_KIND_SHARES = [0.24, 0.24, 0.26, 0.12, 0.08, 0.06]
_TRAITS = 30


def bump(centre: Floats | float, width: Floats | float) -> Floats:
    return np.asarray(np.exp(-0.5 * np.minimum(((HOURS - centre) / width) ** 2, 60)))


_HABIT_SHAPES = np.stack([bump(hour, 0.9) for hour in np.linspace(1, 23, 12, dtype=np.float32)])


def _ramp(hours: Floats, centre: Floats, width: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh((hours - centre) / (2 * width))


@dataclass(frozen=True)
class Roads:
    """A block of roads. Every array has a row for each."""

    city: City
    size: Floats
    kind: Floats
    traits: Floats
    """Normal deviates that set one road apart from others of its kind."""
    texture: Floats
    """Ripples that recur daily, from shifts, timetables and signal plans."""
    cycle_seconds: Floats
    habits: Floats
    """What sets each weekday apart, as heights of the _HABIT_SHAPES."""

    @classmethod
    def draw(cls, city: City, roads: int, rng: np.random.Generator, style: Floats) -> "Roads":
        """`style` holds the normal deviates that the city's roads share, 96 of them."""
        size = city.typical_count * rng.lognormal(0, city.size_spread, (roads, 1))
        size = np.minimum(size, 1500) * np.where(rng.random((roads, 1)) < city.quiet_share, 0.05, 1)
        kind = _KINDS[rng.choice(len(_KINDS), roads, p=_KIND_SHARES)]
        traits = city.variety * rng.normal(size=(roads, _TRAITS)) + 0.7 * style[:_TRAITS]
        ripples = rng.laplace(0, 0.6, (roads, 96)) + 0.6 * style
        swell = ripples @ np.stack([bump(hour, 0.6) for hour in HOURS])
        texture = city.texture * (ripples + 0.7 * swell)
        usual_cycle = 120 + 20 * np.tanh(style[-1])
        cycle = np.where(
            rng.random((roads, 1)) < 0.6, usual_cycle, rng.uniform(60, 160, (roads, 1))
        )
        habits = city.variety * rng.laplace(0, 0.015, (roads, 7, len(_HABIT_SHAPES)))
        habits += 0.02 * style[: habits[0].size].reshape(7, -1)
        parts = size, kind, traits.clip(-3, 3), texture, cycle.round(-1), habits
        return cls(city, *(part.astype(np.float32) for part in parts))

    def routine(self, weekday: int, rest: float, rested: float, commuting: Floats) -> Floats:
        """Expected counts on a day.

        `rest` runs from 0 on a working day to 1 on a day off, and `rested` is the same for the day
        before. `commuting` scales the peaks.
        """
        city = self.city
        shape = (1 - rest) * self._working(weekday, commuting) if rest < 1 else 0
        if rest > 0:
            shape = shape + rest * self._resting(quiet=weekday != city.weekend[0])
        tonight = self._night_life(weekday)
        last_night = self._night_life((weekday - 1) % 7) + 0.03 * rested
        evenings = tonight * bump(22.6, 2.0) + last_night * 0.78 * np.exp(-HOURS / 1.9)
        night = city.night_level * self._factor(0, 0.35)
        expected = shape + night + evenings * self.kind[:, 5:6] * self._factor(1, 0.25)
        expected *= np.exp(self.habits[:, weekday] @ _HABIT_SHAPES)
        capacity = 2.3 * self._factor(2, 0.25)
        return np.asarray(
            self.size * expected / np.sqrt(np.sqrt(1 + np.square((expected / capacity) ** 2)))
        )

    def _working(self, weekday: int, commuting: Floats) -> Floats:
        city = self.city
        early, late = city.clock_shift, city.clock_shift + city.evening_shift
        # From -1 on the first working day to 1 on the last.
        week = min((weekday - max(city.weekend) - 1) % 7, 4) / 2 - 1
        last = float(week == 1)
        morning, evening, school, midday = (self.kind[:, i : i + 1] for i in range(4))
        opens = _ramp(HOURS, self._around(3, 6.4 + early, 0.4), 0.42 * self._factor(4, 0.2))
        closes = _ramp(
            -HOURS, -self._around(5, 19.7 + late + 0.2 * week, 0.5), 1.15 * self._factor(6, 0.2)
        )
        slope = 1 + self._around(7, 0.01, 0.015) * (HOURS - 12)
        peaks = morning * self._factor(8, 0.35) * (1 - 0.08 * last) * bump(
            self._around(9, 8.0 + early, 0.3), 0.75 * self._factor(10, 0.25)
        ) + evening * self._factor(11, 0.35) * (1 - 0.1 * last) * bump(
            self._around(12, 17.3 + late - 0.35 * last, 0.35), 1.1 * self._factor(13, 0.25)
        )
        peaks += school * self._factor(14, 0.5) * bump(self._around(15, 15.4 + late, 0.15), 0.35)
        lunch = (midday + 0.04 * (week + last)) * bump(13.0 + early, 2.2)
        habit = 1 + 0.012 * self.traits[:, 23 + weekday % 5, None] + 0.015 * week
        shape = opens * closes * slope + city.peakiness * commuting * peaks + lunch
        return shape * habit * np.exp(self.texture)

    def _resting(self, quiet: bool) -> Floats:
        city = self.city
        early, late = city.clock_shift, city.clock_shift + city.evening_shift
        opens = _ramp(
            HOURS, self._around(16, 8.3 + early + 0.9 * quiet, 0.35), 0.95 * self._factor(17, 0.15)
        )
        closes = _ramp(
            -HOURS, -self._around(18, 19.8 + late - 0.6 * quiet, 0.4), 1.25 * self._factor(6, 0.2)
        )
        noon = 0.25 * self._factor(19, 0.4) * bump(self._around(20, 12.2 + early, 0.7), 1.8)
        level = city.weekend_level * self.kind[:, 4:5] * self._factor(21, 0.1)
        if quiet:
            level = level * 0.87 * self._factor(22, 0.06)
        return np.asarray(level * (opens * closes + noon) * np.exp(0.7 * self.texture[:, ::-1]))

    def _night_life(self, weekday: int) -> float:
        days_to_rest = (min(self.city.weekend) - weekday) % 7
        return (0.36, 0.31, 0.19, 0.15, 0.13, 0.11, 0.10)[days_to_rest]

    def _around(self, trait: int, centre: float, spread: float) -> Floats:
        return centre + spread * self.traits[:, trait, None]

    def _factor(self, trait: int, spread: float) -> Floats:
        return np.exp(self._around(trait, 0, spread))
