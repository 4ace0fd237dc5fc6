"""Finds the question, the answer and the passages in a row or a trace of MLflow, by the file readers' own rules.

MLflow's own helpers for this are private. They also skip a document that they cannot read, and give JSON for an answer.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inside_ray.data import chats
from inside_ray.data.columns import is_address, is_label, names_of
from inside_ray.data.record import Record
from inside_ray.data.replies import reply_text, streamed
from inside_ray.errors import InsideRayError

QUESTIONS = tuple(names_of("question"))
PASSAGES = (*names_of("context"), "retrieved_context", "documents")
OTHER_SOURCES = tuple(name for name in names_of("source") if name not in PASSAGES)
ANSWERS = tuple(dict.fromkeys(["answer", "response", "summary", *names_of("answer"), "result", "content", "text"]))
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
    if not (answer := _answer(replied, replied.values)).strip():
        raise InsideRayError(
            f"the outputs hold no answer: they should be a text or a chat reply, or have one of {', '.join(ANSWERS)}"
        )
    fields = asked.with_values({name: value for name, value in replied.values.items() if value is not None})
    question, chat = _question(asked)
    if log := next((key for key in ("messages", "output") if _is_dialogue(replied.values.get(key))), None):
        chat = _chat(replied, log, answered=True)
    question = question or (chat.question if chat else None)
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
    is_fields = isinstance(value, dict) and not chats.as_message(value)
    return Record(where, Record.of(where, value.items() if is_fields else [(name, value)]).values, lists=False)


def _whole(outputs: Any) -> Any:
    """A chain that streams its fields, as in `[{"context": [...]}, {"answer": "On"}, {"answer": " Friday"}]`."""
    if not isinstance(outputs, list) or not all(isinstance(chunk, dict) for chunk in outputs):
        return outputs
    if reply_text(Record("the outputs", {}), outputs) is not None:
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


def _answer(record: Record, value: Any) -> str:
    """Empty if there is none. Of the fields that may hold it, the first counts even where it is null."""
    if isinstance(value, list) and all(isinstance(chunk, str | None) for chunk in value):
        return streamed(value)
    if isinstance(value, dict) and not chats.as_message(value):
        if name := next((name for name in ANSWERS if name in value), None):
            return _answer(record, value[name])
        if isinstance(value.get("message"), str):
            return str(value["message"])
    return value if isinstance(value, str) else reply_text(record, value) or ""


def _question(asked: Record) -> tuple[str | None, chats.Chat | None]:
    """By its name, or else the only input that is no passage. Of a chat, the user's last turn."""
    others = [name for name in asked.values if name not in (*PASSAGES, *OTHER_SOURCES, "samples")]
    key = next((name for name in QUESTIONS if asked.values.get(name)), others[0] if len(others) == 1 else None)
    value = asked.values.get(key or "")
    if isinstance(value, dict):
        return _question(_record(asked.where, [value] if chats.as_message(value) else value, "input"))
    if chat := _chat(asked, key, answered=False):
        return chat.question, chat
    return value if isinstance(value, str) else None, None


def _is_dialogue(value: Any) -> bool:
    """An agent gives back its whole log, and a stream only the assistant's chunks."""
    messages = map(chats.as_message, value if isinstance(value, list) else ())
    return any(message and message.role != "assistant" for message in messages)


def _chat(record: Record, key: str | None, *, answered: bool) -> chats.Chat | None:
    """The Responses API lists calls and thoughts among its messages. They hold no question."""
    if not isinstance(items := record.values.get(key or ""), list):
        return None
    typed = [item for item in items if not isinstance(item, dict) or chats.as_message(item)]
    return chats.read_chat(record.with_values({str(key): typed}), key, answered=answered)


def _passages(fields: Record, spans: list[Any], chat: chats.Chat | None) -> list[str] | None:
    """A field such as `source` counts last, since it often only says where the passages are from."""
    candidates = [_listed(fields.values[name]) for name in PASSAGES if fields.values.get(name) is not None]
    if retrievers := [span.outputs for span in _outermost_retrievers(spans) if span.outputs is not None]:
        candidates.append([document for outputs in retrievers for document in _listed(outputs)])
    if not candidates:
        results = chat.tool_results if chat else []
        is_slight = is_label if results else is_address
        names = (name for name in OTHER_SOURCES if fields.values.get(name) and not is_slight(fields, name))
        candidates = [_listed(fields.values[name]) for name in names]
        candidates += [results] if results else []
    for documents in candidates:
        if texts := _texts(fields, documents):
            return texts
    return [] if [] in candidates else None


def _outermost_retrievers(spans: list[Any]) -> list[Any]:
    """A retriever inside another, as under a reranker, found documents that the application may never have seen."""
    by_id = {span.span_id: span for span in spans}
    outermost = []
    for span in (span for span in spans if span.span_type == "RETRIEVER"):
        above = by_id.get(span.parent_id)
        while above and above.span_type != "RETRIEVER":
            above = by_id.get(above.parent_id)
        if above is None:
            outermost.append(span)
    return outermost


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(fields: Record, documents: Iterable[Any]) -> list[str]:
    """A document gives its text. Any other object is a record, as it is in a file."""
    items = [_document_text(document) if isinstance(document, dict) else document for document in documents]
    passages = fields.with_values({"a passage": items}).passages("a passage")
    return [text for text in dict.fromkeys(passages) if text.strip()]


def _document_text(document: dict[str, Any]) -> Any:
    return next((document[name] for name in DOCUMENT_TEXTS if name in document), document)
