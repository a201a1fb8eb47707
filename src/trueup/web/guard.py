"""Checks each request's limits, origin and token, sets its headers, and logs it."""

import gzip
import secrets
import time
import zlib
from collections import OrderedDict
from io import BytesIO
from urllib.parse import urlsplit

from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trueup.connectors import openlineage
from trueup.core.errors import TrueupError
from trueup.web import telemetry
from trueup.web.errors import describe
from trueup.web.site import Site, bearer

MAX_BODY = 2_000_000  # bytes, as sent and unpacked
LARGER_BODIES = {"/api/v1/lineage": openlineage.MAX_BYTES}
MAX_QUERY = 4_000
RATE, BURST = 500.0, 1_000.0  # requests a second from one token or address
SIGN_IN_COST = 50  # each can write to the store or call the identity provider
NEEDS_TOKEN = ("/api/", "/mcp", "/metrics")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Buckets:
    """Token buckets. Only the event loop's thread touches them."""

    def __init__(self) -> None:
        self._levels: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, key: str, cost: float = 1) -> bool:
        now = time.monotonic()
        level, then = self._levels.pop(key, (BURST, now))
        level = min(BURST, level + (now - then) * RATE)
        self._levels[key] = (level - cost if level >= cost else level), now
        if len(self._levels) > 10_000:
            self._levels.popitem(last=False)
        return level >= cost


class Guard:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site, self._buckets = app, site, Buckets()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, id, began, status = (
            Request(scope, receive),
            secrets.token_hex(8),
            time.monotonic(),
            0,
        )

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                if status == 200 and request.url.path.startswith("/static/"):
                    headers["Cache-Control"] = "max-age=86400"  # their links name their contents
                for name, value in (_HEADERS | {"X-Request-Id": id}).items():
                    headers.setdefault(name, value)
                if (self._site.url or "").startswith("https:"):
                    headers["Strict-Transport-Security"] = "max-age=31536000"
                telemetry.request(request, id, status, time.monotonic() - began)
            await send(message)

        try:
            body = await self._refusal(request) or await _body(request)
            if isinstance(body, bytes):
                await self._app(scope, _replaying(body, receive), stamped)
            else:
                await body(scope, receive, stamped)
        except Exception as error:
            if not isinstance(error, TrueupError):
                telemetry.fault(id, error)
            if not status:
                await _error(*describe(error))(scope, receive, stamped)

    async def _refusal(self, request: Request) -> Response | None:
        path, key = request.url.path, f"from {request.client.host if request.client else ''}"
        if len(request.scope["query_string"]) > MAX_QUERY:
            return _error(414, f"A query string may hold {MAX_QUERY:,} characters.")
        # Only a caller with a token may have the server unpack anything.
        if _encoding(request) not in ("identity", *["gzip"] * path.startswith("/api/")):
            return _error(400, "Only gzip is unpacked, and only by the API. Turn compression off.")
        if (request.method not in ("GET", "HEAD") or path == "/mcp") and self._is_foreign(request):
            return _error(403, "This request came from another site's page, and was not taken.")
        cost = SIGN_IN_COST if path.startswith("/login") else 1
        if path.startswith(NEEDS_TOKEN):
            secret = bearer(request)
            caller = await to_thread.run_sync(self._site.by_token, secret) if secret else None
            if caller is None and self._buckets.take(key):
                advice = "Send Authorization: Bearer TOKEN. `trueup token create` makes one."
                problem = "That token is mistyped, expired or revoked. " if secret else ""
                return _error(401, problem + advice, {"WWW-Authenticate": "Bearer"})
            if caller is None:
                return _too_many()
            request.state.caller = caller
            key = f"{caller.home.store.project} {caller.who.token}"
        return None if path == "/healthz" or self._buckets.take(key, cost) else _too_many()

    def _is_foreign(self, request: Request) -> bool:
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return True
        origin = request.headers.get("origin")
        own = {request.headers.get("host"), urlsplit(self._site.url or "//-").netloc}
        return origin is not None and origin.partition("://")[2] not in own


def _encoding(request: Request) -> str:
    return request.headers.get("content-encoding", "identity").lower()


async def _body(request: Request) -> bytes | Response:
    """Unpacked, or else the refusal."""
    limit = LARGER_BODIES.get(request.url.path, MAX_BODY)
    body = await _sent(request, limit)
    if body and _encoding(request) == "gzip":
        try:
            body = await to_thread.run_sync(gzip.GzipFile(fileobj=BytesIO(body)).read, limit + 1)
        except (OSError, EOFError, zlib.error):
            return _error(400, "The body is not the gzip that it is said to be. Send it again.")
    if body is None or len(body) > limit:
        return _error(413, f"A request may hold {limit:,} bytes. Send it in parts.")
    return body


async def _sent(request: Request, limit: int) -> bytes | None:
    declared = request.headers.get("content-length", "0")
    if not declared.isdecimal() or len(declared) > 12 or int(declared) > limit:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again


def _too_many() -> Response:
    return _error(429, "Too many requests. Wait a second and try again.", {"Retry-After": "1"})


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
