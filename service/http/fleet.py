"""The service as a whole: probes, metrics, a summary and the record of decisions."""

from datetime import date, datetime
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from monitoring.accuracy import GOOD_GEH
from monitoring.scores import summarise
from monitoring.sensors import SENSOR_STATES
from service.calendar import date_of, moment_of
from service.engine.events import Kind
from service.files.writing import csv_bytes
from service.http.common import Done, Running, finite
from service.http.faults import fault_table
from service.http.listing import Listing, select_rows
from service.http.views import (
    Comparison,
    Decision,
    StepErrors,
    errors_by_step,
    errors_overall,
    served_mean,
    view_event,
)
from service.store.journal import read_events

router = APIRouter(tags=["fleet"])


class Status(BaseModel):
    segments: int
    timezone: str | None
    stream_time: datetime | None
    feed_silence_seconds: int
    live: bool = Field(description="Whether any count has arrived other than by import.")
    trained_through: date | None
    caught_up: bool = Field(
        description="Every settled interval is judged, every day trained, and its weights serving."
    )
    sensors: dict[str, int]
    on_fallback: int
    escalated: int
    retrains: dict[str, int]
    repairs: dict[str, int]
    good_geh_segments: float | None = Field(
        description="The share of scored segments whose mean GEH is under 5."
    )
    overall: Comparison
    steps: list[StepErrors]
    leader: bool
    store_up: bool
    broker_up: bool | None
    consumer_lag: int


class Decisions(BaseModel):
    events: list[Decision]


@router.get("/healthz")
async def alive() -> Done:
    return Done(status="alive")


@router.get("/readyz")
async def ready() -> Done:
    """The port opens only once the fleet is loaded, and forecasts need neither broker nor store."""
    return Done(status="ready")


@router.get("/metrics", response_class=Response)
def metrics(service: Running) -> Response:
    return Response(service.metrics.render(), media_type=service.metrics.content_type)


@router.get("/status")
def status(service: Running) -> Status:
    with service.follower.lock:
        now, fleet = service.status(), service.fleet
        progress, stream = fleet.progress, fleet.clock.time
        caught_up = fleet.is_tended and service.follower.hold is None
        caught_up = caught_up and not len(service.board.superseded)
    summary = summarise(now.scores, now.score_rows)
    geh = served_mean(now.scores, "geh")[now.score_rows]
    geh = geh[~np.isnan(geh)]
    sensors = np.bincount(now.sensor_states, minlength=len(SENSOR_STATES))
    return Status(
        segments=len(now.segment_ids),
        timezone=service.zone and service.zone.key,
        stream_time=moment_of(stream) if stream else None,
        feed_silence_seconds=int(now.feed_silence_seconds),
        live=bool(fleet.clock.state.heard_at),
        trained_through=date_of(progress.trained_through) if progress.trained_through else None,
        caught_up=caught_up,
        sensors=dict(zip(SENSOR_STATES, sensors.tolist(), strict=True)),
        on_fallback=int(now.on_fallback.sum()),
        escalated=int(now.escalated.sum()),
        retrains=dict(now.retrains),
        repairs=dict(now.repairs),
        good_geh_segments=finite((geh < GOOD_GEH).mean(), 5) if len(geh) else None,
        overall=errors_overall(summary.fleet),
        steps=errors_by_step(summary.fleet),
        leader=now.leader,
        store_up=now.store_up,
        broker_up=now.broker_up,
        consumer_lag=now.consumer_lag,
    )


@router.get("/faults.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def faults(service: Running) -> Response:
    """The faulty sensors, with where they are and since when, for those who will mend them."""
    rows = select_rows(service, Listing(state="faulty"))
    return Response(
        csv_bytes(fault_table(service, rows)),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="faults.csv"'},
    )


@router.get("/events")
def events(
    service: Running, kind: Kind | None = None, limit: Annotated[int, Query(ge=1, le=5000)] = 100
) -> Decisions:
    """Retrains, repairs and operators' actions, newest first."""
    with service.store.read() as connection:
        found = read_events(connection, limit, kind=kind)
    service.sync_if_behind()  # only now, so that every segment that they name is known
    return Decisions(events=[view_event(service, event) for event in found])
