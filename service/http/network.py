"""Flows on the road network after closures and new links."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from service.calendar import interval_at, moment_of
from service.engine.network import network_ids
from service.engine.window import checked_counts
from service.http.common import (
    BadRequest,
    Body,
    Moment,
    Running,
    SegmentId,
    json_bytes,
    problems,
    seconds_of,
)
from service.operations import Conflict, Unknown
from service.runtime import Service
from service.whatif import questions
from service.whatif.answers import Calibration
from service.whatif.model import NetworkModel
from sim.network.roads import Link, UnknownElementError
from sim.vehicles.demand import Conditions

router = APIRouter(tags=["network"])

CALIBRATION_DAYS = 7

NodeId = Annotated[SegmentId, Field(examples=["x4y6"])]


class NewLink(Body):
    from_node: NodeId
    to_node: NodeId
    segment_id: SegmentId | None = None
    length_m: float | None = Field(None, gt=0, le=1e6, description="By default, from coordinates.")
    speed_kph: float | None = Field(None, ge=1, le=300)
    lanes: int = Field(1, ge=1, le=20)
    two_way: bool = Field(True, description="Also build `{segment_id}:reverse`.")

    def links(self) -> list[Link]:
        ends = self.from_node, self.to_node
        link = Link(self.segment_id or "", *ends, self.length_m, self.speed_kph, self.lanes)
        return questions.new_road(link, self.two_way)


class Question(Body):
    close: list[SegmentId] = Field([], max_length=10_000, description="Segments or detectors.")
    both_ways: bool = Field(False, description="Also close the opposite direction of each.")
    add: list[NewLink] = Field([], max_length=100)
    time: Moment | None = Field(None, description="By default, that of the newest counts.")
    weather: Literal["clear", "rain", "snow", "storm"] = "clear"
    temperature: float = Field(15, ge=-90, le=60, description="In °C.")


class Flow(BaseModel):
    segment_id: str
    from_node: str
    to_node: str
    flow: float
    change: float = Field(description="Against the network as it is, in the same conditions.")


class Flows(BaseModel):
    unit: Literal["vehicles per hour", "simulated vehicles per hour"]
    model: Literal["trained", "assignment"]
    calibrated_on: int = Field(description="How many detectors' counts set the scale.")
    conditions: dict[str, int | str] = Field(description="As the model understood them.")
    warnings: list[str]
    cut_off_nodes: list[str]
    flows: list[Flow]
    net_departures: dict[str, float] = Field(description="Flow out less flow in, at each node.")


@router.post("/predict/network", response_model=Flows, responses=problems(404, 409))
def predict_network(service: Running, question: Question) -> Response:
    """Every segment's flow with some closed or others added, scaled to the live counts."""
    if (model := service.network) is None:
        raise Conflict("no road network is loaded: set ROADCAST_NETWORK")
    interval = service.fleet.clock.time
    if question.time is not None:
        interval = interval_at(seconds_of(service, question.time, "time"))
    try:
        time = moment_of(interval) if interval else None
        calendar = service.fleet.calendar
        conditions = questions.conditions_at(time, calendar, question.weather, question.temperature)
        answer = model.predict(
            question.close,
            [link for new in question.add for link in new.links()],
            conditions,
            _calibration(service, model, conditions),
            question.both_ways,
        )
    except UnknownElementError as error:
        raise Unknown(str(error)) from error
    except ValueError as error:
        raise BadRequest(str(error)) from error
    return json_bytes(msgspec.json.encode(answer.as_json()))


def _calibration(service: Service, model: NetworkModel, conditions: Conditions) -> Calibration:
    """From the last week's sound counts."""
    with service.follower.lock:
        fleet, rows = service.fleet, service.fleet.segments.active()
        every = network_ids(fleet, model)
        ids = [every[row] for row in rows]
        placed, counts = model.locate(ids) >= 0, np.full(len(rows), np.nan)
        if placed.any() and (now := fleet.clock.time):
            today = fleet.calendar.day_of(now)
            timeline = fleet.calendar.timeline(today - CALIBRATION_DAYS, today)
            first = fleet.calendar.start_of(today - CALIBRATION_DAYS)
            *_, sound = checked_counts(fleet, rows[placed], first, first + len(timeline), timeline)
            counts[placed] = questions.usual_counts(sound, timeline, conditions)
    return model.calibrate(ids, counts)
