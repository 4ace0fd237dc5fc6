"""The page of `review`, on loopback. Only the tab that has the printed address can read rows or label them."""

import secrets
import socket
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.middleware.trustedhost import TrustedHostMiddleware

from inside_ray.errors import InsideRayError, first_line
from inside_ray.records import Tag
from inside_ray.tasks.tagging.labels import Label, Review, Row
from inside_ray.text.words import find_words

HOST = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'; base-uri 'none'"
)


class Change(BaseModel):
    was: Label | None  # what the tab showed, so that it replaces no label that it has not seen
    label: Label | None  # None takes it back


def serve_review(review: Review, port: int, announce: Callable[[str], None], patience: float | None) -> None:
    """Until Ctrl-C, or until `patience` seconds have passed and nobody has opened the page."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InsideRayError(f"cannot listen on port {port}: {error.strerror}. Choose another --port") from error
    token = secrets.token_urlsafe(24)
    opened = threading.Event()
    # uvicorn's own logging set-up would close the handlers of the whole process.
    options = uvicorn.Config(review_app(review, token, opened), log_config=None, log_level="error", ws="none")
    server = uvicorn.Server(options)

    def give_up_unless_opened() -> None:
        if not opened.wait(patience):
            server.should_exit = True

    threading.Thread(target=give_up_unless_opened, daemon=True).start()
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://{HOST}:{listener.getsockname()[1]}/#{token}")  # a browser sends no fragment anywhere
        server.run([listener])
        if not opened.is_set():
            raise InsideRayError("there is no terminal, and nobody opened the page. For a sheet, add --out sheet.csv")


def review_app(review: Review, token: str, opened: threading.Event) -> FastAPI:
    """Its handlers are coroutines that never wait, so two tabs' requests take turns."""
    app = FastAPI(openapi_url=None)
    place_in_order = Path(ge=0, lt=len(review.order))

    @app.middleware("http")
    async def admit(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        own_origin = f"http://{request.headers['host']}"
        is_own = request.headers.get("origin", own_origin) == own_origin
        has_token = secrets.compare_digest(request.headers.get("x-review-token", "").encode(), token.encode())
        if request.scope["path"] != "/" and not (is_own and has_token):
            return JSONResponse({"detail": "Open the address that `inside-ray review` printed last."}, 403)
        response = await answer(request)
        response.headers["cache-control"] = "no-store"
        return response

    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])

    @app.get("/")
    async def page() -> HTMLResponse:
        nonce = secrets.token_urlsafe(16)
        html = files(__package__).joinpath("review.html").read_text(encoding="utf-8").replace("NONCE", nonce)
        return HTMLResponse(html, headers={"content-security-policy": _POLICY.format(nonce=nonce)})

    @app.get("/next")
    async def next_row() -> Row:
        opened.set()
        return _view(review, min(_first_open(review), len(review.order) - 1))

    @app.get("/rows/{place}")
    async def row(place: Annotated[int, place_in_order]) -> Row:
        return _view(review, place)

    @app.post("/rows/{place}")
    async def relabel(place: Annotated[int, place_in_order], change: Change) -> Row:
        index = review.order[place]
        if review.labels.get(index) not in (change.was, change.label):
            raise HTTPException(409, "Another tab has labelled this row, as is shown now. Label it again to overrule.")
        labels = {other: label for other, label in review.labels.items() if other != index}
        if change.label:
            _check(change.label, review.row(index))
            labels[index] = change.label
        try:
            review.save(labels)
        except OSError as error:
            raise HTTPException(507, f"Cannot write {review.path}: {first_line(error)}") from error
        return _view(review, place)

    return app


def _check(label: Label, row: Row) -> None:
    if label.tags is None:
        return
    fits = len(label.tags) == len(row["tags"]) and not {Tag.M, None} & set(label.tags[:-1])
    if not (fits and label.tags[-1] in (Tag.O, Tag.M, None) and label == Label.of_tags(list(label.tags))):
        raise HTTPException(422, "These tags do not fit the text or the verdict.")


def _first_open(review: Review) -> int:
    unlabelled = (place for place, index in enumerate(review.order) if index not in review.labels)
    return next(unlabelled, len(review.order))


def _view(review: Review, place: int) -> Row:
    """Texts go in pieces, and come back as a tag for each word: JavaScript counts an emoji as two characters."""
    index = review.order[place]
    row = review.row(index)
    counts = Counter(label.faithful for label in review.labels.values())
    edges = [edge for word in find_words(row["summary"]) for edge in (word.start, word.end)]
    return {name: row.get(name) for name in ("id", "turn", "question", "risk", "flagged", "tags")} | {
        "run": review.run.name,
        "place": place,
        "rows": len(review.order),
        "open": _first_open(review),
        "counts": {"right": counts[True], "wrong": counts[False], "skipped": counts[None]},
        "pieces": _cut(row["summary"], edges),
        "passages": _passages(row),
        "label": review.labels.get(index),
    }


def _passages(row: Row) -> list[dict[str, Any]]:
    """Every second piece is evidence for one of the text's sentences."""
    texts = row.get("passages") or [row["dialogue"]]
    evidence: list[list[tuple[int, int]]] = [[] for _ in texts]
    for sentence in row.get("sentences") or ():
        for place in filter(None, [sentence["evidence"], *(sentence.get("more_evidence") or ())]):
            evidence[place["passage"]].append((place["start"], place["end"]))
    passages = []
    origins: list[Row] = row.get("origins") or [{}] * len(texts)
    for text, places, origin in zip(texts, evidence, origins, strict=True):
        edges: list[int] = []
        for start, end in sorted(places):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += [start, end]
        passages.append({"origin": " · ".join(filter(None, origin.values())), "pieces": _cut(text, edges)})
    return passages if row["dialogue"] else []


def _cut(text: str, edges: list[int]) -> list[str]:
    return [text[start:end] for start, end in zip([0, *edges], [*edges, len(text)], strict=True)]
