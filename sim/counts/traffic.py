"""A city's counts: routine, departures from it, and counting noise."""

from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sim.counts.city import City
from sim.counts.roads import HOURS, Floats, Roads, bump

_BLOCK = 2048
_DISTRICTS = 6
_FORTNIGHT = 14
_DAY_OFFSET = 1 << 22  # Seeds cannot be negative, and days before 1970 are.


class _Stream(IntEnum):
    """Independent sources of randomness, so that any day can be made without the others."""

    STYLE = 0
    ROADS = 1
    DRIFT = 2
    WANDER = 3
    WEATHER = 4
    UNUSUAL = 5
    CHANGES = 6
    DAY = 7
    DELAY = 8


def _fading(hours: float) -> Floats:
    """Turns hourly shocks over two days into the second day's noise, of unit variance."""
    age = HOURS - np.arange(-24, 24, dtype=np.float32)[:, None]
    kernel = np.clip(age / min(hours, 1), 0, 1) * np.exp(-np.maximum(age, 0) / hours)
    return np.asarray(kernel / np.sqrt((kernel**2).sum(0).mean()), np.float32)


_FADING = 0.7 * _fading(1.0) + 0.45 * _fading(7.0)
_SPELLS = np.stack([bump(hour, 0.9) for hour in (4, 6, 7.5, 9, 12, 15, 17, 19.5, 22)])


