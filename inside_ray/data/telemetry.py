"""The calls of a model in OpenTelemetry's spans and events, by its conventions for generative AI."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from inside_ray.data.columns import names_of
from inside_ray.data.logs import call_record
from inside_ray.data.messages import Message, parsed, read_messages
from inside_ray.data.record import Record, column_key

_INPUT, _OUTPUT, _SYSTEM = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"
# Up to version 1.36, each message was an event. Before that, it was a numbered attribute.
_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(role|content|tool_calls)\b.*")
_CONTENT = (_INPUT, _OUTPUT, _SYSTEM, "gen_ai.prompt.", "gen_ai.completion.", "gen_ai.tool.definitions")
_LEVELS = ("resourcespans", "scopespans", "spans", "resourcelogs", "scopelogs", "logrecords")  # of OTLP
_AROUND_CALLS = ("invoke_agent", "invoke_workflow")
Fields = dict[str, Any]


def is_telemetry(fields: Fields) -> bool:
    """A span, an event, or a batch of them. Its keys are those of a record."""
    names = {name.replace("_", "") for name in fields}
    if names & {"resourcespans", "scopespans", "resourcelogs", "scopelogs"}:
        return True
    attributes = _attributes(fields)
    is_span = "attributes" in names and bool(names & {"spanid", "traceid", "context"})
    has_messages = _INPUT in attributes or _OUTPUT in attributes or bool(_EVENT.fullmatch(_event_name(fields)))
    return has_messages or (is_span and fields.keys().isdisjoint(names_of("question", "answer", "text")))


def telemetry_records(records: Iterable[Record]) -> Iterator[Record]:
    """One for each call. An agent's own span repeats its last call's answer, without the tools' results."""
    events: dict[str, list[Fields]] = {}  # by span, until its answer comes
    traces_with_calls = set()
    for record in records:
        for span in sorted(_spans(record.values), key=_is_around_calls):
            own = [_keyed(event) for event in parsed(span.get("events")) or ()]
            if is_event := _EVENT.fullmatch(_event_name(span)):
                events.setdefault(_id_of(span, "span"), []).append(span)
                if is_event[1]:
                    continue
                own = events.pop(_id_of(span, "span"))
            attributes = {key: value for place in (*own, span) for key, value in _attributes(place).items()}
            request, response = _messages(attributes, own)
            trace = _id_of(span, "trace")
            if not (request or response):
                record.readout.warn("spans", f"{record.where} has a span with no messages, which is not read")
            elif not (trace and _is_around_calls(span) and trace in traces_with_calls):
                traces_with_calls.add(trace)
                yield call_record(replace(record, values=_columns(span, attributes)), request, response)
    for waiting in events.values():
        request, _ = _messages({}, waiting)
        yield call_record(replace(record, values=_columns(waiting[0], {})), request, None)


def _spans(fields: Fields) -> Iterator[Fields]:
    inner = next((value for name, value in fields.items() if name.replace("_", "") in _LEVELS), None)
    if not isinstance(inner, list):
        yield fields
        return
    for item in inner:
        yield from _spans(_keyed(item))


def _keyed(fields: Fields) -> Fields:
    return {column_key(name): value for name, value in fields.items()}


def _plain(value: Any) -> Any:
    """OTLP wraps each value in the name of its type, and writes an object as a list of pairs."""
    if isinstance(value, list) and value and all(map(_is_pair, value)):
        return {pair["key"]: _plain(pair.get("value")) for pair in value}
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    kind = kind.lower().replace("_", "")
    if kind == "arrayvalue":
        return [_plain(item) for item in inner.get("values", ())]
    if kind == "kvlistvalue":
        return _plain(inner.get("values")) or {}
    return inner if kind in ("stringvalue", "intvalue", "doublevalue", "boolvalue", "bytesvalue") else value


def _is_pair(item: Any) -> bool:
    return isinstance(item, dict) and "key" in item and item.keys() <= {"key", "value"}


def _attributes(fields: Fields) -> Fields:
    """A table may have a column for each."""
    columns = {name.removeprefix("attributes."): value for name, value in fields.items() if "gen_ai." in name}
    for name in ("body", "attributes"):
        if isinstance(inner := _plain(parsed(fields.get(name))), dict):
            columns |= inner
    return {name: value for name, value in columns.items() if value not in (None, "")}


def _event_name(fields: Fields) -> str:
    named = fields.get("eventname") or fields.get("event_name") or _attributes(fields).get("event.name")
    return str(named or fields.get("name"))


def _id_of(span: Fields, kind: str) -> str:
    context = parsed(span.get("context"))
    inner = context.get(f"{kind}_id") if isinstance(context, dict) else None
    return str(span.get(f"{kind}id") or span.get(f"{kind}_id") or inner or "")


def _is_around_calls(span: Fields) -> bool:
    return _attributes(span).get("gen_ai.operation.name") in _AROUND_CALLS


def _messages(attributes: Fields, events: list[Fields]) -> tuple[list[Message], Any]:
    """The request's messages, and the response."""
    request: list[Any] = []
    response: list[Any] = []
    if _INPUT in attributes or _OUTPUT in attributes:
        request = _listed(attributes.get(_INPUT), "tool")
        response = _listed(attributes.get(_OUTPUT), "assistant")
    elif numbered := [match for match in map(_NUMBERED.fullmatch, attributes) if match]:
        messages: dict[tuple[str, str], Fields] = {}
        for match in sorted(numbered, key=lambda match: int(match[2])):
            messages.setdefault((match[1], match[2]), {})[match[3]] = attributes[match[0]]
        request = [{"role": "user"} | fields for (side, _), fields in messages.items() if side == "prompt"]
        response = [fields | {"role": "assistant"} for (side, _), fields in messages.items() if side != "prompt"]
    else:
        for event in events:
            if name := _EVENT.fullmatch(_event_name(event)):
                body = _attributes(event)
                body = parsed(body.get("gen_ai.event.content")) or body
                message = parsed(body.get("message", body))
                message = message if isinstance(message, dict) else {"content": message}
                said = message | {"role": name[1] or "assistant", "content": message.get("content")}
                (request if name[1] else response).append(said)
    if response and all(isinstance(item, dict) and not (item.get("parts") or item.get("content")) for item in request):
        request = [Message("tool", unreadable="a request that was not logged")]
    system = [{"role": "system", "content": parsed(attributes[_SYSTEM])}] if _SYSTEM in attributes else []
    return read_messages([*system, *request]) or [], read_messages(response)


def _listed(messages: Any, role: str) -> list[Any]:
    """Exporters cut a long attribute short."""
    items = parsed(messages) or []
    return items if isinstance(items, list) else [Message(role, unreadable="a list of messages that is cut short")]


def _columns(span: Fields, attributes: Fields) -> Fields:
    bulky = ("attributes", "events", "body", "context")
    columns = {name: value for name, value in span.items() if name not in bulky and "gen_ai." not in name}
    own = {name: value for name, value in attributes.items() if "." in name and not name.startswith(_CONTENT)}
    ids = {
        "conversation_id": attributes.get("gen_ai.conversation.id") or attributes.get("session.id"),
        "trace_id": None if "traceid" in span else _id_of(span, "trace"),
    }
    return columns | {"attributes": own} | {name: value for name, value in ids.items() if value}
