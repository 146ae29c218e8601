"""Exclusions and planned closures. They differ only in what /predict says meanwhile."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AliasChoices, BaseModel, Field

from service import operations
from service.calendar import interval_at, interval_from, moment_of
from service.engine.periods import Period
from service.http.common import (
    Actor,
    BadRequest,
    Body,
    Done,
    Moment,
    Running,
    SegmentId,
    Text,
    problems,
    seconds_of,
)
from service.runtime import Service


class NewPeriod(Body):
    """It takes in every interval that it touches."""

    segment_id: SegmentId | None = Field(None, description="Leave out to exclude the whole fleet.")
    start: Moment = Field(validation_alias=AliasChoices("start", "from"))
    end: Moment = Field(validation_alias=AliasChoices("end", "to"))
    reason: Text = Field(examples=["Resurfacing"])


class NewEnd(Body):
    end: Moment = Field(validation_alias=AliasChoices("end", "to"))


class PeriodView(BaseModel):
    id: int
    segment_id: str | None
    start: datetime
    end: datetime
    reason: str
    actor: str


def _routes(path: str, closed: bool, purpose: str) -> APIRouter:
    routes = APIRouter(prefix=path, tags=["periods"])

    @routes.post("", status_code=201, description=purpose, responses=problems(404, 409))
    def add(service: Running, new: NewPeriod, actor: Actor) -> PeriodView:
        start, end = seconds_of(service, new.start, "start"), seconds_of(service, new.end, "end")
        if end <= start:
            raise BadRequest("end must be after start")
        if closed and new.segment_id is None:
            raise BadRequest("segment_id: a closure must name its segment")
        period = operations.add_period(
            service,
            row=None if new.segment_id is None else operations.find_row(service, new.segment_id),
            first=interval_at(start),
            stop=interval_from(end),
            closed=closed,
            reason=new.reason,
            actor=actor,
        )
        return _view(service, period)

    @routes.get("", responses=problems(404))
    def show(
        service: Running, segment_id: Annotated[SegmentId | None, Query()] = None
    ) -> dict[str, list[PeriodView]]:
        """All of them, or those that bear on one segment, in order of start."""
        periods = [period for period in service.fleet.periods.values() if period.closed == closed]
        if segment_id is not None:
            row = operations.find_row(service, segment_id)
            periods = [period for period in periods if period.row in (row, None)]
        periods.sort(key=lambda period: (period.first, period.id))
        return {path.lstrip("/"): [_view(service, period) for period in periods]}

    @routes.patch("/{period_id}", responses=problems(404))
    def move_end(service: Running, period_id: int, new: NewEnd, actor: Actor) -> PeriodView:
        """For works that finish early or run over."""
        period = operations.find_period(service, period_id, closed)
        stop = interval_from(seconds_of(service, new.end, "end"))
        if stop <= period.first:
            raise BadRequest("end must be after start")
        return _view(service, operations.end_period(service, period, stop, actor))

    @routes.delete("/{period_id}", responses=problems(404))
    def cancel(service: Running, period_id: int, actor: Actor) -> Done:
        """As if it had never been: its counts are learned from again."""
        operations.cancel_period(service, operations.find_period(service, period_id, closed), actor)
        return Done(status="cancelled")

    return routes


def _view(service: Service, period: Period) -> PeriodView:
    return PeriodView(
        id=period.id,
        segment_id=None if period.row is None else service.fleet.segments.ids[period.row],
        start=moment_of(period.first),
        end=moment_of(period.stop),
        reason=period.reason,
        actor=period.actor,
    )


exclusions = _routes("/exclusions", False, "Keep a period out of training, profiles and scoring.")
closures = _routes("/closures", True, "As an exclusion, and /predict gives zero for the period.")
