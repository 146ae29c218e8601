"""Score each served forecast as its count arrives, and notice a model that has gone bad.

A model is judged against the shared weights on the very same inputs. A broken sensor, a storm or a
new bypass misleads both alike, so only harm done by the segment's own weights counts against it.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from learners.arrays import Bools, Floats, Ints, Records
from learners.timeline import STEPS
from monitoring.accuracy import FORECASTERS, TOTALS, Summary, add_error

HOURS_KEPT = 96
LOG_UNITS = 1000
"""Hourly figures are logarithms of ratios, in thousandths. Zero marks an hour without one."""
MEMORY_INTERVALS = 96
"""Rolling figures forget exponentially, with this mean age."""

TOLERATED_EXCESS = 0.15
"""By what share a model's error may pass the shared weights' before it counts as evidence."""
MAX_EVIDENCE_STEP = 1.0
"""No single count can condemn a model."""
EVIDENCE_LIMIT = 1.8

SCORES = np.dtype(
    [
        ("interval", np.int32),
        # Forecasts awaiting their counts, in a ring by origin.
        ("origin", np.int32, STEPS),
        ("count", np.float32, (STEPS, STEPS)),
        ("lower", np.float32, (STEPS, STEPS)),
        ("upper", np.float32, (STEPS, STEPS)),
        ("shared_count", np.float32, (STEPS, STEPS)),
        ("last_value", np.float32, STEPS),
        ("totals", np.float32, (len(FORECASTERS), len(TOTALS), STEPS)),
        ("covered", np.float32, STEPS),
        # The case against the model, from forecasts issued after `forgiven_at`.
        ("usual_error", np.float32),
        ("evidence", np.float32),
        ("forgiven_at", np.int32),
        # This hour's sums, and a ring of the ratios of past hours' sums.
        ("hour_errors", np.float32, 2),
        ("hour_counts", np.float32, 2),
        ("hourly_excess", np.int16, HOURS_KEPT),
        ("hourly_growth", np.int16, HOURS_KEPT),
        ("changed_at", np.int32),
    ],
    align=True,
)


def observe(
    scores: Records,
    interval: int,
    actual: Floats,
    last_value: Floats,
    last_week: Floats,
    count: Floats,
    lower: Floats,
    upper: Floats,
    shared_count: Floats,
) -> Bools:
    """Score `actual` against earlier forecasts, then remember those issued at this origin.

    Updates `scores` in place, and returns the rows whose own model is bad. A row that has already
    seen this interval is left alone. NaN stands for a missing or masked count.
    """
    rows = len(scores)
    if not (len(actual) == len(last_value) == len(last_week) == rows) or not (
        count.shape == lower.shape == upper.shape == shared_count.shape == (rows, STEPS)
    ):
        raise ValueError(f"expected counts and {STEPS}-step forecasts for {rows} segments")
    bad = np.zeros(rows, np.bool_)
    _observe(
        scores, interval, actual, last_value, last_week, count, lower, upper, shared_count, bad
    )
    return bad


def forgive(scores: Records, rows: Ints | Bools) -> None:
    """Drop the case against models that have been replaced. What was served stays on record."""
    scores["forgiven_at"][rows] = scores["interval"][rows]
    for field in ("evidence", "hour_errors", "hourly_excess"):
        scores[field][rows] = 0


def summarise(scores: Records) -> Summary:
    return Summary(scores["totals"], scores["covered"])


@njit(cache=True, nogil=True)
def _observe(
    scores: Records,
    interval: int,
    actual: Floats,
    last_value: Floats,
    last_week: Floats,
    count: Floats,
    lower: Floats,
    upper: Floats,
    shared_count: Floats,
    bad: Bools,
) -> None:
    place = interval % STEPS
    for row in range(len(scores)):
        score = scores[row]
        if interval <= score["interval"]:
            continue
        _advance(score, interval)
        if math.isfinite(actual[row]):
            _score(score, interval, actual[row], last_week[row])
        bad[row] = score["evidence"] > EVIDENCE_LIMIT
        score["origin"][place] = interval
        score["last_value"][place] = last_value[row]
        for step in range(STEPS):
            own, shared = count[row, step], shared_count[row, step]
            if math.isfinite(shared) and not math.isfinite(own):
                bad[row] = True
            score["count"][place, step] = own
            score["shared_count"][place, step] = shared
            score["lower"][place, step] = lower[row, step]
            score["upper"][place, step] = upper[row, step]


@njit(cache=True, nogil=True)
def _advance(score: Any, interval: int) -> None:
    """Age the rolling totals, and close the hours that have ended."""
    totals, covered = score["totals"], score["covered"]
    kept = np.float32(math.exp((score["interval"] - interval) / MEMORY_INTERVALS))
    if totals[0, 0, 0] * kept < 1e-3:
        kept = np.float32(0)
    totals *= kept
    covered *= kept

    last_hour, hour = score["interval"] // 4, interval // 4
    score["interval"] = interval
    if hour == last_hour:
        return
    score["hourly_excess"][last_hour % HOURS_KEPT] = _take_ratio(score["hour_errors"], 0.5)
    score["hourly_growth"][last_hour % HOURS_KEPT] = _take_ratio(score["hour_counts"], 20.0)
    for skipped in range(max(last_hour + 1, hour - HOURS_KEPT), hour):
        score["hourly_excess"][skipped % HOURS_KEPT] = 0
        score["hourly_growth"][skipped % HOURS_KEPT] = 0


@njit(cache=True, nogil=True)
def _take_ratio(sums: Floats, cushion: float) -> int:
    """Empty a pair of sums into their log ratio. The cushion keeps quiet hours from shouting."""
    if sums[0] + sums[1] == 0:
        return 0
    ratio = round(LOG_UNITS * min(math.log((sums[0] + cushion) / (sums[1] + cushion)), 30.0))
    sums[:] = 0
    return ratio if ratio else 1


@njit(cache=True, nogil=True)
def _score(score: Any, interval: int, actual: float, last_week: float) -> None:
    totals, root = score["totals"], math.sqrt(actual)
    own_error, shared_error, compared = 0.0, 0.0, 0
    for step in range(STEPS):
        origin = interval - step - 1
        place = origin % STEPS
        own, shared = score["count"][place, step], score["shared_count"][place, step]
        if score["origin"][place] != origin or not math.isfinite(own):
            continue
        for forecaster, forecast in enumerate((own, shared, score["last_value"][place])):
            add_error(totals, forecaster, step, forecast, actual)
        add_error(totals, 3, step, last_week, actual)
        if score["lower"][place, step] <= actual <= score["upper"][place, step]:
            score["covered"][step] += 1
        if origin > score["forgiven_at"] and math.isfinite(shared):
            # Square roots make a count's noise about the same by night and by day.
            own_error += abs(math.sqrt(max(own, 0)) - root)
            shared_error += abs(math.sqrt(max(shared, 0)) - root)
            compared += 1
    if math.isfinite(last_week):
        score["hour_counts"][0] += actual
        score["hour_counts"][1] += last_week
    if compared:
        _weigh(score, own_error / compared, shared_error / compared)


@njit(cache=True, nogil=True)
def _weigh(score: Any, own_error: float, shared_error: float) -> None:
    """A cumulative sum of how far the model trails, in units of the segment's usual error."""
    score["hour_errors"][0] += own_error
    score["hour_errors"][1] += shared_error
    usual = score["usual_error"] if score["usual_error"] else 0.5
    score["usual_error"] = max(usual + (shared_error - usual) / MEMORY_INTERVALS, 0.3)
    excess = (own_error - shared_error) / max(usual, shared_error) - TOLERATED_EXCESS
    score["evidence"] = max(score["evidence"] + min(excess, MAX_EVIDENCE_STEP), 0)
