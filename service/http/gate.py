"""What every request passes through: who may do what, how large it may be, and how long it took."""

import asyncio
import json
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from hmac import compare_digest
from urllib.parse import unquote_plus, urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.runtime import Service
from service.settings import Settings, is_loopback
from service.store.database import STALL_SECONDS

WRITES_AT_ONCE = 8
"""Few enough that a slow store leaves most of the server's 40 threads to the readers."""
_PUBLIC = ("/", "/healthz", "/readyz", "/docs", "/redoc", "/openapi.json")
_PLAIN_QUERY = b"segment_id="


class Access:
    def __init__(self, settings: Settings) -> None:
        default = {"api_token": settings.api_token} if settings.api_token else {}
        self._writers, self._readers = (
            {name: token.get_secret_value().encode() for name, token in tokens.items()}
            for tokens in ({**default, **settings.write_tokens}, settings.read_tokens)
        )
        self._on_loopback = is_loopback(settings.host)

    def actor(self, scope: Scope) -> str:
        """Who is asking. Raises if they may not."""
        path, writes = scope["path"], _writes(scope)
        if not writes and (not self._readers or path in _PUBLIC or path.startswith("/console/")):
            return "anyone"
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if name := _name_of(offered, self._writers):
            return name
        if name := _name_of(offered, self._readers):
            if writes:
                raise HTTPException(403, f"the token {name!r} may only read")
            return name
        if self._writers or not writes:
            detail = "send a valid token in the header `Authorization: Bearer TOKEN`"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if self._readers or not self._on_loopback:
            raise HTTPException(403, "changes are refused until ROADCAST_API_TOKEN is set")
        if _from_elsewhere(headers):
            raise HTTPException(403, "changes from another site or through a proxy need a token")
        return "local"


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._access = Access(service.settings)
        self._writing = asyncio.Semaphore(WRITES_AT_ONCE)
        self._latency = service.metrics.request_seconds
        self._shortcut_latency = self._latency.labels("/predict", "200")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            scope["actor"] = self._access.actor(scope)
            if reply := self._ready_forecast(scope):
                await _respond(send, 200, reply)
                return self._shortcut_latency.observe(time.perf_counter() - started)
            async with AsyncExitStack() as held:
                await self._app(scope, self._limited(scope, receive, held), send_noting_status)
        except HTTPException as refusal:
            body = json.dumps({"detail": refusal.detail}).encode()
            await _respond(send_noting_status, refusal.status_code, body, refusal.headers)
        route = getattr(scope.get("route"), "path_format", "other")
        return self._latency.labels(route, str(status)).observe(time.perf_counter() - started)

    def _ready_forecast(self, scope: Scope) -> bytes | None:
        """The commonest request skips routing and validation, which cost more than its answer."""
        query: bytes = scope["query_string"]
        if scope["path"] != "/predict" or scope["method"] != "GET":
            return None
        if not query.startswith(_PLAIN_QUERY) or b"&" in query:
            return None
        return self._service.board.ready(unquote_plus(query[len(_PLAIN_QUERY) :].decode("latin-1")))

    def _limited(self, scope: Scope, receive: Receive, held: AsyncExitStack) -> Receive:
        limit, received = self._service.settings.max_request_bytes, 0
        too_large = HTTPException(413, f"the request is over {limit:,} bytes: send it in parts")
        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            raise too_large

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            # Only once the body is whole, so that a slow sender keeps nobody waiting.
            is_whole = message["type"] == "http.request" and not message.get("more_body")
            if is_whole and _writes(scope):
                await self._wait_for_turn()
                held.callback(self._writing.release)
            return message

        return receive_within_limit

    async def _wait_for_turn(self) -> None:
        try:
            await asyncio.wait_for(self._writing.acquire(), STALL_SECONDS)
        except TimeoutError:
            detail = "too many writes are waiting for the store: send this again"
            raise HTTPException(503, detail, {"Retry-After": "5"}) from None


def _writes(scope: Scope) -> bool:
    return scope["method"] not in ("GET", "HEAD") and not scope["path"].startswith("/predict")


def _name_of(offered: bytes, tokens: Mapping[str, bytes]) -> str | None:
    matching = (name for name, token in tokens.items() if compare_digest(offered, token))
    return next(matching, None) if offered else None


def _from_elsewhere(headers: Headers) -> bool:
    """A browser names the page in Origin; a page that has rebound its own name shows it in Host."""
    host = headers.get("host", "localhost")
    try:
        origin = urlsplit(headers.get("origin", f"//{host}")).netloc
        named_loopback = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return True
    proxied = "forwarded" in headers or "x-forwarded-for" in headers
    return origin != host or proxied or not named_loopback


async def _respond(
    send: Send, status: int, body: bytes, extra: Mapping[str, str] | None = None
) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if extra:
        headers += [(name.lower().encode(), value.encode()) for name, value in extra.items()]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
