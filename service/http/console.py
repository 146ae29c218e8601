"""The console's files. The page learns all that it shows from the public routes."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from service.http.compression import Compressed

HEADERS = {
    # Plotly writes a style sheet into the page. Nothing may run but the files served here.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # kept, but checked each time, so that an upgrade shows at once
}

router = APIRouter(include_in_schema=False, route_class=Compressed)
_own = StaticFiles(packages=[("service", "console")])
_plotly = StaticFiles(packages=[("plotly", "package_data")])


@router.get("/")
async def page(request: Request) -> Response:
    return await asset(request, "index.html")


@router.get("/console/{path:path}")
async def asset(request: Request, path: str) -> Response:
    files = _plotly if path == "plotly.min.js" else _own
    response = await files.get_response(path, request.scope)
    response.headers.update(HEADERS)
    return response
