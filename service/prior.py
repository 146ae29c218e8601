"""Builds the forecaster's shipped prior from simulated cities."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from learners.arrays import Bools, Floats
from learners.counts import CONTEXT_DAYS, Observations, Shared, fleet_pulse
from learners.counts.examples import Examples
from learners.counts.pretraining import general_shapes, lesson_from, pretrain
from learners.timeline import SLOTS_PER_DAY, Timeline
from sim.counts import City, Traffic, worn

_A_MONDAY = 20_003
_DAYS = 34


def build_prior(cities: int, steps: int, seed: int, advance: Callable[[], object]) -> Shared:
    """Calls `advance` after each city and each step."""
    rng = np.random.default_rng(seed)
    general = general_shapes(_roads_of_many_cities(rng))

    def lessons() -> Iterator[Examples]:
        for _ in range(cities):
            fleet = _fleet(rng)
            young = rng.integers(0, (3, 10))
            for day in (*young, *rng.choice(np.arange(10, _DAYS - 1), 7, replace=False)):
                yield lesson_from(general, fleet, int(day), rng)
            advance()

    return pretrain(general, lessons(), steps, seed, advance)


def save_prior(prior: Shared, path: Path) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **prior.to_arrays())


def _roads_of_many_cities(rng: np.random.Generator) -> Observations:
    timeline = _timeline(_A_MONDAY, np.arange(CONTEXT_DAYS + 2) % 13 == 9)
    counts = np.vstack([_counts(4, timeline, rng) for _ in range(150)])
    return Observations(counts, timeline, fleet_pulse(counts, timeline))


def _fleet(rng: np.random.Generator) -> Observations:
    holidays = rng.random(_DAYS + 2) < 0.04
    timeline = _timeline(_A_MONDAY + int(rng.integers(1000)), holidays)
    roads = int(rng.choice([1, 3, 10, 30, 64], p=[0.08, 0.12, 0.15, 0.25, 0.4]))
    counts = worn(_counts(roads, timeline, rng), rng)
    if rng.random() < 0.2:  # Not everybody sets a calendar.
        timeline = _timeline(int(timeline.day[0]), np.zeros_like(holidays))
    return Observations(counts, timeline, fleet_pulse(counts, timeline))


def _timeline(first_day: int, holidays: Bools) -> Timeline:
    regular = Timeline.regular(first_day, len(holidays))
    return Timeline(regular.day, regular.slot, np.repeat(holidays, SLOTS_PER_DAY))


def _counts(roads: int, timeline: Timeline, rng: np.random.Generator) -> Floats:
    """A new city's counts for all but the timeline's last two days."""
    seed = int(rng.integers(1 << 31))
    traffic = Traffic(roads, seed, City.random(seed))
    days = timeline[: -2 * SLOTS_PER_DAY : SLOTS_PER_DAY]
    return np.hstack(
        [traffic.day(*day) for day in zip(days.day.tolist(), days.holiday.tolist(), strict=True)]
    )
