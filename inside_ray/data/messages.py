"""One message of a chat, as OpenAI, Anthropic, OpenTelemetry or LangChain writes it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from inside_ray.data.literals import Abridged, parse_literal
from inside_ray.data.passages import NO_ORIGIN, Passage, is_document, origin_of, text_of
from inside_ray.data.record import as_json

ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user", "tool": "tool", "function": "tool"}
ROLES |= dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant")

# The types of parts, and of the Responses API's items.
_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_ABOUT_TOOLS = ("function", "tool_reference", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
_CALL = re.compile(r"(\w+_)?(tool_use|call|call_chunk)")
_RESULT = re.compile(r"(\w+_)?(tool_result|call_output|call_response)")
_HOSTED = ("file_search_call", "web_search_call", "code_interpreter_call", "mcp_call")  # each holds its result
_RESULT_KEYS = ("content", "output", "outputs", "response", "result", "results", "server_tool_call_response", "error")
_DOCUMENTS = ("document", "search_result", "text-plain")
_MEDIA = re.compile(r"(input_)?(image|image_url|audio|video|file)|blob|uri|computer_screenshot")


@dataclass(frozen=True)
class Message:
    role: str  # system, user, assistant or tool
    text: str = ""
    passages: tuple[Passage, ...] = ()  # a tool's result, or attached documents
    calls: bool = False  # it calls a tool
    unreadable: str | None = None  # the kind of a part that is no text
    is_chunk: bool = False  # of a stream


def parsed(value: Any) -> Any:
    """Where a text spells out a list or an object, that."""
    if isinstance(value, str) and re.match(r"\s*[\[{]", value):
        with suppress(Abridged):
            return parse_literal(value.strip())
    return value


def read_messages(items: list[Any]) -> list[Message] | None:
    """None unless one of them is a message. Any other item is then an unreadable one."""
    if len(items) == 1 and isinstance(items[0], list) and not is_message(items[0]):
        items = items[0]  # LangChain's chat models take a batch of logs
    if not any(isinstance(item, Message) or is_message(item) or _is_item(item) for item in items):
        return None
    return [message for item in items for message in _messages_of(item)]


def is_message(item: Any) -> bool:
    return _with_role(item) is not None


def is_part(part: Any) -> bool:
    """Whether it is a text or a call, as in the content of a reply."""
    kind = _kind(part)
    return (kind in _TEXTS and ("text" in part or "refusal" in part)) or bool(_CALL.fullmatch(kind))


def _kind(part: Any) -> str:
    return str(part.get("type") or "") if isinstance(part, dict) else ""


def _is_item(item: Any) -> bool:
    """The Responses API lists thoughts, calls and their results among its messages."""
    kind = _kind(item)
    return kind in _THOUGHTS or bool(_CALL.fullmatch(kind) or _RESULT.fullmatch(kind))


def _with_role(item: Any) -> dict[str, Any] | None:
    """Its fields, with one of our roles. LangChain also writes a message as a pair, or inside a wrapper."""
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str):
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return None
    if isinstance(item.get("kwargs"), dict) and isinstance(item.get("id"), list) and item["id"]:
        item = {"type": item["id"][-1], **item["kwargs"]}
    elif item.keys() == {"type", "data"} and isinstance(item["data"], dict):
        item = {"type": item["type"], **item["data"]}
    name = str(item.get("role") or item.get("type")).strip().lower()
    role = ROLES.get(name.removesuffix("chunk").removesuffix("message"))
    if not role or not ("role" in item or "content" in item):
        return None
    return item | {"role": role, "is_chunk": name.endswith("chunk")}


def _messages_of(item: Any) -> list[Message]:
    """Several, where tools' results stand inside a message."""
    if isinstance(item, Message):
        return [item]
    fields = _with_role(item)
    if fields is None:
        if isinstance(item, dict) and item.get("role"):
            return [Message("tool", unreadable=f"the role {str(item['role'])[:40]}")]
        return list(_part("assistant" if _is_item(item) else "tool", item, is_item=True))
    role = fields["role"]
    keys = (key for key in ("content", "parts", "refusal", "text") if fields.get(key) not in (None, "", []))
    content = fields.get(next(keys, ""))
    if isinstance(audio := fields.get("audio"), dict) and not content:
        content = audio.get("transcript") or {"type": "audio"}
    if role == "tool":
        return list(_results(content))
    if isinstance(content, dict) and role != "assistant" and not _kind(content):
        content = as_json(content)
    parts = content if isinstance(content, list) else [content]
    pieces = [piece for part in parts for piece in _part(role, part)] or [Message(role)]
    more = fields.get("additional_kwargs")
    places = (fields, more) if isinstance(more, dict) else (fields,)
    if any(place.get(key) for place in places for key in ("tool_calls", "invalid_tool_calls", "function_call")):
        pieces.append(Message(role, calls=True))
    # Citations cut a sentence into parts.
    gap = "" if any(isinstance(part, dict) and part.get("citations") for part in parts) else "\n"
    runs = groupby(pieces, key=lambda piece: piece.role)
    return [replace(merged(list(run), gap), is_chunk=fields["is_chunk"]) for _, run in runs]


