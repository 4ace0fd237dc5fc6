"""The bodies of requests, and what a replica answers to one."""

import json
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, WrapValidator
from starlette.responses import Response

from inside_ray.config.schema import MOST_SAMPLES
from inside_ray.results import Citation, Tagged

# With any constraint, pydantic also refuses half of a surrogate pair, which JSON can spell and no tokenizer takes.
Text = Annotated[str, StringConstraints(min_length=0)]


def _one_complaint(value: Any, validate: Any) -> Any:
    """Else there would be one for each of the types, under names that the user never wrote."""
    try:
        json.dumps(value, ensure_ascii=False).encode()  # half of a pair, inside an object
        return validate(value)
    except (ValueError, RecursionError):
        raise ValueError("it should be a text, or a list of texts or objects") from None


Passages = Annotated[Text | list[Text | dict[str, JsonValue]], WrapValidator(_one_complaint)]


class _Body(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class TagRequest(_Body):
    source: Passages
    """What the text should be faithful to: a text, or a list of passages. An empty list supports no claim.

    A passage is a text, or an object with a `text` and perhaps an `id`, a `title` or a `url`.
    """
    text: Text
    """The summary or answer to tag."""
    question: Text | None = None
    """What the text answers."""


class CheckRequest(_Body):
    question: Text
    answer: Text | None = None
    """The answer to check. With none, the model's own is."""
    context: Passages | None = None
    """A text, or a list of passages, that the question is about. An empty list supports no claim."""
    samples: Annotated[list[Text], Field(min_length=1, max_length=MOST_SAMPLES)] | None = None
    """Other answers of the same system, which stand in for the model's own."""


class ReadAhead(_Body):
    """The proxy has a replica read a chat's passages while the model is still writing."""

    source: Passages


Row = TagRequest | CheckRequest | ReadAhead


@dataclass(frozen=True)
class TagReply(Tagged):
    """With what `Tagged` works out on request. An unscored text has none of it."""

    cited: str | None = None  # type: ignore[assignment]
    repaired: str | None = None  # type: ignore[assignment]
    wrong_citations: tuple[Citation, ...] = ()

    @classmethod
    def of_result(cls, tagged: Tagged) -> Self:
        own = {field.name: getattr(tagged, field.name) for field in fields(tagged)}
        if tagged.unscored:
            return cls(**own)
        return cls(**own, cited=tagged.cited(), repaired=tagged.repaired(), wrong_citations=tagged.wrong_citations)


@dataclass(frozen=True)
class FieldRule:
    """An optional field that this server's models need, or cannot take."""

    field: str
    needed: bool
    message: str

    def refuses(self, row: CheckRequest) -> bool:
        return (getattr(row, self.field) is None) == self.needed


@dataclass(frozen=True)
class Failure:
    """Why a request has no results."""

    status: int
    message: str


Reply = list[bytes] | Failure  # the JSON of each row's result
FAILURE_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class ChatError(Exception):
    """Ends a chat with the upstream's own error, or with one of ours in OpenAI's form."""

    def __init__(self, status: int, body: str, headers: dict[str, str] | None = None) -> None:
        self.status = status
        self.body = body
        self.headers = {"content-type": "application/json"} | (headers or {})

    @classmethod
    def saying(cls, status: int, message: str) -> Self:
        body = {"error": {"message": message, "type": "inside_ray_error", "param": None, "code": None}}
        error = cls(status, json.dumps(body), FAILURE_HEADERS.get(status))
        error.args = (message,)
        return error

    def response(self) -> Response:
        return Response(self.body, self.status, self.headers)
