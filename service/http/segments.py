"""Segments: their health, and registering, swapping, repairing and retiring them."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from monitoring.scores import summarise
from service import operations
from service.http.common import Actor, Body, Done, Running, SegmentId, Text, UpToDate, problems
from service.http.listing import Listing, select_rows
from service.http.views import (
    Comparison,
    Decision,
    SegmentView,
    StepErrors,
    errors_by_step,
    errors_overall,
    view_event,
    view_segments,
)
from service.operations import DETAILS, Registration, find_row
from service.store.journal import read_events

router = APIRouter(tags=["segments"])
InPath = Annotated[SegmentId, Path()]
InQuery = Annotated[SegmentId, Query()]


class SegmentList(BaseModel):
    total: int = Field(description="How many match, before `offset` and `limit`.")
    segments: list[SegmentView]


class SegmentDetail(SegmentView):
    neighbours: list[str]
    overall: Comparison
    steps: list[StepErrors]
    events: list[Decision] = Field(description="The last 100, newest first.")


class Description(Body):
    """A field that is left out keeps its value."""

    from_node: Text | int | None = None
    to_node: Text | int | None = None
    latitude: float | None = Field(None, ge=-90, le=90, allow_inf_nan=False)
    longitude: float | None = Field(None, ge=-180, le=180, allow_inf_nan=False)
    lanes: int | None = Field(None, ge=1, le=32)
    road_class: Text | None = None
    neighbours: list[SegmentId] | None = Field(None, max_length=1000)
    replaces: SegmentId | None = Field(
        None, description="The detector that this one takes over. Null forgets an earlier swap."
    )

    def registration(self, segment_id: str, revives: bool = False) -> Registration:
        details = self.model_dump(include=set(DETAILS), exclude_unset=True)
        for node in ("from_node", "to_node"):
            if details.get(node) is not None:
                details[node] = str(details[node])
        if "replaces" in self.model_fields_set and self.replaces is None:
            details["replaces"] = None
        return Registration(segment_id, details, self.neighbours, self.replaces, revives)


class NamedDescription(Description):
    segment_id: SegmentId


class Link(Body):
    from_segment_id: SegmentId
    to_segment_id: SegmentId


class Bulk(Body):
    segments: list[NamedDescription] = Field([])
    links: list[Link] = Field([], description="A segment named only here is registered too.")


@router.get("/segments")
def list_segments(service: Running, listing: Annotated[Listing, Query()]) -> SegmentList:
    rows = select_rows(service, listing)
    page = rows[listing.offset : listing.offset + listing.limit]
    return SegmentList(total=len(rows), segments=view_segments(service, page))


@router.put("/segments", responses=problems(404, 409))
def register_many(service: Running, bulk: Bulk, actor: Actor) -> Done:
    """Register or update many segments and links, all or nothing. Retired ones stay retired."""
    registrations = [entry.registration(entry.segment_id) for entry in bulk.segments]
    links = [(link.from_segment_id, link.to_segment_id) for link in bulk.links]
    operations.register(service, registrations, actor, links)
    return Done(status="registered")


@router.get("/segments/{segment_id:text}", responses=problems(404))
def show_segment(service: UpToDate, segment_id: InPath) -> SegmentDetail:
    """Health, errors by step beside the references, and each decision made about the segment."""
    rows = np.array([find_row(service, segment_id)])
    with service.store.read() as connection:
        events = read_events(connection, 100, int(rows[0]))
    with service.follower.lock:
        fleet = service.fleet
        neighbours = [fleet.segments.ids[row] for row in fleet.segments.neighbours(rows).indices]
        accuracy = summarise(fleet.scores.records, rows).fleet
    return SegmentDetail(
        **dict(view_segments(service, rows)[0]),
        neighbours=neighbours,
        overall=errors_overall(accuracy),
        steps=errors_by_step(accuracy),
        events=[view_event(service, event) for event in events],
    )


@router.put("/segments/{segment_id:text}", responses=problems(404, 409))
def register_one(
    service: Running, segment_id: InPath, actor: Actor, description: Description | None = None
) -> SegmentDetail:
    """Register a road before its first count, describe it, bring it back, or swap its detector."""
    registration = (description or Description()).registration(segment_id, revives=True)
    operations.register(service, [registration], actor)
    return show_segment(service, segment_id)


@router.delete("/segments/{segment_id:text}", responses=problems(404))
def retire(service: Running, segment_id: InPath, actor: Actor, erase: bool = False) -> Done:
    """Stop its forecasts and alerts, keeping its history. With `erase`, delete that too."""
    act = operations.erase if erase else operations.retire
    act(service, find_row(service, segment_id), actor)
    return Done(status="erased" if erase else "retired")


@router.post("/segments/{segment_id:text}/repair", status_code=202, responses=problems(404, 409))
def repair(service: Running, segment_id: InPath, actor: Actor) -> Done:
    """Race new models for this segment now. The outcome appears among its events."""
    operations.ask_trainer(service, actor, find_row(service, segment_id))
    return Done(status="queued")


@router.get("/segment", responses=problems(404))
def show_named(service: UpToDate, segment_id: InQuery) -> SegmentDetail:
    """As GET /segments/{id}, for ids that browsers and proxies would alter in a path, like `..`."""
    return show_segment(service, segment_id)


@router.post("/segment/repair", status_code=202, responses=problems(404, 409))
def repair_named(service: Running, segment_id: InQuery, actor: Actor) -> Done:
    """As POST /segments/{id}/repair."""
    return repair(service, segment_id, actor)


@router.post("/retrain", status_code=202, responses=problems(409), tags=["fleet"])
def retrain(service: Running, actor: Actor) -> Done:
    """Train on the last closed day again, as after correcting its counts."""
    operations.ask_trainer(service, actor)
    return Done(status="queued")
