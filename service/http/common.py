"""What the routes share: their dependencies, and the types of their input."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette.convertors import PathConvertor, register_url_convertor

from learners.timeline import SLOTS_PER_DAY
from service.calendar import interval_from
from service.counts import MAX_ID_LENGTH
from service.engine.events import figure
from service.messages import parse_segment_id, parse_timestamp
from service.runtime import Service


class _AnyText(PathConvertor):
    regex = "(?s:.+)"


register_url_convertor("text", _AnyText())


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _actor(request: Request) -> str:
    return str(request.scope["actor"])


async def _body(request: Request) -> bytes:
    return await request.body()


Running = Annotated[Service, Depends(_service)]


def _up_to_date(service: Running) -> Service:
    service.sync_if_behind()
    return service


UpToDate = Annotated[Service, Depends(_up_to_date)]
"""For routes that read the store by what the fleet says, which may trail another replica."""
Actor = Annotated[str, Depends(_actor)]
"""The name of the token that the request came with."""
RawBody = Annotated[bytes, Depends(_body)]

SegmentId = Annotated[
    str,
    Field(min_length=1, max_length=MAX_ID_LENGTH, examples=["A12-N"]),
    BeforeValidator(parse_segment_id),
]
Text = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
Moment = Annotated[str, Field(max_length=64, examples=["2027-01-04T08:15:00+01:00"])]
From = Annotated[Moment | None, Query(alias="from", description="The first moment wanted.")]
To = Annotated[Moment | None, Query(description="The moment to stop before.")]


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Done(BaseModel):
    status: str


class Problem(BaseModel):
    detail: str


class BadRequest(ValueError):
    pass


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem} for status in statuses}


def json_bytes(body: bytes) -> Response:
    return Response(body, media_type="application/json")


def json_list(name: str, items: Iterable[bytes], rest: bytes = b"") -> Response:
    """An object whose first field is a list of items that are already encoded."""
    return json_bytes(b'{"%b":[%b]%b}' % (name.encode(), b",".join(items), rest))


def seconds_of(service: Service, moment: str, field: str) -> float:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", moment):
        moment += "T00:00"
    # An offset's plus sign arrives as a space unless the client escaped it.
    moment = re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", moment)
    return parse_timestamp(moment, service.zone, field)


def span_of(
    service: Service, start: str | None, end: str | None, default: range, max_days: int
) -> range:
    """The intervals that begin between two moments. An end left out is taken from `default`."""
    first, stop = (
        None if moment is None else interval_from(seconds_of(service, moment, field))
        for moment, field in ((start, "from"), (end, "to"))
    )
    longest = max_days * SLOTS_PER_DAY
    if stop is None:
        stop = default.stop if first is None else min(max(default.stop, first), first + longest)
    if first is None:
        first = stop - len(default)
    if stop < first:
        raise BadRequest("to is before from")
    if stop - first > longest:
        raise BadRequest(f"from and to are over {max_days} days apart: use `roadcast export`")
    return range(first, stop)


def finite(value: float, digits: int = 3) -> float | None:
    return figure(value, digits)
