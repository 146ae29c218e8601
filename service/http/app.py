"""The application: its routes, and the status that each kind of error gets."""

import json
import logging
from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp

from service.http import (
    console,
    counts,
    fleet,
    incidents,
    maps,
    network,
    periods,
    predict,
    segments,
)
from service.http.common import BadRequest, problems
from service.http.gate import Gate
from service.messages import BadMessage
from service.operations import Conflict, Unknown
from service.runtime import Service
from service.store.database import STORE_ERRORS, cause_of

ROUTERS = (
    predict.router,
    counts.router,
    segments.router,
    periods.exclusions,
    periods.closures,
    incidents.router,
    network.router,
    fleet.router,
    maps.router,
    console.router,
)
log = logging.getLogger(__name__)


def create_app(service: Service) -> ASGIApp:
    app = FastAPI(
        title="Roadcast",
        version=version("roadcast"),
        summary="Streaming traffic forecasts for every road segment.",
        responses=problems(400, 401, 403, 503),
    )
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    for error, status in ((BadRequest, 400), (BadMessage, 400), (Unknown, 404), (Conflict, 409)):
        app.add_exception_handler(error, _explained(status))
    for store_error in STORE_ERRORS:
        app.add_exception_handler(store_error, _store_unavailable)
    app.add_exception_handler(RequestValidationError, _invalid)
    return Gate(app, service)


def _problem(status: int, detail: object, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


def _explained(status: int) -> Callable[[Request, Exception], Response]:
    return lambda request, error: _problem(status, str(error))


def _store_unavailable(request: Request, error: Exception) -> Response:
    log.warning("a request was refused for want of the store: %s", cause_of(error))
    return _problem(503, "the store is down, slow or full: send this again", {"Retry-After": "5"})


def _invalid(request: Request, error: Exception) -> Response:
    """As FastAPI's own, less the offending input, which may be huge or not even JSON."""
    faults = error.errors()[:20] if isinstance(error, RequestValidationError) else []
    for fault in faults:
        if isinstance(fault["input"], bytes):  # FastAPI leaves a body of another type unparsed
            fault["msg"] = "send JSON, with the header `Content-Type: application/json`"
    return _problem(422, [{key: fault[key] for key in ("loc", "msg", "type")} for fault in faults])
