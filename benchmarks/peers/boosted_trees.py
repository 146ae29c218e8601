"""LightGBM on mlforecast's features: one model for all segments and steps, refitted daily."""

import time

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
_LAGS = list(range(1, 9))
_MEANS = [RollingMean(size, min_samples=1) for size in (4, 16, SLOTS_PER_DAY)]
_PROFILES = {
    SLOTS_PER_DAY: [SeasonalRollingMean(SLOTS_PER_DAY, 7, min_samples=1)],
    WEEK: [SeasonalRollingMean(WEEK, 4, min_samples=1)],
}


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
        model = _trees().fit(table(*chosen), targets[chosen])
        wanted = np.nonzero(np.repeat((case.origins & (case.days == day))[..., None], STEPS, -1))
        forecasts[wanted] = model.booster_.predict(table(*wanted)).clip(0)
    return forecasts


def seconds_to_cross_validate(case: Case) -> float:
    """mlforecast's own backtest, from every origin after the first day, with a refit each day.

    One day with a full window is timed, and stands for the others.
    """
    counts = filled(case.counts)
    maker = MLForecast(
        _trees(),
        freq=1,
        lags=[*_LAGS, SLOTS_PER_DAY],
        lag_transforms={1: _MEANS, SLOTS_PER_DAY: _PROFILES[SLOTS_PER_DAY]},
    )
    started = time.perf_counter()
    maker.cross_validation(
        _long(counts),
        n_windows=SLOTS_PER_DAY,
        h=STEPS,
        step_size=1,
        refit=SLOTS_PER_DAY,
        input_size=WINDOW_DAYS * SLOTS_PER_DAY,
        keep_last_n=WEEK + SLOTS_PER_DAY,
        validate_data=False,
    )
    return (time.perf_counter() - started) * int(case.days[-1])


def _trees() -> LGBMRegressor:
    return LGBMRegressor(objective="l1", n_estimators=150, num_leaves=63, verbose=-1)


def _long(counts: Floats) -> pd.DataFrame:
    segments, columns = np.indices(counts.shape).reshape(2, -1)
    return pd.DataFrame({"unique_id": segments, "ds": columns, "y": counts.ravel()})


def _features(counts: Floats) -> tuple[Floats, Floats]:
    """By segment and column: what the counts just before say, and what earlier days say."""
    padded = np.pad(counts, ((0, 0), (0, STEPS)))
    frame = _long(padded)

    def computed(lags: list[int], transforms: dict[int, list[object]]) -> Floats:
        maker = MLForecast(models=[], freq=1, lags=lags, lag_transforms=transforms)
        features = maker.preprocess(frame, dropna=False).drop(columns=frame.columns)
        return features.to_numpy(np.float32).reshape(*padded.shape, -1)

    return computed(_LAGS, {1: _MEANS}), computed([SLOTS_PER_DAY, WEEK], _PROFILES)


def _hourly(values: Floats) -> Floats:
    return pd.DataFrame(values.T).rolling(4, min_periods=1).mean().to_numpy().T
