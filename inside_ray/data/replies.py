"""The text of a model's reply, as chat APIs give it: in a message, in content parts, or streamed in chunks."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from inside_ray.data import chats
from inside_ray.data.record import Record

_DELTAS = (None, "response.output_text.delta")  # the Responses API streams thoughts and tool calls as well


def with_reply(record: Record, key: str | None) -> Record:
    """Where the column holds a reply, also one that a cell spells out, it becomes that reply's text."""
    value = record.get(key)
    if isinstance(value, str) and record.lists is not False and re.match(r"\s*(\[\s*)?\{", value):
        value = record.parsed(key)
    text = reply_text(record, value)
    return record if text is None else record.with_values({str(key): text})


def reply_text(record: Record, value: Any) -> str | None:
    """None if the value is no reply. Empty if it is one with no answer, such as a call of a tool."""
    if isinstance(value, dict):
        return _of_object(record, value)
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return _of_list(record, value)
    return None


def streamed(chunks: Sequence[str]) -> str:
    """Some streams give, each time, all of the text so far."""
    filled = list(filter(None, chunks))
    grows = all(len(later) > len(earlier) and later.startswith(earlier) for earlier, later in pairwise(filled))
    return filled[-1] if grows and len(filled) > 2 else "".join(filled)


def _of_object(record: Record, reply: dict[str, Any]) -> str | None:
    if message := chats.as_message(reply):
        return chats.answer_of(record, message)
    if chats.is_text_part(reply):
        return chats.content_text(record, [reply])
    if _has_choices(reply):
        first: dict[str, Any] = next((choice for choice in reply["choices"] if _is_first(choice)), {})
        return first["text"] if isinstance(first.get("text"), str) else _of_object(record, first) or ""
    if isinstance(delta := reply.get("delta"), dict):
        return chats.content_text(record, delta.get("content", delta.get("text")))
    if isinstance(delta, str) and reply.get("type") in _DELTAS:
        return delta
    inner = next((reply[name] for name in ("message", "messages", "output") if name in reply), None)
    return reply_text(record, inner)


def _has_choices(reply: dict[str, Any]) -> bool:
    """Those of OpenAI's API, and not those of a quiz that a model wrote as JSON."""
    choices = reply.get("choices")
    if not isinstance(choices, list) or not all(isinstance(choice, dict) for choice in choices):
        return False
    return len(choices) < 2 or not {"index", "message", "delta"}.isdisjoint(choices[0])


def _is_first(choice: dict[str, Any]) -> bool:
    return str(choice.get("index", 0)) == "0"


def _of_list(record: Record, items: list[dict[str, Any]]) -> str | None:
    if chunks := [item for item in items if "delta" in item or _has_choices(item)]:
        return "".join(_of_object(record, chunk) or "" for chunk in chunks)
    items = [_unwrapped(item) for item in items if _is_first(item) or "message" not in item]
    messages = list(map(chats.as_message, items))
    if not any(messages):
        if not any(chats.is_text_part(item) or chats.is_call(item) for item in items):
            return None
        return "" if any(map(chats.is_call, items)) else chats.content_text(record, items)
    if not all(messages):  # the Responses API lists thoughts and calls among its messages
        return _of_object(record, items[-1]) or ""
    turns = [message for message in messages if message]
    if all(turn.role == "assistant" for turn in turns):
        texts = [chats.answer_of(record, turn) for turn in turns]
        if any(turn.is_chunk for turn in turns) or any(text != text.strip(" ") for text in texts):
            return "" if any(turn.calls for turn in turns) else "".join(texts)
    return chats.chat_of(record, turns, answered=True).answer or ""


def _unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    """The message of a choice, or of a stream's event."""
    return next((item[name] for name in ("message", "item") if isinstance(item.get(name), dict)), item)