def merged(pieces: list[Message], gap: str) -> Message:
    return Message(
        pieces[0].role,
        gap.join(piece.text for piece in pieces if piece.text),
        tuple(passage for piece in pieces for passage in piece.passages),
        any(piece.calls for piece in pieces),
        next((piece.unreadable for piece in pieces if piece.unreadable), None),
    )


def _part(role: str, part: Any, *, is_item: bool = False) -> Iterator[Message]:
    """A call's arguments and a thought are the assistant's own words, and no answer."""
    kind = _kind(part)
    if not isinstance(part, dict):
        if is_item or isinstance(part, list | bytes):
            yield Message(role, unreadable="an item that is no message")
        elif part is not None:
            yield Message(role, str(part))
    elif kind in (*_THOUGHTS, *_ABOUT_TOOLS) or part.get("thought"):
        return
    elif kind in _HOSTED or _RESULT.fullmatch(kind):
        values = [part[key] for key in _RESULT_KEYS if part.get(key) is not None]
        if kind in _HOSTED:
            yield Message("assistant", calls=True)
        if kind.endswith("search_call") and not values and part.get("status") != "failed":
            yield Message("tool", unreadable=f"a {kind} whose results were not logged")
        yield from _results(values[0] if values else None)
    elif _CALL.fullmatch(kind):
        yield Message("assistant", calls=True)
    elif kind in _DOCUMENTS:
        yield _document(role, part)
    elif not is_item and kind in ("", *_TEXTS) and (texts := _texts(part)):
        yield Message(role, texts[0])
    else:
        yield Message(role, unreadable=f"a part of the type {kind[:40]}" if kind else "a part with no text")


def _texts(part: dict[str, Any]) -> list[str]:
    return [part[key] for key in ("text", "content", "refusal") if isinstance(part.get(key), str)]


def _document(role: str, part: dict[str, Any]) -> Message:
    source = part.get("source")
    content = part.get("content") or part.get("text")
    if isinstance(source, dict):
        content = source.get("data") if source.get("type") == "text" else source.get("content")
    blocks = content if isinstance(content, list) else [content]
    whole = merged([Message(role), *(piece for block in blocks for piece in _part(role, block))], "\n")
    if not content:
        return Message(role, unreadable="a document that is no text")
    document = {"text": whole.text} | vars(origin_of(part))
    return Message(
        role, passages=tuple(filter(None, [_plain(document), part.get("context")])), unreadable=whole.unreadable
    )


def _results(result: Any) -> Iterator[Message]:
    """What a tool gave back, which may be an error: parts, documents, a text or a record."""
    value = parsed(result)
    items = value if isinstance(value, list) else [value]
    if result is None:
        yield Message("tool")
    elif any(map(_is_block, items)):
        for item in items:
            yield from _block(item) if _is_block(item) else _results(item)
    elif _are_documents(value):
        yield Message("tool", passages=tuple(map(_plain, value)))
    elif isinstance(value, dict) and (keys := [key for key in value if _are_documents(value[key])]):
        rest = {key: inner for key, inner in value.items() if key not in (*keys, "query")}
        documents = [_plain(document) for key in keys for document in value[key]]
        yield Message("tool", passages=(*documents, *([as_json(rest)] if rest else [])))
    elif isinstance(result, list) and all(isinstance(item, str) for item in result):
        yield Message("tool", passages=tuple(result))
    else:
        yield Message("tool", passages=(result if isinstance(result, str) else as_json(result),))


def _is_block(item: Any) -> bool:
    """A record may have a `type` of its own, even `file` or `document`."""
    kind = _kind(item)
    if kind in (*_TEXTS, *_DOCUMENTS, "web_fetch_result"):
        return bool(_texts(item)) or any(isinstance(item.get(key), dict | list) for key in ("source", "content"))
    if _MEDIA.fullmatch(kind):
        data = ("source", "data", "base64", "content", "url", "uri", "image_url", "file_id", "file_data", "file_url")
        return any(map(item.get, (*data, kind)))
    return bool(kind) and bool(kind in _ABOUT_TOOLS or _RESULT.fullmatch(kind) or "encrypted_content" in item)


def _block(block: dict[str, Any]) -> Iterator[Message]:
    if _kind(block) == "web_fetch_result" and isinstance(block["content"], dict):
        block = block["content"] | {"url": block.get("url")}
    for piece in _part("tool", block):
        yield from _results(piece.text) if piece.text else [piece]


def _are_documents(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_document, value))


def _plain(document: Any) -> Passage:
    origin = origin_of(document)
    return text_of(document) if origin == NO_ORIGIN else {"text": text_of(document)} | vars(origin)
