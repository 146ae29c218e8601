"""Incidents in, and the risk of the next one out."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from service.http.common import RawBody, Running, SegmentId, UpToDate, problems
from service.http.counts import Receipt, array_body
from service.incidents.batch import moment_at
from service.incidents.desk import Risk
from service.operations import Unknown, find_row
from service.store.incidents import incident_times

router = APIRouter(tags=["incidents"])


class Incident(BaseModel):
    segment_id: SegmentId
    timestamp: str = Field(examples=["2027-01-04T08:17:42+01:00"])


class StoredIncident(BaseModel):
    timestamp: datetime


class StoredIncidents(BaseModel):
    incidents: list[StoredIncident]


class Horizon(BaseModel):
    origin: datetime = Field(description="The hours run from here.")
    hours: float
    trained_through: datetime | None = Field(description="Null before the first fit.")


class OneRisk(Horizon, Risk):
    pass


class Ranking(Horizon):
    segments: list[Risk] = Field(description="The riskiest first.")


@router.post("/incidents", openapi_extra=array_body(Incident), responses=problems(400, 413))
def add_incidents(service: Running, body: RawBody) -> Receipt:
    """Answers once the incidents are durable. Sending one again changes nothing."""
    delivery = service.incident_intake.admit_request(body)
    service.accept(delivery)
    return Receipt.of(delivery)


@router.get("/incidents", responses=problems(404))
def stored_incidents(
    service: UpToDate, segment_id: Annotated[SegmentId, Query()]
) -> StoredIncidents:
    """A segment's incidents, oldest first."""
    row = find_row(service, segment_id)
    with service.store.read() as connection:
        times = incident_times(connection, row)
    return StoredIncidents(incidents=[StoredIncident(timestamp=moment_at(at)) for at in times])


@router.get("/predict/incidents", responses=problems(404))
def predict_incidents(
    service: Running,
    segment_id: Annotated[SegmentId | None, Query(description="Leave out to rank.")] = None,
    hours: Annotated[float, Query(gt=0, le=366 * 24)] = 24,
    limit: Annotated[int, Query(ge=1, description="How many segments to rank.")] = 100,
) -> OneRisk | Ranking:
    """One segment's risk of incidents in the next hours, or the riskiest segments."""
    row = None if segment_id is None else find_row(service, segment_id)
    situation = service.risk_desk.situation(service.fleet.clock, service.clock())
    horizon = {
        "origin": moment_at(situation.microsecond),
        "hours": hours,
        "trained_through": situation.fitted and moment_at(situation.fitted.basis.microsecond),
    }
    if row is None:
        riskiest = situation.riskiest(hours / 24, limit)
        return Ranking.model_validate({**horizon, "segments": riskiest})
    if (risk := situation.of_segment(row, hours / 24)) is None:
        raise Unknown(f"segment_id {segment_id!r} is retired: PUT /segments/{{id}} brings it back")
    return OneRisk.model_validate({**horizon, **risk.model_dump()})
