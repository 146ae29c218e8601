"""Score each served forecast as its count arrives, and notice a model that has gone bad.

A model is judged against the shared weights on the very same inputs. A broken sensor, a storm or a
new bypass misleads both alike, so only harm done by the segment's own weights counts against it.

The case against a model is a cumulative sum, in units of the segment's usual error. Each interval
adds how far the model departs from the shared forecast, less the error that departing has saved.
A departure shows before the counts that would expose it have come, which halves the wait. A model
that has been beating the shared weights has earned the right to depart, and is given more room.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from learners.arrays import Bools, Floats, Ints, Records
from learners.timeline import STEPS
from monitoring.accuracy import (
    FORECASTERS,
    LAST_VALUE,
    LAST_WEEK,
    SERVED,
    SHARED,
    TOTALS,
    Summary,
    add_error,
)

HOURS_KEPT = 96
LOG_UNITS = 1000
"""Hourly figures are logarithms of ratios, in thousandths. Zero marks an hour without one."""
MEMORY_INTERVALS = 96
"""Rolling figures forget exponentially, with this mean age."""

TOLERANCE = 0.2
"""What each interval takes off the evidence."""
UNSCORED_TOLERANCE = 0.75
"""The same where there is no count to clear the model with."""
MAX_EVIDENCE_STEP = 1.0
"""No single count can condemn a model."""
EVIDENCE_LIMIT = 1.5
_LUCKY_GAIN = 0.02
_STEADY_DEPARTURE = 0.3
_MOST_PATIENCE = 8
_FIRST_USUAL_ERROR = 0.6
_LEAST_USUAL_ERROR = 0.1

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
        ("shift", np.float32),  # how far the last hours' counts have run from last week's
        ("gain", np.float32),  # the share of the shared weights' error that it has been saving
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


def forgive(scores: Records, rows: Ints | Bools, gain: Floats | float = 0.0) -> None:
    """Drop the case against models that have been replaced. What was served stays on record.

    `gain` is the share of the shared weights' error that the new ones saved on held-out counts.
    """
    scores["gain"][rows] = gain
    scores["forgiven_at"][rows] = scores["interval"][rows]
    for field in ("evidence", "hour_errors", "hourly_excess"):
        scores[field][rows] = 0


def summarise(scores: Records, rows: Ints | None = None) -> Summary:
    """Figures for these rows, or all. The fleet's and the ranking copy no records."""
    return Summary(scores, np.arange(len(scores)) if rows is None else rows)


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
        own_error, shared_error = _score(score, interval, actual[row], last_week[row])
        score["origin"][place] = interval
        score["last_value"][place] = last_value[row]
        departure = 0.0
        for step in range(STEPS):
            own, shared = count[row, step], shared_count[row, step]
            score["count"][place, step] = own
            score["shared_count"][place, step] = shared
            score["lower"][place, step] = lower[row, step]
            score["upper"][place, step] = upper[row, step]
            if math.isfinite(shared):
                departure += _distance(own, shared) / STEPS if math.isfinite(own) else math.inf
        if math.isfinite(departure):
            _weigh(score, departure, own_error, shared_error)
        bad[row] = math.isinf(departure) or score["evidence"] > EVIDENCE_LIMIT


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
def _score(score: Any, interval: int, actual: float, last_week: float) -> tuple[float, float]:
    """Add to the totals. Returns the present model's error and the shared weights', or NaNs."""
    score["shift"] *= 1 - 1 / STEPS
    if not math.isfinite(actual):
        return math.nan, math.nan
    totals = score["totals"]
    own_error, shared_error, compared = 0.0, 0.0, 0
    for step in range(STEPS):
        origin = interval - step - 1
        place = origin % STEPS
        own, shared = score["count"][place, step], score["shared_count"][place, step]
        if score["origin"][place] != origin or not math.isfinite(own):
            continue
        add_error(totals, SERVED, step, own, actual)
        add_error(totals, SHARED, step, shared, actual)
        add_error(totals, LAST_VALUE, step, score["last_value"][place], actual)
        add_error(totals, LAST_WEEK, step, last_week, actual)
        if score["lower"][place, step] <= actual <= score["upper"][place, step]:
            score["covered"][step] += 1
        if origin > score["forgiven_at"] and math.isfinite(shared):
            own_error += _distance(own, actual)
            shared_error += _distance(shared, actual)
            compared += 1
    if math.isfinite(last_week):
        score["hour_counts"][0] += actual
        score["hour_counts"][1] += last_week
        score["shift"] += (math.sqrt(actual) - math.sqrt(last_week)) / STEPS
    return (own_error / compared, shared_error / compared) if compared else (math.nan, math.nan)


@njit(cache=True, nogil=True)
def _weigh(score: Any, departure: float, own_error: float, shared_error: float) -> None:
    usual = score["usual_error"] if score["usual_error"] else _FIRST_USUAL_ERROR
    # A departure that is right saves error as its square, while it is small beside the noise.
    earned = 2.5 * math.sqrt(max(score["gain"] - _LUCKY_GAIN, 0))
    # On an odd day all corrections to the profile are large, and so are their differences.
    unit = max(usual, abs(score["shift"]))
    if math.isnan(shared_error):
        news = max(departure / unit - earned - UNSCORED_TOLERANCE, 0)
    else:
        unit = max(unit, shared_error)
        saved = (shared_error - own_error) / unit
        news = max(departure / unit - earned, 0) - saved - TOLERANCE
        score["gain"] += (max(saved, -3) - score["gain"]) / (3 * MEMORY_INTERVALS)
        usual += (shared_error - usual) / MEMORY_INTERVALS
        score["usual_error"] = max(usual, _LEAST_USUAL_ERROR)
        score["hour_errors"][0] += own_error
        score["hour_errors"][1] += shared_error
    # The further a model rightly departs, the more its errors differ by chance.
    news /= min(1 + (earned / _STEADY_DEPARTURE) ** 2, _MOST_PATIENCE)
    score["evidence"] = max(score["evidence"] + min(news, MAX_EVIDENCE_STEP), 0)


@njit(cache=True, nogil=True)
def _distance(count: float, other: float) -> float:
    """Between square roots, whose noise is about the same by night and by day."""
    return abs(math.sqrt(max(count, 0)) - math.sqrt(max(other, 0)))
