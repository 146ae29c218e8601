"""The training runs behind each of the paper's tables and figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from learners.arrays import Floats
from learners.paper_network import Examples, Optimiser, fit, glorot, rmse
from sim import faults

WINDOW_DAYS = 10
TRAINING_DAYS = 8
RECOVERY_DAYS = 10
SHRINKS = (0.01, 0.1, 0.5, 1)
SIGMAS = (0.01, 0.1, 0.5, 1)

WARM, RANDOM = "warm start", "random"
CLEAN, MISSING, OUTLIERS = "clean", "5% missing", "1% outliers"
GOOD, BAD, RANDOM_DAILY = "good model", "bad model", "random every day"


def setting(shrink: float, sigma: float) -> str:
    return f"λ={shrink:g}, σ={sigma:g}"


DEFAULT_SETTING = setting(0.1, 0.1)

Runs = dict[str, Floats]
"""Validation RMSE by treatment, with an entry for each seed."""


@dataclass
class Results:
    """What one optimiser did. The good and bad models are the first day's best and worst runs."""

    first_day: Runs = field(default_factory=dict)
    from_good: Runs = field(default_factory=dict)
    from_bad: Runs = field(default_factory=dict)
    recovery: Runs = field(default_factory=dict)
    """[day, seed]: the treatment is given on the second day, and warm starts follow."""


class Study:
    def __init__(self, weekdays: Floats, seeds: int, seed: int) -> None:
        if len(weekdays) <= WINDOW_DAYS:
            raise ValueError(
                f"the experiment needs {WINDOW_DAYS + 1} weekdays of counts, "
                f"and the segment has {len(weekdays)}"
            )
        self._weekdays, self._seeds = weekdays, seeds
        self._later_days = range(1, min(len(weekdays) - WINDOW_DAYS, RECOVERY_DAYS) + 1)
        self._rng = np.random.default_rng(seed)
        self.results = {optimiser: Results() for optimiser in Optimiser}

    def run(self) -> Iterator[None]:
        """Fill `results`, yielding after each of `steps` pieces of work."""
        for optimiser, results in self.results.items():
            good, bad = self._first_day(optimiser, results.first_day)
            yield
            for model, runs in ((good, results.from_good), (bad, results.from_bad)):
                for name, start in self._treatments(model).items():
                    runs[name] = self._train(start, 1, optimiser)[1]
                    yield
            starts = self._treatments(bad)
            for name, first in (
                (GOOD, self._treatments(good)[WARM]),
                (BAD, starts[WARM]),
                (DEFAULT_SETTING, starts[DEFAULT_SETTING]),
                (RANDOM, starts[RANDOM]),
            ):
                results.recovery[name] = self._warm_daily(first, optimiser)
                yield
            results.recovery[RANDOM_DAILY] = self._random_daily(optimiser)
            yield

    @property
    def steps(self) -> int:
        treatments, recoveries = len(SHRINKS) * len(SIGMAS) + len([WARM, RANDOM]), 5
        return len(Optimiser) * (1 + 2 * treatments + recoveries)

    def _first_day(self, optimiser: Optimiser, runs: Runs) -> tuple[Floats, Floats]:
        weights, runs[CLEAN] = self._train(glorot(self._seeds, self._rng), 0, optimiser)
        spoilers: dict[str, Callable[[Floats], Floats]] = {
            MISSING: lambda counts: faults.drop_at_random(counts, 0.05, self._rng),
            OUTLIERS: lambda counts: faults.spike_at_random(counts, 0.01, self._rng),
        }
        for name, spoil in spoilers.items():
            runs[name] = np.concatenate(
                [self._train(glorot(1, self._rng), 0, optimiser, spoil)[1] for _ in weights]
            )
        return weights[runs[CLEAN].argmin()], weights[runs[CLEAN].argmax()]

    def _treatments(self, model: Floats) -> dict[str, Floats]:
        copies = np.tile(model, (self._seeds, 1))
        starts = {
            setting(shrink, sigma): self._rng.normal(shrink * copies, sigma)
            for shrink, sigma in product(SHRINKS, SIGMAS)
        }
        return starts | {WARM: copies, RANDOM: glorot(self._seeds, self._rng)}

    def _warm_daily(self, weights: Floats, optimiser: Optimiser) -> Floats:
        errors = []
        for day in self._later_days:
            weights, of_day = self._train(weights, day, optimiser)
            errors.append(of_day)
        return np.array(errors)

    def _random_daily(self, optimiser: Optimiser) -> Floats:
        starts = ((glorot(self._seeds, self._rng), day) for day in self._later_days)
        return np.array([self._train(start, day, optimiser)[1] for start, day in starts])

    def _train(
        self,
        start: Floats,
        day: int,
        optimiser: Optimiser,
        spoil: Callable[[Floats], Floats] = np.asarray,
    ) -> tuple[Floats, Floats]:
        """The window's last two days validate, so that no warm start has trained on them."""
        window = self._weekdays[day : day + WINDOW_DAYS]
        training = Examples.from_series(spoil(window[:TRAINING_DAYS].ravel()))
        validation = Examples.from_series(window[TRAINING_DAYS:].ravel())
        if not (len(training) and len(validation)):
            raise ValueError("the segment has too many gaps: examples need 16 counts in a row")
        weights = fit(start, training, optimiser, self._rng)
        return weights, rmse(weights, validation)
