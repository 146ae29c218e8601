"""Walk a block of segments through some intervals: forecast, score, and repair bad models."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import CANDIDATES, Forecast, encode, predict, race
from learners.timeline import SLOTS_PER_DAY
from monitoring import repairs as repair_policy
from monitoring.drift import Drift, DriftWatch
from monitoring.scores import forgive, observe
from service.engine.events import Event, Kind
from service.engine.fleet import Fleet
from service.engine.forecasting import finite_or, with_closures
from service.engine.models import Source
from service.engine.policy import Policy
from service.engine.training import figure
from service.engine.window import Window, cut_window

WEEK = 7 * SLOTS_PER_DAY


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
        reasons = dict.fromkeys(
            bad.nonzero()[0].tolist(), "its error spiked past the shared weights'"
        )
        for index, drift in DriftWatch().update(scores, interval):
            if drift is Drift.DECAY:
                reasons[index] = "it has trailed the shared weights for days"
            else:
                reason = "traffic has moved to a new level"
                events.append(Event(Kind.CHANGE, reason, int(rows[index]), interval))
        if not policy.repair or not (reasons or repairs["waiting"].any()):
            continue

        condemned = np.array(list(reasons), np.int64)
        repair_policy.condemn(repairs, condemned, interval)
        events += [Event(Kind.FALLBACK, why, int(rows[i]), interval) for i, why in reasons.items()]
        racing = np.flatnonzero(repair_policy.due(repairs, interval))
        if len(racing):
            raced = repair(fleet, policy, rows[racing], interval)
            promoted = np.array([event.figures["winner"] != "failed" for event in raced])
            repair_policy.record_race(repairs, racing, interval, promoted)
            events += raced
        fleet.models.install(rows[np.setdiff1d(condemned, racing)], 0.0, Source.FALLBACK)
        if len(changed := np.union1d(condemned, racing)):
            forgive(scores, changed)
            anew = predict(shared, encoded[changed], fleet.own_weights(rows[changed]))
            for name in ("count", "lower", "upper"):
                getattr(served, name)[changed, step + 1 :] = getattr(anew, name)[:, step + 1 :]

    for table, records in ((fleet.scores, scores), (fleet.repairs, repairs)):
        table.records[rows] = records
        table.touch(rows)
    forecast = with_closures(fleet, rows, origins, finite_or(served, reference))
    return Verdict(rows, origins, window, own, forecast, events)


def repair(
    fleet: Fleet, policy: Policy, rows: Ints, interval: int, actor: str | None = None
) -> list[Event]:
    """Race new candidates on the counts up to `interval`. Failing all, shared weights serve."""
    observations = cut_window(fleet, rows, interval, policy.window_days).observations
    result = race(
        fleet.models.shared,
        observations,
        fleet.own_weights(rows),
        policy.window_days,
        policy.repair_shrink,
        policy.repair_noise,
        interval,
    )
    promoted = result.error_after <= result.error_shared
    own = np.where(promoted[:, None], result.own, 0)
    fleet.models.install(rows, own, np.where(promoted, Source.REPAIRED, Source.FALLBACK))
    return [
        Event(
            Kind.REPAIR,
            f"{CANDIDATES[result.winner[i]]} did best on held-out counts"
            if promoted[i]
            else "no candidate matched the shared weights",
            int(row),
            interval,
            actor,
            {
                "winner": CANDIDATES[result.winner[i]] if promoted[i] else "failed",
                "error_before": figure(result.error_before[i]),
                "error_after": figure(result.error_after[i]),
                "error_shared": figure(result.error_shared[i]),
            },
        )
        for i, row in enumerate(rows)
    ]


def last_values(counts: Floats, columns: range) -> Floats:
    """The newest count at each origin, looking back a day at most."""
    recent = counts[:, columns.start - SLOTS_PER_DAY : columns.stop]
    seen_at = np.where(np.isnan(recent), 0, np.arange(recent.shape[1]))
    newest = np.maximum.accumulate(seen_at, axis=1)[:, SLOTS_PER_DAY:]
    return np.take_along_axis(recent, newest, axis=1)
