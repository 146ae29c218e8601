"""Compression for the few routes whose replies are large and go to browsers."""

from fastapi.routing import APIRoute
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import Receive, Scope, Send


class Compressed(APIRoute):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await GZipMiddleware(super().handle, compresslevel=1)(scope, receive, send)
