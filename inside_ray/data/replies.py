"""A model's reply, as chat APIs and chains give it: in a message, in content parts, or streamed in chunks."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from inside_ray.data.columns import names_of
from inside_ray.data.conversations import Chat
from inside_ray.data.messages import Message, is_message, is_part, merged, read_messages
from inside_ray.data.record import Record

ANSWERS = tuple(dict.fromkeys(["answer", "response", "summary", *names_of("answer"), "result", "content", "text"]))
_DELTAS = (None, "response.output_text.delta")  # the Responses API streams thoughts and tool calls as well
_INSIDE = ("message", "messages", "output", "generations", "body")


def with_reply(record: Record, key: str | None) -> Record:
    """Where the column holds a reply, also one that a cell spells out, it becomes that reply's text."""
    value = record.get(key)
    if isinstance(value, str) and record.lists is not False and re.match(r"\s*(\[\s*)?\{", value):
        value = record.parsed(key)
    text = reply_text(value)
    return record if text is None else record.with_values({str(key): text})


def reply_text(value: Any) -> str | None:
    """None if the value is no reply. Empty if it is one with no answer, such as a call of a tool."""
    messages = reply_messages(value)
    return None if messages is None else Chat.of(messages, answered=True).answer or ""


def reply_messages(value: Any) -> list[Message] | None:
    """None if the value is no reply. An agent's reply holds its whole log."""
    if isinstance(value, dict):
        return _of_object(value)
    if isinstance(value, list) and value and isinstance(value[0], Message):
        return value
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain's batch of one
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return _of_list(value)
    return None


def answer_in(value: Any) -> str:
    """In what an application returns. Of the fields that may hold it, the first counts even where it is null."""
    if isinstance(value, list) and all(isinstance(chunk, str | None) for chunk in value):
        return _streamed(value)
    if isinstance(value, dict) and not is_message(value) and not isinstance(value.get("output"), list):
        if name := next((name for name in ANSWERS if name in value), None):
            return answer_in(value[name])
        if isinstance(value.get("message"), str):
            return str(value["message"])
    if isinstance(value, dict) and "output" in value and reply_messages(value) is None:
        return answer_in(value["output"])
    return value if isinstance(value, str) else reply_text(value) or ""


def _streamed(chunks: Sequence[str]) -> str:
    """Some streams give, each time, all of the text so far."""
    filled = list(filter(None, chunks))
    grows = all(len(later) > len(earlier) and later.startswith(earlier) for earlier, later in pairwise(filled))
    return filled[-1] if grows and len(filled) > 2 else "".join(filled)


def _said(content: Any) -> list[Message] | None:
    return read_messages([{"role": "assistant", "content": content}])


def _of_object(reply: dict[str, Any]) -> list[Message] | None:
    if is_message(reply):
        return read_messages([reply])
    if is_part(reply):
        return _said([reply])
    if _has_choices(reply):
        first: dict[str, Any] = next((choice for choice in reply["choices"] if _is_first(choice)), {})
        return _said(first["text"]) if isinstance(first.get("text"), str) else _of_object(first) or []
    if isinstance(delta := reply.get("delta"), dict):
        return _said(delta.get("content", delta.get("text")))
    if isinstance(delta, str) and reply.get("type") in _DELTAS:
        return _said(delta)
    return reply_messages(next((reply[name] for name in _INSIDE if name in reply), None))


def _has_choices(reply: dict[str, Any]) -> bool:
    """Those of OpenAI's API, and not those of a quiz that a model wrote as JSON."""
    choices = reply.get("choices")
    if not isinstance(choices, list) or not all(isinstance(choice, dict) for choice in choices):
        return False
    return len(choices) < 2 or not {"index", "message", "delta"}.isdisjoint(choices[0])


def _is_first(choice: dict[str, Any]) -> bool:
    return str(choice.get("index", 0)) == "0"


def _of_list(items: list[dict[str, Any]]) -> list[Message] | None:
    if chunks := [item for item in items if "delta" in item or _has_choices(item)]:
        return _said("".join(reply_text(chunk) or "" for chunk in chunks))
    items = [_unwrapped(item) for item in items if _is_first(item) or "message" not in item]
    if not any(map(is_message, items)):
        return _said(items) if any(map(is_part, items)) else None
    messages = read_messages(items) or []
    is_stream = any(message.text != message.text.strip(" ") for message in messages)
    if is_stream and all(message.role == "assistant" for message in messages):
        return [merged(messages, "")]
    return messages


def _unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    """The message of a choice, or of a stream's event."""
    return next((item[name] for name in ("message", "item") if isinstance(item.get(name), dict)), item)
