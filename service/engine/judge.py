"""Walk a block of segments through some intervals: forecast, score, and repair bad models."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Floats, Ints, Records
from learners.counts import Forecast, encode, predict
from learners.timeline import SLOTS_PER_DAY, WEEK
from monitoring import repairs as repair_policy
from monitoring.accuracy import SERVED, SHARED
from monitoring.drift import Drift, find_drift
from monitoring.scores import forgive, observe, summarise
from service.engine.events import Event, Kind, figure
from service.engine.fleet import Fleet
from service.engine.forecasting import finite_or, with_closures
from service.engine.models import Source
from service.engine.policy import Policy
from service.engine.races import race_for
from service.engine.window import Window, cut_window

RACES_AT_ONCE = 64
"""In a block and an interval. The rest fall back and wait, so a mass failure holds nothing up."""


@dataclass(frozen=True)
class Verdict:
    rows: Ints
    origins: range
    window: Window
    own: Floats
    """The segments' weights at the first origin."""
    forecast: Forecast
    """What was served at each origin."""
    events: list[Event]


def judge(fleet: Fleet, policy: Policy, rows: Ints, origins: range) -> Verdict:
    """The origins lie within one local day. What is decided at one holds from the next."""
    window = cut_window(fleet, rows, origins[-1])
    shared, clean = fleet.models.shared, window.observations.counts
    columns = range(origins.start - window.first, origins.stop - window.first)
    encoded = encode(shared, window.observations, columns)
    own = fleet.own_weights(rows)
    served, reference = predict(shared, encoded, own), predict(shared, encoded, None)
    scores, repairs = fleet.scores.records[rows], fleet.repairs.records[rows]
    last_value = last_values(clean, columns)
    events: list[Event] = []

    for step, (interval, column) in enumerate(zip(origins, columns, strict=True)):
        bad = observe(
            scores,
            interval,
            clean[:, column],
            last_value[:, step],
            clean[:, column - WEEK],
            served.count[:, step],
            served.lower[:, step],
            served.upper[:, step],
            reference.count[:, step],
        )
        drifts = find_drift(scores, interval)
        events += [
            Event(Kind.CHANGE, "traffic has moved to a new level", int(rows[index]), interval)
            for index, drift in drifts
            if drift is Drift.CHANGE
        ]
        if not policy.repair or not (drifts or bad.any() or repairs["waiting"].any()):
            continue

        reasons = _reasons(bad, drifts, served.count[:, step])
        condemned = np.array(list(reasons), np.int64)
        events += _fallbacks(rows, scores, reasons, interval)
        repair_policy.condemn(repairs, condemned, interval)
        forgive(scores, condemned)
        racing = np.flatnonzero(repair_policy.due(repairs, interval))[:RACES_AT_ONCE]
        fleet.models.install(rows[np.setdiff1d(condemned, racing)], 0.0, Source.FALLBACK)
        if len(racing):
            raced = race_for(fleet, policy, rows[racing], interval)
            repair_policy.record_race(repairs, racing, interval, raced.promoted)
            forgive(scores, racing, raced.gain)
            events += raced.events
        if len(changed := np.union1d(condemned, racing)):
            anew = predict(shared, encoded[changed], fleet.own_weights(rows[changed]))
            for name in ("count", "lower", "upper"):
                getattr(served, name)[changed, step + 1 :] = getattr(anew, name)[:, step + 1 :]

    for table, records in ((fleet.scores, scores), (fleet.repairs, repairs)):
        table.records[rows] = records
        table.touch(rows)
    forecast = with_closures(fleet, rows, origins, finite_or(served, reference))
    return Verdict(rows, origins, window, own, forecast, events)


def repair(fleet: Fleet, policy: Policy, rows: Ints, interval: int, actor: str) -> list[Event]:
    """An operator's repair heeds no cool-down, and takes the place of one that was waiting."""
    raced = race_for(fleet, policy, rows, interval, actor)
    fleet.repairs.records["waiting"][rows] = False
    forgive(fleet.scores.records, rows, raced.gain)
    fleet.repairs.touch(rows)
    fleet.scores.touch(rows)
    return raced.events


def last_values(counts: Floats, columns: range) -> Floats:
    """The newest count at each origin, looking back a day at most."""
    recent = counts[:, columns.start - SLOTS_PER_DAY : columns.stop]
    seen_at = np.where(np.isnan(recent), 0, np.arange(recent.shape[1]))
    newest = np.maximum.accumulate(seen_at, axis=1)[:, SLOTS_PER_DAY:]
    return np.take_along_axis(recent, newest, axis=1)


def _reasons(bad: Bools, drifts: list[tuple[int, Drift]], count: Floats) -> dict[int, str]:
    """Why each condemned model is, by its index in the block."""
    return {
        index: "it has trailed the shared weights for days"
        for index, drift in drifts
        if drift is Drift.DECAY
    } | {
        int(index): "it strayed from the shared weights, and the counts did not bear it out"
        if np.isfinite(count[index]).all()
        else "its weights give no number"
        for index in np.flatnonzero(bad)
    }


def _fallbacks(rows: Ints, scores: Records, reasons: dict[int, str], interval: int) -> list[Event]:
    errors = summarise(scores[list(reasons)]).overall.mae[..., 0]
    return [
        Event(
            Kind.FALLBACK,
            reason,
            int(rows[index]),
            interval,
            figures={"error_before": figure(mae[SERVED]), "error_shared": figure(mae[SHARED])},
        )
        for (index, reason), mae in zip(reasons.items(), errors, strict=True)
    ]
