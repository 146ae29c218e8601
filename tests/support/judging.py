"""Made-up forecasts for driving the monitor without an engine."""

import numpy as np

from learners.timeline import STEPS
from monitoring.drift import find_drift
from monitoring.scores import SCORES, observe

FIRST_INTERVAL = 20_458 * 96


class Watched:
    """Roads of 100 vehicles an interval, whose shared forecast is always 100."""

    def __init__(self, rows=1, seed=0):
        self.scores = np.zeros(rows, SCORES)
        self.interval = FIRST_INTERVAL
        self.drifts = []
        self._rng = np.random.default_rng(seed)

    def run(self, intervals, own=100.0, level=100.0, actual=None):
        """Whether each row was judged bad, by interval."""
        rows = len(self.scores)
        usual, shared = np.full(rows, 100, np.float32), np.full((rows, STEPS), 100, np.float32)
        count = np.full((STEPS, rows), own, np.float32).T.copy()
        verdicts = []
        for _ in range(intervals):
            self.interval += 1
            drawn = self._rng.poisson(level, rows) if actual is None else actual
            counted = np.full(rows, drawn, np.float32)
            forecasts = (count, count - 16, count + 16, shared)
            verdicts.append(
                observe(self.scores, self.interval, counted, counted, usual, *forecasts)
            )
            self.drifts += find_drift(self.scores, self.interval)
        return np.array(verdicts)
