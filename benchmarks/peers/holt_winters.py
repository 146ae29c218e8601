"""river's Holt-Winters, one for each segment, with the week as its season once it has seen one."""

import numpy as np
from river.time_series import HoltWinters

from benchmarks.accuracy_cases import Case
from benchmarks.peers.baselines import filled, last_value
from learners.arrays import Bools, Floats
from learners.timeline import STEPS, WEEK


def forecast(case: Case, sample: Bools) -> Floats:
    forecasts, origins = last_value(case).copy(), case.origins
    for row, counts in enumerate(filled(case.counts)):
        model = HoltWinters(alpha=0.1, beta=1e-9, gamma=0.3, seasonality=WEEK)
        first = int(np.isfinite(case.counts[row]).argmax())
        for column in range(first, len(counts)):
            model.learn_one(float(counts[column]))
            if origins[row, column] and column >= first + WEEK:
                forecasts[row, column] = model.forecast(STEPS)
    return forecasts.clip(0)
