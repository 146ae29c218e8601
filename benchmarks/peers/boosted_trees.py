"""LightGBM on mlforecast's features: one model for all segments and steps, refitted daily."""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean

from benchmarks.accuracy_cases import Case
from benchmarks.peers.baselines import filled
from benchmarks.reference import ahead
from learners.arrays import Bools, Floats, Ints
from learners.timeline import SLOTS_PER_DAY, STEPS, WEEK

WINDOW_DAYS = 10
ROWS = 100_000


def forecast(case: Case, sample: Bools) -> Floats:
    recent, seasonal = _features(filled(case.counts))
    # Today against each profile, over the last hour.
    ratios = np.stack(
        [(recent[:, 1:, -3] + 1) / (_hourly(seasonal[:, :-1, n]) + 1) for n in (-2, -1)], axis=-1
    )

    def table(rows: Ints, origins: Ints, steps: Ints) -> Floats:
        then = origins + 1 + steps
        profiles, today = seasonal[rows, then], ratios[rows, origins]
        calendar = steps, case.timeline.slot[then], case.timeline.weekday[then]
        scaled = profiles[:, -2:] * today
        return np.column_stack([recent[rows, origins + 1], profiles, today, scaled, *calendar])

    forecasts, rng = case.blank(), np.random.default_rng(0)
    for day in np.unique(case.days[case.origins.any(0)]):
        targets = ahead(np.where(case.days < day, case.counts, np.nan))
        usable = np.isfinite(targets) & (case.days >= day - WINDOW_DAYS)[:, None]
        chosen = np.unravel_index(rng.permutation(np.flatnonzero(usable))[:ROWS], usable.shape)
        model = LGBMRegressor(objective="l1", n_estimators=150, num_leaves=63, verbose=-1)
        model.fit(table(*chosen), targets[chosen])
        wanted = np.nonzero(np.repeat((case.origins & (case.days == day))[..., None], STEPS, -1))
        forecasts[wanted] = model.booster_.predict(table(*wanted)).clip(0)
    return forecasts


def _features(counts: Floats) -> tuple[Floats, Floats]:
    """By segment and column: what the counts just before say, and what earlier days say."""
    padded = np.pad(counts, ((0, 0), (0, STEPS)))
    segments, columns = np.indices(padded.shape).reshape(2, -1)
    frame = pd.DataFrame({"unique_id": segments, "ds": columns, "y": padded.ravel()})

    def computed(lags: list[int], transforms: dict[int, list[object]]) -> Floats:
        maker = MLForecast(models=[], freq=1, lags=lags, lag_transforms=transforms)
        features = maker.preprocess(frame, dropna=False).drop(columns=frame.columns)
        return features.to_numpy(np.float32).reshape(*padded.shape, -1)

    means = [RollingMean(size, min_samples=1) for size in (4, 16, SLOTS_PER_DAY)]
    profiles = {
        SLOTS_PER_DAY: [SeasonalRollingMean(SLOTS_PER_DAY, 7, min_samples=1)],
        WEEK: [SeasonalRollingMean(WEEK, 4, min_samples=1)],
    }
    return computed(list(range(1, 9)), {1: means}), computed([SLOTS_PER_DAY, WEEK], profiles)


def _hourly(values: Floats) -> Floats:
    return pd.DataFrame(values.T).rolling(4, min_periods=1).mean().to_numpy().T
