"""What every request passes: who may ask, how much, and what happens when they hang up."""

import asyncio
import ipaddress
import os
import secrets
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inside_ray.config.schema import Serve
from inside_ray.errors import InsideRayError
from inside_ray.serving.gate import Metrics
from inside_ray.serving.messages import FAILURE_HEADERS, ChatError, Failure

_PUBLIC = ("/", "/health", "/openapi.json")  # they hold nothing of the user's
CHAT_PATH = "/v1/chat/completions"
_ROUTES = {"/v1/tag": "tag", "/v1/check": "check", CHAT_PATH: "chat"}


class Entrance:
    def __init__(self, app: ASGIApp, token: str | None, most_bytes: int, metrics: Metrics) -> None:
        self._app = app
        self._token = token
        self._most_bytes = most_bytes
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        send = self._counting(send, _ROUTES.get(scope["path"]))
        try:
            body = refusal(self._token, scope["path"], request.headers) or await self._body(request)
        except ClientDisconnect:
            return
        if isinstance(body, Failure):
            await refused(body, scope["path"])(scope, receive, send)
            return
        again: asyncio.Queue[Message] = asyncio.Queue()
        again.put_nowait({"type": "http.request", "body": body})
        work = asyncio.ensure_future(self._app(scope, again.get, send))
        hang_up = asyncio.ensure_future(receive())  # after the body, nothing else can come
        try:
            await asyncio.wait((work, hang_up), return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                work.result()
        finally:
            work.cancel()
            hang_up.cancel()

    async def _body(self, request: Request) -> bytes | Failure:
        body = bytearray()
        async for part in request.stream():
            body += part
            if len(body) > self._most_bytes:
                return Failure(413, f"a body may have {self._most_bytes:,} bytes (serve.max_bytes)")
        return bytes(body)

    def _counting(self, send: Send, route: str | None) -> Send:
        started = time.perf_counter()

        async def counted(message: Message) -> None:
            if route and message["type"] == "http.response.start":
                self._metrics.requests.labels(route, message["status"]).inc()
                if message["status"] == 200:
                    self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        return counted


def refused(failure: Failure, path: str) -> Response:
    if path == CHAT_PATH:
        return ChatError.saying(failure.status, failure.message).response()
    return JSONResponse({"detail": failure.message}, failure.status, FAILURE_HEADERS.get(failure.status))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_token(settings: Serve) -> str | None:
    token = os.environ.get(settings.token_variable, "").strip()
    if not token and not is_loopback(settings.host):
        raise InsideRayError(
            f"--host {settings.host} is open to other machines, so it needs a bearer token. "
            f"Put a long random one in the environment variable {settings.token_variable}"
        )
    return token or None


def refusal(token: str | None, path: str, headers: Mapping[str, str]) -> Failure | None:
    """With no token, a web page elsewhere could reach us by pointing its own name at loopback. `Host` shows that."""
    if path in _PUBLIC:
        return None
    if token is None:
        if is_loopback(_host_name(headers.get("host", "localhost"))):
            return None
        return Failure(403, "with no token set, the server answers only to localhost or a loopback address")
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode("latin-1"), token.encode()):
        return None
    return Failure(401, "this needs the header Authorization: Bearer TOKEN")


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
