"""Forecasts: the current ones, and past ones as they were issued."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from learners.timeline import SLOTS_PER_DAY, STEPS
from service.engine.tables import blocks_of
from service.http.common import (
    Body,
    From,
    Running,
    SegmentId,
    To,
    UpToDate,
    json_bytes,
    json_list,
    problems,
    span_of,
)
from service.operations import Unknown, find_row
from service.replies import Prediction, encode_predictions
from service.store.archive import read_forecasts

router = APIRouter(tags=["forecasts"])
Steps = Annotated[int, Field(ge=1, le=SLOTS_PER_DAY, description="Quarter-hours ahead.")]


class Wanted(Body):
    segment_ids: list[SegmentId] | None = Field(None, description="Leave out for every segment.")
    steps: Steps = STEPS


EVERY_SEGMENT = Wanted.model_validate({})


class Predictions(BaseModel):
    predictions: list[Prediction]
    unknown: list[str]


class PastForecasts(BaseModel):
    forecasts: list[Prediction]


@router.get("/predict", response_model=Prediction, responses=problems(404))
def predict_one(
    service: Running, segment_id: Annotated[SegmentId, Query()], steps: Steps = STEPS
) -> Response:
    """One segment's next counts, each with a 90% interval."""
    row = find_row(service, segment_id)
    if service.fleet.segments[row].retired:
        raise Unknown(f"segment_id {segment_id!r} is retired: PUT /segments/{{id}} brings it back")
    return json_bytes(service.board.replies(np.array([row]), steps)[0])


@router.post("/predict", response_model=Predictions)
def predict_many(service: Running, wanted: Wanted = EVERY_SEGMENT) -> Response:
    """Forecasts for the segments named, or for all. This changes nothing."""
    unknown: list[str] = []
    with service.follower.lock:
        segments = service.fleet.segments
        if wanted.segment_ids is None:
            rows = segments.active()
        else:
            found = {name: segments.active_row(name) for name in wanted.segment_ids}
            rows = np.array([row for row in found.values() if row is not None], np.int64)
            unknown = [name for name, row in found.items() if row is None]
    rest = b',"unknown":' + msgspec.json.encode(unknown)
    if wanted.steps == STEPS:
        return json_list("predictions", service.board.replies(rows), rest)

    def pieces() -> Iterator[bytes]:
        # A whole day for a large fleet is too much to hold, or to make ingest wait for.
        yield b'{"predictions":['
        for number, block in enumerate(blocks_of(rows)):
            yield b"," * (number > 0) + b",".join(service.board.replies(block, wanted.steps))
        yield b"]%b}" % rest

    return StreamingResponse(pieces(), media_type="application/json")


@router.get("/forecasts", response_model=PastForecasts, responses=problems(404))
def past_forecasts(
    service: UpToDate, segment_id: Annotated[SegmentId, Query()], start: From = None, to: To = None
) -> Response:
    """What was said at each origin in a period: by default the last day, and at most 31 days.

    An origin appears again if a late count, a correction or a retrain changed its forecast.
    """
    rows = np.array([find_row(service, segment_id)])
    stop = int(service.fleet.clock.origins(rows, service.clock())[0]) + 1
    span = span_of(service, start, to, range(stop - SLOTS_PER_DAY, stop), max_days=31)
    with service.store.read() as connection:
        found = read_forecasts(connection, span.start, span.stop, rows)
        replies = [encode_predictions([segment_id], issued)[0] for _, issued in found]
    return json_list("forecasts", replies)
