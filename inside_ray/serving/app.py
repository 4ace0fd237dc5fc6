"""The HTTP routes. They check each request, and leave the work to whatever stands behind the gate."""

import time
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Discriminator, Tag
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from inside_ray import __version__
from inside_ray.config.schema import Serve
from inside_ray.results import Check, Tagged
from inside_ray.serving.gate import Gate, Metrics
from inside_ray.serving.guard import refusal
from inside_ray.serving.messages import CheckRequest, Failure, FieldRule, Row, TagRequest

MOST_COMPLAINTS = 20
_SHAPE = Discriminator(lambda body: "list" if isinstance(body, list) else "one")
TagBody = Annotated[Annotated[TagRequest, Tag("one")] | Annotated[list[TagRequest], Tag("list")], _SHAPE]
CheckBody = Annotated[Annotated[CheckRequest, Tag("one")] | Annotated[list[CheckRequest], Tag("list")], _SHAPE]
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def build_app(settings: Serve, gate: Gate, token: str | None, rules: Sequence[FieldRule] = ()) -> FastAPI:
    app = FastAPI(title="inside-ray", version=__version__, docs_url=None, redoc_url=None)  # those load from elsewhere
    metrics = Metrics(gate)
    paths = {f"/v1/{route}": route for route in settings.routes}
    about: dict[str, Any] = {"responses": _refusals(settings)}
    if token:
        about["openapi_extra"] = {"security": [{"bearer": []}]}

    async def answer(route: str, body: Row | Sequence[Row]) -> Response:
        rows = list(body) if isinstance(body, Sequence) else [body]
        reply = await gate.reply(rows)
        if isinstance(reply, Failure):
            return _refused(reply)
        metrics.rows.labels(route).inc(len(rows))
        content = b"[%s]" % b",".join(reply) if isinstance(body, Sequence) else reply[0]
        return Response(content, media_type="application/json")

    async def tag(body: Annotated[TagBody, Body()]) -> Response:
        """Which words of this text are wrong, given its source?"""
        return await answer("tag", body)

    async def check(body: Annotated[CheckBody, Body()]) -> Response:
        """Is this answer made up?"""
        _check_rules(rules, body)
        return await answer("check", body)

    if "tag" in settings.routes:
        app.post("/v1/tag", response_model=Tagged | list[Tagged], **about)(tag)
    if "check" in settings.routes:
        app.post("/v1/check", response_model=Check | list[Check], **about)(check)

    @app.get("/health", responses={503: {"description": "No replica has its models loaded"}})
    async def health() -> Response:
        status = {"status": "ready" if gate.is_open else "loading", "replicas": gate.replicas}
        return JSONResponse(status, 200 if gate.is_open else 503)

    @app.get("/metrics", include_in_schema=False)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        html = (files("inside_ray.serving") / "page.html").read_text("utf-8")
        return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY})

    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(400, _unreadable)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.max_bytes)

    @app.middleware("http")
    async def guarded(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        started = time.perf_counter()
        path = request.scope["path"]
        failure = refusal(token, path, request.headers)
        response = _refused(failure) if failure else await handle(request)
        if response.status_code == 413:  # Starlette's own reply does not name the limit
            response = _refused(Failure(413, _limits(settings)))
        if route := paths.get(path):
            metrics.requests.labels(route, response.status_code).inc()
            if response.status_code == 200:
                metrics.seconds.labels(route).observe(time.perf_counter() - started)
        return response

    if token:
        app.openapi()["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return app


def _limits(settings: Serve) -> str:
    sizes = f"{settings.max_bytes:,} bytes and {settings.max_rows:,} rows"
    return f"a body may have {sizes} (serve.max_bytes, serve.max_rows)"


def _refusals(settings: Serve) -> dict[int | str, dict[str, Any]]:
    return {
        413: {"description": _limits(settings)},
        503: {"description": "The models are loading, the queue is full, or a replica was lost. Try again"},
    }


def _refused(failure: Failure) -> Response:
    return JSONResponse({"detail": failure.message}, failure.status, _HEADERS.get(failure.status))


def _check_rules(rules: Sequence[FieldRule], body: CheckRequest | list[CheckRequest]) -> None:
    places = [(("list", at), row) for at, row in enumerate(body)] if isinstance(body, list) else [(("one",), body)]
    broken = [
        {"loc": ("body", *place, rule.field), "msg": rule.message, "type": "value_error"}
        for place, row in places
        for rule in rules
        if rule.refuses(row)
    ]
    if broken:
        raise RequestValidationError(broken)


async def _invalid(request: Request, error: Any) -> Response:
    """FastAPI's own form, without the user's input and without the name of the body's shape."""
    if isinstance(error.body, bytes):
        return _complaints([{"loc": ["body"], "msg": "Send it with Content-Type: application/json", "type": "json"}])
    complaints = [
        {"loc": ["body", *problem["loc"][2:]], "msg": problem["msg"], "type": problem["type"]}
        for problem in error.errors()[:MOST_COMPLAINTS]
    ]
    return _complaints(complaints)


async def _unreadable(request: Request, error: Exception) -> Response:
    """FastAPI gives 400 where a body is no UTF-8, or is nested too deeply."""
    return _complaints([{"loc": ["body"], "msg": "JSON decode error", "type": "json_invalid"}])


def _complaints(complaints: list[dict[str, Any]]) -> Response:
    return JSONResponse({"detail": complaints}, 422)
