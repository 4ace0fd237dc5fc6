"""The exports of tracing tools, and tables with a row for each message, as records of conversations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from inside_ray.data.columns import names_of
from inside_ray.data.conversations import Chat, by_speaker, given_after, is_answer
from inside_ray.data.labels import label_columns
from inside_ray.data.literals import JSON
from inside_ray.data.logs import CONVERSATION_IDS, call_record, exchange, question_in, request_messages
from inside_ray.data.messages import Message, is_message, parsed, read_messages
from inside_ray.data.readout import listed
from inside_ray.data.record import Record, column_key
from inside_ray.data.telemetry import is_telemetry, telemetry_records

_MODEL_CALLS = ("GENERATION", "CHAT_MODEL", "LLM")
_PREVIEWS = ("mlflow.traceInputs", "mlflow.traceOutputs")
_TEXT_ROLES = ("question", "answer", "text")


@dataclass(frozen=True)
class Span:
    """A step of a trace, with MLflow's names."""

    span_id: str
    parent_id: str | None
    span_type: str
    inputs: Any
    outputs: Any


def is_export(fields: Mapping[str, Any]) -> bool:
    """Whether an object is one trace, whose lists are no tables."""
    keyed = {column_key(name): value for name, value in fields.items()}
    return _is_langfuse_trace(keyed) or _mlflow_spans(keyed) is not None or is_telemetry(keyed)


def conversation_records(records: Iterator[Record]) -> Iterator[Record]:
    """The first record says what the file is. Any other file's come back as they are."""
    if (first := next(records, None)) is None:
        return
    last = first  # for an error to name

    def watched() -> Iterator[Record]:
        nonlocal last
        for record in chain([first], records):
            last = record
            yield record

    try:
        layout, convert = _layout_of(first) or (first.readout.layout, iter)
        first.readout.layout = layout
        yield from convert(watched())
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise last.error(f"it does not have the layout of {last.readout.layout or 'a log'} ({error!r:.200})") from error


def _layout_of(first: Record) -> tuple[str, Callable[[Iterator[Record]], Iterator[Record]]] | None:
    fields = first.values
    if any(role in first.named for role in _TEXT_ROLES):
        return None
    if _mlflow_spans(fields) is not None:
        return "MLflow's traces", partial(map, _of_mlflow)
    if _is_langfuse_trace(fields) or _is_observation(fields):
        return "Langfuse's export", _of_langfuse
    if is_telemetry(fields):
        return "OpenTelemetry's spans and events", telemetry_records
    if is_message(fields) and not any(map(first.has, names_of(*_TEXT_ROLES))):
        return "a table of messages", _of_messages
    return None


def outermost(spans: Sequence[Any], *kinds: str) -> list[Any]:
    """A retriever inside another, as under a reranker, found documents that the application may never have seen."""
    by_id = {span.span_id: span for span in spans}
    found = []
    for span in (span for span in spans if span.span_type in kinds):
        above = by_id.get(span.parent_id)
        for _ in spans:  # a damaged trace may have a loop
            if above is None or above.span_type in kinds:
                break
            above = by_id.get(above.parent_id)
        if above is None:
            found.append(span)
    return found


def _of_trace(record: Record, inputs: Any, outputs: Any, spans: Sequence[Span]) -> Record:
    """The application's own answer, after what its retrievers and tools found and its model was told.

    Its other calls of a model, such as one that rewrites the query, are never shown to a user.
    """
    calls = [exchange(_request(span.inputs), span.outputs) for span in spans if span.span_type in _MODEL_CALLS]
    request, response = exchange(_request(inputs), outputs)
    if not (answer := _answer(response)) and calls:
        return call_record(record, *calls[-1])
    found = [span.outputs for span in outermost(spans, "RETRIEVER", "TOOL") if span.outputs is not None]
    places = [place for place in map(parsed, (inputs, outputs)) if isinstance(place, dict)]
    found += [place[name] for place in places for name in names_of("context") if place.get(name) is not None]
    results = [result if is_message(result) else {"role": "tool", "content": result} for result in found]
    given = read_messages(results) or []
    alike = [call for call in calls if (said := _answer(call[1])) and (said in answer or answer in said)]
    alike = alike or ([] if found else calls[-1:])
    if writer := max(alike, key=lambda call: len(_answer(call[1])), default=None):
        told = given_after([*writer[0], *writer[1]])
        kinds = (message.unreadable for message in chain(*writer) if message.unreadable)
        given.append(Message("tool", passages=told.passages, unreadable=next(kinds, None)))
    elif not found and request_messages(parsed(inputs)) is None:
        given.append(Message("tool", unreadable="a source that was not traced"))
    *steps, last = by_speaker(response)
    return call_record(record, request, [*steps, *given, last])


def _request(inputs: Any) -> list[Message]:
    value = parsed(inputs)
    return request_messages(value) or [Message("user", question_in(value) or "")]


def _answer(response: list[Message]) -> str:
    return (Chat.of(response, answered=True).answer or "").strip()


def _decoded(value: Any) -> Any:
    """MLflow stores each attribute as JSON, and so do Langfuse's tables with a text."""
    if isinstance(value, str) and (value.startswith('"') or value == "null"):
        with suppress(ValueError):
            return JSON.decode(value)
    return value


