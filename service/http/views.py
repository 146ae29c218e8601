"""How segments, scores and events appear in replies."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Row

from learners.arrays import Bools, Floats, Ints, Records
from monitoring.accuracy import FORECASTERS, LAST_VALUE, LAST_WEEK, SERVED, TOTALS, Accuracy
from monitoring.repairs import escalated
from monitoring.scores import summarise
from monitoring.sensors import SENSOR_STATES, Flag
from service.calendar import moment_of
from service.engine.fleet import Fleet
from service.engine.issuing import STALE_AFTER_INTERVALS
from service.engine.models import Source
from service.http.common import finite
from service.operations import DETAILS
from service.replies import Model, describe_model
from service.runtime import Service

BASELINES = [LAST_VALUE, LAST_WEEK]


class Errors(BaseModel):
    """Rolling figures that forget with a mean age of one day. Null until something is scored."""

    mae: float | None
    rmse: float | None
    bias: float | None
    geh: float | None
    good_geh_share: float | None


class Comparison(BaseModel):
    coverage: float | None = Field(description="The share of counts inside the 90% interval.")
    errors: dict[str, Errors] = Field(description=f"For each of {', '.join(FORECASTERS)}.")


class StepErrors(Comparison):
    step: int


class Decision(BaseModel):
    kind: str
    segment_id: str | None
    reason: str
    stream_time: datetime | None
    recorded_at: datetime
    actor: str | None
    figures: dict[str, float | str | None]


class SegmentView(BaseModel):
    segment_id: str
    retired: bool
    replaces: str | None
    from_node: str | None
    to_node: str | None
    latitude: float | None
    longitude: float | None
    lanes: int | None
    road_class: str | None
    last_count_at: datetime | None
    stale: bool
    sensor: str
    faulty: bool = Field(description="Its sensor is not ok, though counts are expected.")
    model: Model
    retrains: int
    escalated: bool = Field(description="Its repairs keep failing.")
    errors: Errors
    baseline_mae: float | None = Field(description="The lesser of last value's and last week's.")
    error_ratio: float = Field(description="Its error over the best reference's; 0 if unscored.")


def errors_at(accuracy: Accuracy, *index: int) -> Errors:
    return Errors(**{name: finite(getattr(accuracy, name)[index]) for name in Errors.model_fields})


def errors_by_step(accuracy: Accuracy) -> list[StepErrors]:
    """`accuracy` is [forecaster, step]."""
    steps = range(len(accuracy.coverage))
    return [StepErrors(step=step + 1, **dict(_compared(accuracy, step))) for step in steps]


def errors_overall(accuracy: Accuracy) -> Comparison:
    """The same with all steps together, each weighed by how many forecasts it scored."""
    scored = accuracy.scored.sum(-1, keepdims=True)
    weights = accuracy.scored / np.where(scored > 0, scored, np.nan)

    def mean(figures: Floats, weights: Floats = weights) -> Floats:
        pooled: Floats = (np.nan_to_num(figures) * weights).sum(-1, keepdims=True)
        return pooled

    means = {name: mean(getattr(accuracy, name)) for name in Errors.model_fields}
    means["rmse"] = np.sqrt(mean(accuracy.rmse**2))
    coverage = mean(accuracy.coverage, weights[SERVED])
    return _compared(Accuracy(scored, coverage=coverage, **means), 0)


def _compared(accuracy: Accuracy, step: int) -> Comparison:
    errors = {name: errors_at(accuracy, k, step) for k, name in enumerate(FORECASTERS)}
    return Comparison(coverage=finite(accuracy.coverage[step]), errors=errors)


def served_mean(scores: Records, total: str) -> Floats:
    """By row: one of `TOTALS` per forecast, over all steps. It reads a twelfth of the totals."""
    sums, scored = (scores["totals"][:, SERVED, TOTALS.index(n)].sum(-1) for n in (total, "scored"))
    means: Floats = sums / np.where(scored > 0, scored, np.nan)
    return means


def is_faulty(fleet: Fleet, rows: Ints, sensors: Ints) -> Bools:
    """A road that has yet to open, or is known only from old history, needs no crew."""
    faulty: Bools = (sensors != Flag.OK) & fleet.expected_to_report(rows)
    return faulty


def under_repair(fleet: Fleet) -> Bools:
    """By row: on the shared weights for want of a good model, or failing its repairs."""
    on_fallback: Bools = fleet.models.table.records["source"] == Source.FALLBACK
    return on_fallback | escalated(fleet.repairs.records, fleet.progress.cursor)


def view_segments(service: Service, rows: Ints) -> list[SegmentView]:
    issued, _ = service.board.renew(rows)
    with service.follower.lock:
        fleet = service.fleet
        summary = summarise(fleet.scores.records[rows])
        failing = escalated(fleet.repairs.records[rows], fleet.progress.cursor)
        retrains = fleet.models.table.records["retrains"][rows]
        faulty = is_faulty(fleet, rows, issued["sensor"])
    views = []
    for index, (row, state) in enumerate(zip(rows, issued, strict=True)):
        segment, last = fleet.segments[row], int(state["last_count_at"])
        replaced = None if segment.replaces is None else fleet.segments[segment.replaces]
        views.append(
            SegmentView(
                segment_id=fleet.segments.ids[row],
                retired=segment.retired,
                replaces=replaced and replaced.segment_id,
                **{name: getattr(segment, name) for name in DETAILS},
                last_count_at=moment_of(last) if last else None,
                stale=state["origin"] - last > STALE_AFTER_INTERVALS,
                sensor=SENSOR_STATES[state["sensor"]],
                faulty=faulty[index],
                model=describe_model(*state[["source", "trained_through", "version"]].tolist()),
                retrains=retrains[index],
                escalated=failing[index],
                errors=errors_at(summary.overall, index, SERVED, 0),
                baseline_mae=finite(np.fmin.reduce(summary.overall.mae[index, BASELINES, 0])),
                error_ratio=np.round(summary.badness[index].item(), 3),
            )
        )
    return views


def view_event(service: Service, event: Row[Any]) -> Decision:
    return Decision(
        kind=event.kind,
        segment_id=None if event.row is None else service.fleet.segments[event.row].segment_id,
        reason=event.reason,
        stream_time=event.interval and moment_of(event.interval),
        recorded_at=datetime.fromtimestamp(int(event.recorded_at), UTC),
        actor=event.actor,
        figures=event.figures,
    )
