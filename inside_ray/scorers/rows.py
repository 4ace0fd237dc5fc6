"""Finds the question, the answer and the passages in a row or a trace of MLflow.

MLflow's own helpers for this are private. They also skip a document that they cannot read, and give JSON for an answer.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from inside_ray.errors import InsideRayError

QUESTIONS = ("question", "query", "prompt", "input", "messages")
SOURCES = ("context", "contexts", "retrieved_context", "passages", "documents", "source", "dialogue")
ANSWERS = ("answer", "response", "summary", "output", "result", "content", "text", "choices", "message", "messages")
DOCUMENT_TEXTS = ("page_content", "content", "text")


@dataclass(frozen=True)
class Row:
    question: str | None
    answer: str
    passages: list[str]
    samples: list[str] | None


def read_row(inputs: Any, outputs: Any, trace: Any) -> Row:
    """What the row itself holds comes before what its trace does."""
    spans = trace.data.spans if trace else []
    if root := next((span for span in spans if span.parent_id is None), None):
        inputs, outputs = root.inputs if inputs is None else inputs, root.outputs if outputs is None else outputs
    outputs = outputs.model_dump() if hasattr(outputs, "model_dump") else outputs  # as OpenAI's client returns it
    fields = {name: one for side in (inputs, outputs) if isinstance(side, Mapping) for name, one in side.items()}
    source = _first(fields, SOURCES)
    documents = _retrieved(spans) if source is None else _listed(source)
    passages = [text for text in dict.fromkeys(map(_passage, documents)) if text.strip()]
    if not (answer := _answer(outputs)).strip():
        raise InsideRayError(f"the outputs hold no answer: they should be a text, or have one of {', '.join(ANSWERS)}")
    return Row(_question(inputs), answer, passages, fields.get("samples"))


def _retrieved(spans: list[Any]) -> Iterator[Any]:
    """A retriever inside another, as under a reranker, found documents that the application may never have seen."""
    by_id = {span.span_id: span for span in spans}
    for span in (span for span in spans if span.span_type == "RETRIEVER"):
        above = by_id.get(span.parent_id)
        while above and above.span_type != "RETRIEVER":
            above = by_id.get(above.parent_id)
        if above is None and span.outputs is not None:
            yield from _listed(span.outputs)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _first(values: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((values[name] for name in names if values.get(name) is not None), None)


def _passage(document: Any) -> str:
    text = _first(document, DOCUMENT_TEXTS) if isinstance(document, Mapping) else document
    if not isinstance(text := getattr(text, "page_content", text), str):
        raise InsideRayError(f"a passage should be a text, or have one of {', '.join(DOCUMENT_TEXTS)}")
    return text


def _question(inputs: Any) -> str | None:
    """By its name, or else the only input that is no passage. Of a chat, the user's last turn."""
    if isinstance(inputs, Mapping):
        others = [value for name, value in inputs.items() if name not in (*SOURCES, "samples")]
        return _question(_first(inputs, QUESTIONS) or (others[0] if len(others) == 1 else None))
    if isinstance(inputs, list):
        turns = [turn for turn in inputs if isinstance(turn, Mapping) and turn.get("role") == "user"]
        return _answer(turns[-1]) if turns else None
    return inputs if isinstance(inputs, str) else None


def _answer(value: Any) -> str:
    """Empty if there is none. A list holds choices, of which the first counts; turns, the last; or a turn's parts."""
    if isinstance(value, Mapping):
        return _answer(_first(value, ANSWERS))
    if not isinstance(value, list) or not value:
        return value if isinstance(value, str) else ""
    if all(isinstance(part, Mapping) and part.get("type") in ("text", "output_text") for part in value):
        return "".join(map(_answer, value))
    is_turn = isinstance(value[-1], Mapping) and not {"role", "type"}.isdisjoint(value[-1])
    return _answer(value[-1] if is_turn else value[0])
