"""What drawings need: the whole fleet in columns, the roads, and what is usual."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from learners.arrays import Floats
from learners.timeline import SLOTS_PER_DAY
from monitoring.scores import summarise
from monitoring.sensors import SENSOR_STATES
from service.calendar import moment_of
from service.engine.network import network_ids
from service.http.common import From, Running, SegmentId, To, json_bytes, problems, span_of
from service.http.compression import Compressed
from service.http.views import is_faulty, under_repair
from service.operations import find_row
from service.usual import usual_on

router = APIRouter(tags=["map"], route_class=Compressed)
MOST_LINKS = 10_000
"""More than this would only fill the map with grey."""


class FleetColumns(BaseModel):
    """Each list has one entry for each active segment that has coordinates or is on a road."""

    segment_id: list[str]
    longitude: list[float | None]
    latitude: list[float | None]
    road: list[int | None] = Field(description="An index into the lists of /map/roads.")
    forecast: list[float] = Field(description="The count in the next 15 minutes.")
    usual: list[float | None] = Field(description="The same by its profile, once it has one.")
    fault: list[str | None] = Field(description="The state of its sensor, if that is faulty.")
    under_repair: list[bool]
    error_ratio: list[float]
    links: list[list[int]] = Field(
        description=f"Linked pairs, as indexes into the other lists. Empty past {MOST_LINKS:,}."
    )


class Roads(BaseModel):
    """Each list has one entry for each direction of each road. With no network they are empty."""

    geographic: bool = Field(True, description="Whether x and y are longitude and latitude.")
    segment_id: list[str] = []
    ends: list[list[float | None]] = Field([], description="From x and y, then to x and y.")


class UsualCount(BaseModel):
    timestamp: datetime
    count: float


class Profile(BaseModel):
    usual: list[UsualCount]


@router.get("/map", response_model=FleetColumns)
def fleet_columns(service: Running) -> Response:
    """Where each segment is and how it stands, in a form that suits a large fleet."""
    with service.follower.lock:
        fleet, model = service.fleet, service.network
        segments = [fleet.segments[row] for row in range(len(fleet.segments))]
        roads = model.locate(network_ids(fleet, model)) if model else np.full(len(segments), -1)
        rows, repairing = fleet.segments.active(), under_repair(fleet)
    places = np.array([(each.longitude, each.latitude) for each in segments], float).reshape(-1, 2)
    rows = rows[np.isfinite(places[rows]).all(1) | (roads[rows] >= 0)]
    issued, _ = service.board.renew(rows)
    faults = np.array(SENSOR_STATES, object)[issued["sensor"]]
    faults[~is_faulty(fleet, rows, issued["sensor"])] = None
    links = fleet.segments.links
    links = links[np.isin(links, rows).all(1)] if len(links) <= MOST_LINKS else links[:0]
    columns = {
        "segment_id": [segments[row].segment_id for row in rows.tolist()],
        "longitude": _rounded(places[rows, 0], 6),
        "latitude": _rounded(places[rows, 1], 6),
        "road": [None if road < 0 else road for road in roads[rows].tolist()],
        "forecast": _rounded(issued["tenths"][:, 0, 0] / 10, 1),
        "usual": _rounded(service.usual.at(rows, issued["origin"] + 1), 1),
        "fault": faults.tolist(),
        "under_repair": repairing[rows].tolist(),
        "error_ratio": _rounded(summarise(fleet.scores.records, rows).badness, 2),
        "links": np.searchsorted(rows, links).tolist(),
    }
    return json_bytes(msgspec.json.encode(columns))


@router.get("/map/roads", response_model=Roads)
def roads(service: Running) -> Response | Roads:
    """The road network as straight lines, in the order of the flows of /predict/network."""
    if service.network is None:
        return Roads()
    network = service.network.network
    ends = np.hstack([network.position[network.tail], network.position[network.head]])
    columns = {"segment_id": network.segment_ids, "ends": _rounded(ends, 6)}
    return json_bytes(msgspec.json.encode({"geographic": bool(network.geographic), **columns}))


@router.get("/usual", responses=problems(404), tags=["forecasts"])
def usual_counts(
    service: Running, segment_id: Annotated[SegmentId, Query()], start: From = None, to: To = None
) -> Profile:
    """What a segment usually counts, going by the days before each one.

    By default the last day, and at most 8. It reaches from a week ago to tomorrow.
    """
    rows = np.array([find_row(service, segment_id)])
    calendar = service.fleet.calendar
    origin = int(service.fleet.clock.origins(rows, service.clock())[0])
    span = span_of(service, start, to, range(origin + 1 - SLOTS_PER_DAY, origin + 1), max_days=8)
    today, usual = calendar.day_of(origin), []
    for day in range(today - 8, today + 2):
        first = calendar.start_of(day)
        if first < span.stop and span.start < calendar.start_of(day + 1):
            with service.follower.lock:
                (counts,) = usual_on(service.fleet, rows, day)
            usual += [
                UsualCount(timestamp=moment_of(interval), count=round(count, 1))
                for interval, count in enumerate(counts.tolist(), first)
                if interval in span and np.isfinite(count)
            ]
    return Profile(usual=usual)


def _rounded(values: Floats, digits: int) -> Any:
    """As lists. NaN will be written as null."""
    return values.astype(float).round(digits).tolist()
