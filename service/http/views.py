"""How segments, scores and events appear in replies."""

from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Row

from learners.arrays import Ints
from monitoring.accuracy import FORECASTERS, SERVED, Accuracy
from monitoring.repairs import escalated
from monitoring.scores import summarise
from monitoring.sensors import SENSOR_STATES
from service.calendar import moment_of
from service.engine.issuing import STALE_AFTER_INTERVALS
from service.http.common import finite, wall_time
from service.operations import DETAILS
from service.replies import Model, describe_model
from service.runtime import Service


class Errors(BaseModel):
    """Rolling figures that forget with a mean age of one day. Null until something is scored."""

    mae: float | None
    rmse: float | None
    bias: float | None
    geh: float | None
    good_geh_share: float | None


class StepErrors(BaseModel):
    step: int
    coverage: float | None = Field(description="The share of counts inside the 90% interval.")
    errors: dict[str, Errors] = Field(description=f"For each of {', '.join(FORECASTERS)}.")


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
    model: Model
    retrains: int
    escalated: bool = Field(description="Its repairs keep failing.")
    errors: Errors
    error_ratio: float = Field(description="Its error over the best reference's; 0 if unscored.")


def errors_at(accuracy: Accuracy, *index: int) -> Errors:
    return Errors(**{name: finite(getattr(accuracy, name)[index]) for name in Errors.model_fields})


def errors_by_step(accuracy: Accuracy, *index: int) -> list[StepErrors]:
    return [
        StepErrors(
            step=step + 1,
            coverage=finite(coverage),
            errors={
                name: errors_at(accuracy, *index, k, step) for k, name in enumerate(FORECASTERS)
            },
        )
        for step, coverage in enumerate(accuracy.coverage[index])
    ]


def view_segments(service: Service, rows: Ints) -> list[SegmentView]:
    issued, _ = service.board.renew(rows)
    with service.follower.lock:
        fleet = service.fleet
        summary = summarise(fleet.scores.records[rows])
        failing = escalated(fleet.repairs.records[rows], fleet.progress.cursor)
        retrains = fleet.models.table.records["retrains"][rows]
    views = []
    for index, (row, state) in enumerate(zip(rows, issued, strict=True)):
        segment, last = fleet.segments[row], int(state["last_count_at"])
        views.append(
            SegmentView(
                segment_id=fleet.segments.ids[row],
                retired=segment.retired,
                replaces=None
                if segment.replaces is None
                else fleet.segments[segment.replaces].segment_id,
                **{name: getattr(segment, name) for name in DETAILS},
                last_count_at=moment_of(last) if last else None,
                stale=state["origin"] - last > STALE_AFTER_INTERVALS,
                sensor=SENSOR_STATES[state["sensor"]],
                model=describe_model(*state[["source", "trained_through", "version"]].tolist()),
                retrains=retrains[index],
                escalated=failing[index],
                errors=errors_at(summary.overall, index, SERVED, 0),
                error_ratio=np.round(summary.badness[index].item(), 3),
            )
        )
    return views


def view_event(service: Service, event: Row[Any]) -> Decision:
    segments = service.fleet.segments
    known = event.row is not None and event.row < len(segments)
    return Decision(
        kind=event.kind,
        segment_id=segments[event.row].segment_id if known else None,
        reason=event.reason,
        stream_time=event.interval and moment_of(event.interval),
        recorded_at=wall_time(event.recorded_at),
        actor=event.actor,
        figures=event.figures,
    )
