"""The daily retrain: a function of the counts up to a day's end, seeded by the day."""

import numpy as np

from learners.arrays import Bools, Ints
from learners.counts import community_shares, train_own, train_shared
from service.calendar import date_of
from service.engine.events import Event, Kind, figure
from service.engine.fleet import Fleet
from service.engine.models import PANEL_SIZE, Source
from service.engine.policy import Policy
from service.engine.tables import BLOCK
from service.engine.window import cut_window
from service.engine.workers import map_blocks


def retrain_fleet(fleet: Fleet, policy: Policy, day: int, actor: str | None = None) -> Event | None:
    """Train the shared weights, then every segment's. A day with no counts is passed over."""
    start, stop = fleet.calendar.start_of(day), fleet.calendar.start_of(day + 1)
    rows = fleet.counted_before(stop)
    reporting = rows[_have_counts(fleet, rows, start, stop)]
    if not len(reporting):
        return None
    models = fleet.models
    models.panel = fleet.segments.sample(reporting, PANEL_SIZE)
    fleet.derived.clear()
    sample = fleet.segments.sample(reporting, BLOCK, seed=day)
    window = cut_window(fleet, sample, stop - 1, policy.window_days)
    models.shared, report = train_shared(
        models.shared, window.observations, policy.window_days, day
    )
    fleet.derived.clear()
    trained = retrain_segments(fleet, policy, day, rows)

    outcome = "accepted" if report.accepted else "refused"
    fleet.progress.trained_through = day
    if report.accepted or start > fleet.clock.state.imported_through:  # refusals raise an alert
        fleet.progress.retrains[outcome] = fleet.progress.retrains.get(outcome, 0) + 1
    return Event(
        Kind.RETRAIN,
        f"trained through {date_of(day)}; the new shared weights were {outcome}",
        interval=stop - 1,
        actor=actor,
        figures={
            "day": date_of(day).isoformat(),
            "segments": trained,
            "error_before": figure(report.error_before),
            "error_after": figure(report.error_after),
        },
    )


def retrain_segments(fleet: Fleet, policy: Policy, day: int, rows: Ints) -> int:
    """Warm-start each segment that has counts in the window, and say how many had."""
    first = fleet.calendar.start_of(day + 1 - policy.window_days)
    stop = fleet.calendar.start_of(day + 1)
    models, records = fleet.models, fleet.models.table.records
    trainable = rows[_have_counts(fleet, rows, first, stop)]
    # New segments borrow these from their neighbours, so they change only once every block is done.
    level, shares = records["level"].copy(), records["shares"].copy()

    def retrain(block: Ints) -> None:
        observations = cut_window(fleet, block, stop - 1, policy.window_days).observations
        own = train_own(models.shared, observations, fleet.own_weights(block), policy.window_days)
        models.install(block, own, Source.ADAPTED)
        recent = observations.counts[:, first - stop :]
        counted = np.count_nonzero(~np.isnan(recent), axis=1)
        seen = counted > 0  # a closed road keeps what it had, for when it opens again
        level[block[seen]] = np.nansum(recent[seen], 1) / counted[seen]
        shares[block[seen]] = community_shares(models.shared, observations)[seen]

    map_blocks(retrain, trainable)
    records["level"], records["shares"] = level, shares
    records["retrains"][trainable] += 1
    records["trained_through"][trainable] = day
    records["due_through"][rows] = day
    models.table.touch(rows)
    fleet.derived.clear()
    return len(trainable)


def _have_counts(fleet: Fleet, rows: Ints, first: int, stop: int) -> Bools:
    def check(block: Ints) -> Bools:
        return np.asarray(~np.isnan(fleet.history.read(block, first, stop)).all(1))

    return np.concatenate([np.zeros(0, bool), *map_blocks(check, rows)])
