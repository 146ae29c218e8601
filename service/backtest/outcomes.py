"""Forecasts beside what came true and beside the plain baselines, a block and a day at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from learners.arrays import Bools, Floats, Ints
from learners.counts import Forecast
from learners.timeline import STEPS, WEEK
from service.counts import INTERVAL_SECONDS, CountBatch
from service.engine.events import Event
from service.engine.fleet import Fleet
from service.engine.forecasting import forecast_from
from service.engine.judge import Verdict, last_values
from service.engine.offline import walk
from service.engine.policy import Policy

ALL_TIME = range(2**40)


@dataclass(frozen=True)
class Scope:
    """What to score. The engine learns from every count all the same."""

    steps: int = STEPS
    origins: range = ALL_TIME
    """With a step, a sample of them."""
    segment_ids: Collection[str] = ()
    """Empty for all."""


@dataclass(frozen=True)
class Outcomes:
    """Arrays are [segment, origin, step] unless they say otherwise."""

    rows: Ints
    segment_ids: list[str]
    origins: range
    counts: Floats
    """[segment, origin]. A forecast is scored only where its origin has a count."""
    flags: Ints
    """[segment, origin]: what the sensor checks made of that count."""
    forecast: Forecast
    actual: Floats
    last_value: Floats
    last_week: Floats
    """The last value stands in where there was no count a week before."""

    @property
    def scored(self) -> Bools:
        scored: Bools = ~np.isnan(self.counts)[..., None] & ~np.isnan(self.actual)
        return scored

    def frame(self) -> pl.DataFrame:
        columns, rows = np.nonzero(~np.isnan(self.counts.T))
        steps = self.actual.shape[-1]
        origins = np.repeat(np.array(self.origins)[columns], steps)
        step = np.tile(np.arange(1, steps + 1, dtype=np.int16), len(rows))
        values = {**vars(self.forecast), "actual": self.actual}
        return pl.DataFrame(
            {
                "segment_id": pl.Series(self.segment_ids).gather(np.repeat(rows, steps)),
                "origin": timestamps(origins),
                "step": step,
                "timestamp": timestamps(origins + step),
                **{
                    name: pl.Series(part[rows, columns].ravel(), nan_to_null=True).cast(pl.Float32)
                    for name, part in values.items()
                },
            }
        )


def backtest(
    fleet: Fleet,
    policy: Policy,
    batches: Iterable[CountBatch],
    scope: Scope,
    links: Sequence[tuple[str, str]] = (),
) -> Iterator[Outcomes | Event]:
    waiting: list[Outcomes] = []

    def keep(verdict: Verdict) -> None:
        if outcomes := _outcomes(fleet, verdict, scope):
            waiting.append(outcomes)

    for events in walk(fleet, policy, batches, keep, links):
        yield from sorted(waiting, key=lambda outcomes: outcomes.rows[0])
        yield from events
        waiting.clear()
        if fleet.progress.cursor >= scope.origins.stop:
            return


def _outcomes(fleet: Fleet, verdict: Verdict, scope: Scope) -> Outcomes | None:
    window, steps, names = verdict.window, scope.steps, fleet.segments.ids
    chosen = [origin for origin in verdict.origins if origin in scope.origins]
    wanted = [not scope.segment_ids or names[row] in scope.segment_ids for row in verdict.rows]
    if not chosen or not any(wanted):
        return None
    first, stop, stride = chosen[0], chosen[-1] + 1, scope.origins.step
    rows, origins = verdict.rows[wanted], range(first, stop, stride)
    during = slice(first - verdict.origins.start, stop - verdict.origins.start, stride)
    parts = {name: part[wanted, during, :steps] for name, part in vars(verdict.forecast).items()}
    if steps > STEPS:
        seen = replace(window, observations=window.observations[np.flatnonzero(wanted)])
        far = [forecast_from(fleet, rows, seen, verdict.own[wanted], o, steps) for o in origins]
        for name, near in parts.items():
            beyond = np.concatenate([getattr(each, name)[..., STEPS:] for each in far], axis=1)
            parts[name] = np.concatenate([near, beyond], axis=2)

    def ahead(shift: int) -> Floats:
        counts = fleet.history.read(rows, first + 1 - shift, stop + steps - shift)
        return sliding_window_view(counts, steps, axis=1)[:, ::stride]

    columns = range(first - window.first, stop - window.first)
    last_value = last_values(window.counts[wanted], columns)[:, ::stride, None]
    last_week = ahead(WEEK)
    return Outcomes(
        rows,
        [names[row] for row in rows],
        origins,
        window.counts[wanted, columns.start : columns.stop : stride],
        window.flags[wanted, columns.start : columns.stop : stride],
        Forecast(**parts),
        ahead(0),
        np.broadcast_to(last_value, last_week.shape),
        np.where(np.isnan(last_week), last_value, last_week),
    )


def timestamps(intervals: Ints) -> pl.Series:
    return pl.Series(intervals * (INTERVAL_SECONDS * 1_000_000)).cast(pl.Datetime("us", "UTC"))
