"""The bodies of requests, and what a replica answers to one."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, WrapValidator

from inside_ray.config.schema import MOST_SAMPLES

# With any constraint, pydantic also refuses half of a surrogate pair, which JSON can spell and no tokenizer takes.
Text = Annotated[str, StringConstraints(min_length=0)]


def _one_complaint(value: Any, validate: Any) -> Any:
    """Else there would be one for each of the two types, under names that the user never wrote."""
    try:
        return validate(value)
    except ValueError:
        raise ValueError("it should be a text or a list of texts") from None


Passages = Annotated[Text | list[Text], WrapValidator(_one_complaint)]


class _Body(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class TagRequest(_Body):
    source: Passages
    """What the text should be faithful to: a text, or a list of passages. An empty list supports no claim."""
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


Row = TagRequest | CheckRequest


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