class Traffic:
    """Counts for `segments` roads on any day, the same every time for the same seed."""

    def __init__(self, segments: int, seed: int, city: City | None = None) -> None:
        if segments < 1:
            raise ValueError(f"a city needs at least one segment, not {segments}")
        if seed < 0:
            raise ValueError(f"the seed must not be negative, but is {seed}")
        self.city = city or City()
        self._segments = segments
        self._seed = seed
        style = self._rng(_Stream.STYLE).normal(size=96)
        self._blocks = [
            Roads.draw(
                self.city, min(_BLOCK, segments - first), self._rng(_Stream.ROADS, block), style
            )
            for block, first in enumerate(range(0, segments, _BLOCK))
        ]

    @cached_property
    def segment_ids(self) -> list[str]:
        """In the order of the rows, which is also their sorted order."""
        digits = max(4, len(str(self._segments - 1)))
        return [f"road-{number:0{digits}d}" for number in range(self._segments)]

    def day(self, day: int, holiday: bool = False) -> NDArray[np.float32]:
        """Counts by segment and local quarter-hour. Days are numbered from 1970-01-01."""
        counts = np.empty((self._segments, 96), np.float32)
        for block, roads in enumerate(self._blocks):
            rng = self._rng(_Stream.DAY, block, day)
            expected = self._expected(block, day, holiday) * self._incidents(len(roads.size), rng)
            expected *= self._beat(roads, rng)
            counts[block * _BLOCK :][:_BLOCK] = self._count(expected, rng)
        return counts

    def _expected(self, block: int, day: int, holiday: bool) -> Floats:
        city, roads = self.city, self._blocks[block]
        size = len(roads.size)
        weekday = (day + 3) % 7
        absence, storm = self._unusual(day)
        rest = 1.0 if holiday or weekday in city.weekend else absence
        drift = self._drift(block, day)
        commuting = np.exp(2.5 * drift[:, 1:2])
        routine = roads.routine(
            city.weekend[1] if holiday else weekday,
            rest,
            rested=float(holiday),
            commuting=commuting,
        )
        weather = self._noise(_Stream.WEATHER, 0, day, 2 + _DISTRICTS)
        district = weather[2 + np.arange(size) % _DISTRICTS]
        # Nights vary more than days do, in proportion.
        shared = weather[0] + 0.6 * district + 2 * weather[1] * (bump(1.5, 2.5) + bump(24, 2.5))
        restless = np.exp(0.35 * roads.traits[:, -1:]) * (1 + 0.4 * rest)
        wander = city.wander * restless * self._noise(_Stream.WANDER, block, day, size)
        slow = drift[:, :1] + drift[:, 2:3] * np.cos(HOURS * np.float32(np.pi / 12))
        slow += (drift[:, 3:] * np.float32(1.2)) @ _SPELLS
        departure = slow + wander + city.weather * shared + storm + self._changes(block, day)
        # On some days the whole city runs a few minutes early or late.
        delay = 5 * city.weather * self._rng(_Stream.DELAY, 0, day).laplace()
        routine = np.maximum(routine - delay * np.gradient(routine, axis=1), routine / 2)
        return np.asarray(routine * np.exp(departure) * (0.9 if holiday else 1))

    def _unusual(self, day: int) -> tuple[float, Floats | float]:
        """The share of people who stay off work, and the logarithm of a storm's effect."""
        rng = self._rng(_Stream.UNUSUAL, 0, day)
        if rng.random() >= self.city.unusual_rate:
            return 0.0, 0.0
        if rng.random() < 0.5:
            return min(rng.uniform(0.1, 1.3), 1.0), 0.0
        return 0.0, rng.uniform(-0.35, 0.1) * bump(rng.uniform(5, 21), rng.uniform(1.5, 7))

    def _drift(self, block: int, day: int) -> Floats:
        """Slow changes in each road's level, its peaks and its nights, partly city-wide."""

        def waves(rng: np.random.Generator, rows: int) -> Floats:
            periods = np.exp(rng.uniform(np.log(6), np.log(120), (rows, 3 + len(_SPELLS), 4)))
            angles = 2 * np.pi * ((day / periods + rng.random(periods.shape)) % 1)
            heights = np.sqrt(periods / 60).astype(np.float32)
            return np.asarray((heights * np.sin(angles.astype(np.float32))).sum(2))

        own = waves(self._rng(_Stream.DRIFT, block + 1), len(self._blocks[block].size))
        return 0.6 * self.city.drift * (own + waves(self._rng(_Stream.DRIFT), 1))

    def _changes(self, block: int, day: int) -> Floats | float:
        """Steps in level that begin at any hour and last from a day to six weeks."""
        if not self.city.change_rate:
            return 0.0
        shape = len(self._blocks[block].size), 1
        total = np.zeros((shape[0], 96), np.float32)
        for fortnight in range(day // _FORTNIGHT - 3, day // _FORTNIGHT + 1):
            rng = self._rng(_Stream.CHANGES, block, fortnight)
            step = rng.laplace(0, 0.25, shape).clip(-1.5, 0.8)
            step *= rng.random(shape) < self.city.change_rate
            age = day + HOURS / 24.0 - (fortnight + rng.random(shape)) * _FORTNIGHT
            days = 42 ** (rng.random(shape) ** 1.5)
            if rng.random() < self.city.change_rate:  # Works on a corridor touch many roads.
                along = rng.random(shape) < rng.random()
                step = np.where(along, rng.normal(-0.2, 0.3) * rng.uniform(0.1, 1.7, shape), step)
                age, days = np.where(along, age[0], age), np.where(along, days[0], days)
            total += step * ((age >= 0) & (age < days))
        return total

    def _incidents(self, size: int, rng: np.random.Generator) -> Floats:
        factor = np.ones((size, 96), np.float32)
        struck = np.flatnonzero(rng.random(size) < self.city.incident_rate)
        shape = len(struck), 1
        age = HOURS - rng.uniform(0, 23, shape)
        hours = rng.lognormal(0.2, 0.8, shape)
        strength = np.clip(2 * age + 0.5, 0, 1) * np.exp(-2 * np.maximum(age - hours, 0))
        factor[struck] = np.exp(rng.laplace(-0.1, 0.22, shape).clip(-1.5, 0.6) * strength)
        return factor

    def _beat(self, roads: Roads, rng: np.random.Generator) -> Floats:
        """Intervals hold a varying number of green phases, in a pattern whose phase wanders."""
        slips = rng.standard_normal((len(roads.size), 96), np.float32) * np.float32(0.07)
        slips[:, 0] = rng.random(len(slips))
        turns = np.cumsum(900 / roads.cycle_seconds % 1 + slips, axis=1)
        strength = self.city.beat * np.exp(0.4 * roads.traits[:, -2:-1]) * bump(13, 7)
        # Platoons pass one detector after another within an interval.
        platoons = rng.standard_normal((2, 96), np.float32)[np.arange(len(turns)) % 2]
        return np.asarray(np.exp(strength * (1.4 * np.sin(2 * np.pi * turns) + 0.6 * platoons)))

    def _count(self, expected: Floats, rng: np.random.Generator) -> Floats:
        dispersion = self.city.dispersion
        if dispersion > 1:  # Platoons.
            return rng.poisson(rng.gamma(expected / (dispersion - 1), dispersion - 1)).astype(float)
        # Signals meter the traffic, which makes it steadier than chance.
        return np.asarray(
            np.rint(expected + np.sqrt(dispersion) * (rng.poisson(expected) - expected))
        )

    def _noise(self, stream: _Stream, block: int, day: int, rows: int) -> Floats:
        shocks = [
            self._rng(stream, block, when).standard_normal((rows, 24), np.float32)
            for when in (day - 1, day)
        ]
        return np.asarray(np.hstack(shocks) @ _FADING)

    def _rng(self, stream: _Stream, block: int = 0, when: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, block, when + _DAY_OFFSET])
