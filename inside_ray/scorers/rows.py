"""Finds the question, the answer and the passages in a row or a trace of MLflow, by the file readers' own rules.

MLflow's own helpers for this are private. They also skip a document that they cannot read, and give JSON for an answer.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inside_ray.data.columns import is_address, is_label, names_of
from inside_ray.data.conversations import Chat
from inside_ray.data.logs import exchange, question_in, request_messages
from inside_ray.data.messages import is_message
from inside_ray.data.passages import text_of
from inside_ray.data.record import Record
from inside_ray.data.replies import ANSWERS, answer_in, reply_text
from inside_ray.data.traces import outermost
from inside_ray.errors import InsideRayError

QUESTIONS = tuple(names_of("question"))
PASSAGES = (*names_of("context"), "retrieved_context", "documents")
OTHER_SOURCES = tuple(name for name in names_of("source") if name not in PASSAGES)
DOCUMENT_TEXTS = ("page_content", "content", "text")


@dataclass(frozen=True)
class Row:
    question: str | None
    answer: str
    passages: list[str] | None  # empty where the retriever found none, and None where there is no sign of one
    samples: list[str] | None


def read_row(inputs: Any, outputs: Any, trace: Any) -> Row:
    """What the row itself holds comes before what its trace does."""
    spans = trace.data.spans if trace else []
    if root := next((span for span in spans if span.parent_id is None), None):
        inputs = root.inputs if inputs is None else inputs
        outputs = root.outputs if outputs is None else outputs
    asked = _record("the inputs", _plain(inputs), "input")
    replied = _record("the outputs", _whole(_plain(outputs)), "output")
    if not (answer := answer_in(replied.values)).strip():
        raise InsideRayError(
            f"the outputs hold no answer: they should be a text or a chat reply, or have one of {', '.join(ANSWERS)}"
        )
    fields = asked.with_values({name: value for name, value in replied.values.items() if value is not None})
    logs = (request_messages(asked.values.get(name)) for name in (*QUESTIONS, *asked.values))
    request, response = exchange(next(filter(None, logs), []), replied.values)
    chat = Chat.of([*request, *response], answered=True)
    if chat.unreadable:
        raise InsideRayError(chat.unreadable)
    question = question_in(asked.values) or chat.question
    return Row(question or None, answer, _passages(fields, spans, chat), fields.values.get("samples"))


def _plain(value: Any) -> Any:
    """As a trace would store it. OpenAI's replies and LangChain's messages and documents are pydantic's models."""
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif hasattr(value, "page_content"):
        return value.page_content
    if isinstance(value, Mapping):
        return {name: _plain(inner) for name, inner in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple | np.ndarray) else value


def _record(where: str, value: Any, name: str) -> Record:
    """A text stays one text, whatever brackets it has."""
    is_fields = isinstance(value, dict) and not is_message(value)
    return Record(where, Record.of(where, value.items() if is_fields else [(name, value)]).values, lists=False)


def _whole(outputs: Any) -> Any:
    """A chain that streams its fields, as in `[{"context": [...]}, {"answer": "On"}, {"answer": " Friday"}]`."""
    if not isinstance(outputs, list) or not all(isinstance(chunk, dict) for chunk in outputs):
        return outputs
    if reply_text(outputs) is not None:
        return outputs
    pieces: dict[str, list[Any]] = {}
    for chunk in outputs:
        for name, value in chunk.items():
            if value is not None:
                pieces.setdefault(name, []).append(value)
    return {name: _joined(name, values) for name, values in pieces.items()}


def _joined(name: str, pieces: list[Any]) -> Any:
    if name in ANSWERS:
        return pieces if len(pieces) > 1 else pieces[0]
    if name in PASSAGES:
        return [document for piece in pieces for document in _listed(piece)]
    return pieces[-1]


def _passages(fields: Record, spans: list[Any], chat: Chat) -> list[str] | None:
    """A field such as `source` counts last, since it often only says where the passages are from."""
    candidates = [_listed(fields.values[name]) for name in PASSAGES if fields.values.get(name) is not None]
    if retrievers := [span.outputs for span in outermost(spans, "RETRIEVER") if span.outputs is not None]:
        candidates.append([document for outputs in retrievers for document in _listed(outputs)])
    if not candidates:
        results = chat.tool_results
        is_slight = is_label if results else is_address
        names = (name for name in OTHER_SOURCES if fields.values.get(name) and not is_slight(fields, name))
        candidates = [_listed(fields.values[name]) for name in names]
        candidates += [results] if results else []
    for documents in candidates:
        if texts := _texts(fields, documents):
            return texts
    return [] if [] in candidates else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(fields: Record, documents: Iterable[Any]) -> list[str]:
    """A document gives its text. Any other object is a record, as it is in a file."""
    items = [_document_text(document) if isinstance(document, dict) else document for document in documents]
    passages = map(text_of, fields.with_values({"a passage": items}).passages("a passage"))
    return [text for text in dict.fromkeys(passages) if text.strip()]


def _document_text(document: dict[str, Any]) -> Any:
    return next((document[name] for name in DOCUMENT_TEXTS if name in document), document)
