"""The HTTP routes. They check each request, and leave the work to whatever stands behind the gate."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Discriminator, Tag

from inside_ray import __version__
from inside_ray.config.schema import Serve
from inside_ray.planning.plan import Plan
from inside_ray.results import Check
from inside_ray.serving.entrance import CHAT_PATH, Entrance, refused
from inside_ray.serving.gate import Gate, Metrics
from inside_ray.serving.messages import ChatError, CheckRequest, Failure, FieldRule, Row, TagReply, TagRequest
from inside_ray.serving.models import field_rules
from inside_ray.serving.proxy import Chat, Proxy

MOST_COMPLAINTS = 20
_SHAPE = Discriminator(lambda body: "list" if isinstance(body, list) else "one")
TagBody = Annotated[Annotated[TagRequest, Tag("one")] | Annotated[list[TagRequest], Tag("list")], _SHAPE]
CheckBody = Annotated[Annotated[CheckRequest, Tag("one")] | Annotated[list[CheckRequest], Tag("list")], _SHAPE]
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"


def build_app(plan: Plan, gate: Gate, token: str | None) -> FastAPI:
    settings = plan.config.serve
    routes = plan.config.served_routes
    rules = field_rules(plan)
    app = FastAPI(title="inside-ray", version=__version__, docs_url=None, redoc_url=None)  # those load from elsewhere
    metrics = Metrics(gate)
    about: dict[str, Any] = {"responses": _refusals(settings)}
    if token:
        about["openapi_extra"] = {"security": [{"bearer": []}]}

    async def answer(route: str, body: Row | Sequence[Row]) -> Response:
        rows = list(body) if isinstance(body, Sequence) else [body]
        reply = await gate.reply(rows)
        if isinstance(reply, Failure):
            return refused(reply, f"/v1/{route}")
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

    if "tag" in routes:
        app.post("/v1/tag", response_model=TagReply | list[TagReply], **about)(tag)
    if "check" in routes:
        app.post("/v1/check", response_model=Check | list[Check], **about)(check)
    if "chat" in routes:
        proxy = Proxy(plan, gate)

        @app.post(CHAT_PATH, **about)
        async def chat(request: Request) -> Response:
            """OpenAI's chat completions, from the upstream. Each choice has its verdicts in `inside_ray`."""
            # Any web page may post a form to loopback, and would spend the upstream's key.
            if not request.headers.get("content-type", "").lower().startswith("application/json"):
                return refused(Failure(415, "send it with Content-Type: application/json"), CHAT_PATH)
            try:
                return Chat(proxy, await request.body())
            except ChatError as error:
                return error.response()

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
    app.add_middleware(Entrance, token=token, most_bytes=settings.max_bytes, metrics=metrics)
    if token:
        components = app.openapi().setdefault("components", {})
        components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return app


def _refusals(settings: Serve) -> dict[int | str, dict[str, Any]]:
    return {
        413: {"description": f"A body may have {settings.max_bytes:,} bytes and {settings.max_rows:,} rows"},
        503: {"description": "The models are loading, the queue is full, or a replica was lost. Try again"},
    }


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
