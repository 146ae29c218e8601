"""Aye et al.'s 8-5-5-8 network, one for each segment, warm-started daily on the last ten days."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from benchmarks.accuracy_cases import Case
from benchmarks.peers.baselines import filled, last_value
from benchmarks.reference import ahead
from learners.arrays import Bools, Floats
from learners.paper_network import LAGS

WINDOW_DAYS = 10


def forecast(case: Case, sample: Bools) -> Floats:
    forecasts, origins = last_value(case).copy(), case.origins
    padded = np.pad(filled(case.counts), ((0, 0), (LAGS - 1, 0))).astype(float)
    for row, inputs in enumerate(sliding_window_view(padded, LAGS, axis=1)):
        network = MLPRegressor(
            hidden_layer_sizes=(5, 5), solver="lbfgs", warm_start=True, random_state=row
        )
        for day in np.unique(case.days[origins[row]]):
            (targets,) = ahead(np.where(case.days < day, case.counts[row], np.nan)[None])
            usable = np.isfinite(targets).all(1) & (case.days >= day - WINDOW_DAYS)
            if usable.any():
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    network.fit(inputs[usable], targets[usable])
                forecasts[row, case.days == day] = network.predict(inputs[case.days == day])
    return forecasts.clip(0)