def _without(record: Record, *keys: str, **columns: Any) -> Record:
    kept = {name: value for name, value in record.values.items() if name not in keys}
    return replace(record, values=kept | {name: value for name, value in columns.items() if value})


def _mlflow_spans(fields: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """Of `Trace.to_json`, or of a row of `search_traces`."""
    if "info" not in fields and "trace_id" not in fields and "request_id" not in fields:
        return None
    trace = parsed(fields.get("trace"))
    data = parsed((trace if isinstance(trace, dict) else fields).get("data"))
    spans = data.get("spans") if isinstance(data, dict) else parsed(fields.get("spans"))
    if not isinstance(spans, list) or not all(isinstance(span, dict) and "attributes" in span for span in spans):
        return None
    return spans if spans or isinstance(data, dict) else None


def _of_mlflow(record: Record) -> Record:
    spans = []
    for span in sorted(_mlflow_spans(record.values) or (), key=lambda span: int(span.get("start_time_unix_nano") or 0)):
        attributes = dict(span["attributes"])
        kind, inputs, outputs = (
            _decoded(attributes.get(f"mlflow.span{name}")) for name in ("Type", "Inputs", "Outputs")
        )
        own = span.get("span_id") or span["context"]["span_id"]
        spans.append(Span(own, span.get("parent_span_id") or span.get("parent_id"), kind, inputs, outputs))
    info = parsed(record.get("info")) or record.values
    metadata = parsed(info.get("trace_metadata")) or {}
    root = next((span for span in spans if not span.parent_id), Span("", None, "", None, None))
    record = _without(
        record,
        *("info", "data", "trace", "spans", "request", "response", "trace_metadata"),
        trace_id=info.get("trace_id") or info.get("request_id"),
        session_id=metadata.get("mlflow.trace.session"),
        trace_metadata={key: value for key, value in metadata.items() if key not in _PREVIEWS},
        tags=info.get("tags"),
    )
    return _of_trace(record, root.inputs, root.outputs, spans)


def _is_langfuse_trace(fields: Mapping[str, Any]) -> bool:
    return isinstance(fields.get("observations"), list) and ("trace" in fields or "input" in fields)


def _is_observation(fields: Mapping[str, Any]) -> bool:
    is_traced = "traceid" in fields or "trace_id" in fields
    return is_traced and str(fields.get("type")).isupper() and "input" in fields and "output" in fields


def _of_langfuse(records: Iterable[Record]) -> Iterator[Record]:
    """A trace with its observations, or a table of observations, in which each call of a model stands alone."""
    for record in records:
        if isinstance(trace := record.get("trace"), dict):
            inner = Record.of(record.where, trace.items()).values
            record = _without(replace(record, values=inner | record.values), "trace")
        is_trace = _is_langfuse_trace(record.values)
        inputs, outputs = (_decoded(record.get(name)) for name in ("input", "output"))
        spans = _observations(record.get("observations") or ())
        if session := record.get("sessionid") or record.get("session_id"):
            record = _without(record, id=session, **{"trace_id" if is_trace else "observation_id": record.get("id")})
        record = _without(record, "input", "output", "observations", "tool_definitions")
        if is_trace:
            root = next((span for span in spans if not span.parent_id), None)
            if root and not outputs:
                inputs, outputs = inputs or root.inputs, root.outputs
            yield _of_trace(record, inputs, outputs, spans)
        elif record.get("type") in _MODEL_CALLS:
            yield call_record(record, *exchange(_request(inputs), outputs))
        else:
            record.readout.warn("spans", f"{record.where} is no call of a model, and is not read")


def _observations(items: Iterable[Any]) -> list[Span]:
    """The API may list only their ids."""
    keyed = [{name.lower().replace("_", ""): item[name] for name in item} for item in items if isinstance(item, dict)]
    return [
        Span(
            item["id"],
            item.get("parentobservationid"),
            item["type"],
            *map(_decoded, map(item.get, ("input", "output"))),
        )
        for item in sorted(keyed, key=lambda item: str(item.get("starttime")))
    ]


def _of_messages(records: Iterable[Record]) -> Iterator[Record]:
    """Conversations may be interleaved, so the whole table is held."""
    conversations: dict[str, tuple[Record, list[Any]]] = {}
    for record in records:
        name = next(filter(record.has, CONVERSATION_IDS), None)
        conversations.setdefault(record.text(name), (record, []))[1].append(record.values)
    for name, (first, messages) in conversations.items():
        own = ("role", "content", "parts", "type", "data", "kwargs", "lc", "id")
        shared = {key: value for key, value in first.values.items() if all(row.get(key) == value for row in messages)}
        answers = [row for row in messages if any(map(is_answer, read_messages([row]) or ()))]
        shared |= {label.column: [row.get(label.column) for row in answers] for label in label_columns(first)}
        if others := listed(key for key in first.values if key not in (*shared, *own)):
            warning = f"these columns differ within a conversation, and are not carried: {others}"
            first.readout.warn("messages", warning, once=True)
        yield _without(replace(first, values=shared), *own, id=name, messages=messages)
