"""Counts in, and counts back out."""

from datetime import datetime
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from service.calendar import moment_of
from service.http.common import From, RawBody, Running, SegmentId, To, UpToDate, problems, span_of
from service.intake import Delivery
from service.operations import find_row
from service.recall import FLAG_NAMES, recall_counts

router = APIRouter(tags=["counts"])


class Count(BaseModel):
    segment_id: SegmentId
    timestamp: str = Field(examples=["2027-01-04T08:15:00+01:00"], description="Interval start.")
    count: float | None = Field(examples=[212], description="Null or negative means missing.")


class Refusal(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    accepted: int
    rejected: list[Refusal]

    @classmethod
    def of(cls, delivery: Delivery) -> "Receipt":
        refused = [Refusal(index=each.index, reason=each.reason) for each in delivery.rejects]
        return cls(accepted=len(delivery.sources), rejected=refused)


class StoredCount(BaseModel):
    timestamp: datetime
    count: int | float
    flag: str = Field(
        description=f"One of {', '.join(FLAG_NAMES)}. Only ok counts are learned from."
    )


class StoredCounts(BaseModel):
    counts: list[StoredCount]


def array_body(item: type[BaseModel]) -> dict[str, object]:
    """The OpenAPI entry of a body that is parsed by hand, so that a bad item spoils only itself."""
    schema = {"type": "array", "items": item.model_json_schema()}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


@router.post("/counts", openapi_extra=array_body(Count), responses=problems(400, 413))
def add_counts(service: Running, body: RawBody) -> Receipt:
    """Answers once the counts are durable. Sending one again is harmless: the last wins."""
    delivery = service.intake.admit(service.decoder.decode_request(body))
    service.accept(delivery)
    return Receipt.of(delivery)


@router.get("/counts", responses=problems(404))
def stored_counts(
    service: UpToDate, segment_id: Annotated[SegmentId, Query()], start: From = None, to: To = None
) -> StoredCounts:
    """A segment's counts as stored: by default its training window, and at most 400 days."""
    fleet, rows = service.fleet, np.array([find_row(service, segment_id)])
    newest = int(fleet.clock.newest(rows)[0])
    first = fleet.calendar.start_of(fleet.calendar.day_of(newest) - service.settings.window_days)
    span = span_of(service, start, to, range(first, newest + 1), max_days=400)
    with service.store.read() as connection:
        (counts,), (flags,) = recall_counts(connection, fleet, rows, span.start, span.stop)
    return StoredCounts(
        counts=[
            StoredCount(
                timestamp=moment_of(span[at]),
                count=int(counts[at]) if counts[at].is_integer() else float(str(counts[at])),
                flag=FLAG_NAMES[flags[at]],
            )
            for at in np.flatnonzero(~np.isnan(counts))
        ]
    )
