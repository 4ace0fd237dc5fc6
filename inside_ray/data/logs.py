"""Finds the conversation in a file's record: a list of messages, or a request beside its response."""

from dataclasses import dataclass
from typing import Any

from inside_ray.data.columns import names_of
from inside_ray.data.conversations import check_limits
from inside_ray.data.messages import Message, is_message, parsed, read_messages
from inside_ray.data.record import Record, column_key
from inside_ray.data.replies import answer_in, reply_messages

CONVERSATION_IDS = ("conversation_id", "conversationid", "session_id", "sessionid", "thread_id", "chat_id")
TRACED_REQUEST, TRACED_RESPONSE = "each call's request", "its response"
_REQUESTS = (*names_of("question"), "inputs", "request", "input_messages", "chat")
_OTHER_RESPONSES = ("outputs", "output_messages", "choices", "reply")
_DIALOGUES = ("conversation", "conversations", "dialogue", "dialog", "transcript")  # beside a text, they are its source
_RESPONSES = tuple(dict.fromkeys([TRACED_RESPONSE, *names_of("answer", "text"), *_OTHER_RESPONSES]))
_SYSTEM = ("system", "instructions", "system_prompt")
_INSIDE = ("messages", "input", "body", "kwargs", "args")
_MOST_LEVELS = 4


@dataclass(frozen=True)
class Log:
    column: str
    request: list[Message]  # or the whole conversation
    response: list[Message] | None
    response_column: str | None
    system_column: str | None
    response_id: str | None  # this and the next link the Responses API's calls
    previous_id: str | None

    @property
    def messages(self) -> list[Message]:
        return [*self.request, *(self.response or ())]


def find_log(record: Record, *, answered: bool = True) -> Log | None:
    """A plain question comes first, where it makes a whole row. Elsewhere it may be a prompt's name."""
    response_column = record.named.get("text") or record.named.get("answer") or _response_column(record)
    response = _cell(record, response_column)
    named = record.named.get("question")
    columns = [named] if named else [key for key in _REQUESTS if record.has(key)]
    if not named and not response_column:
        columns += filter(record.has, _DIALOGUES)
    is_whole = not answered or (response_column and any(map(record.has, names_of("context"))))
    for column in columns:
        value = _cell(record, column)
        if column == "input" and isinstance(value, str) and _is_responses_call(record, response):
            value = [{"role": "user", "content": value}]
        if (request := request_messages(value)) is not None or (column == "messages" and value in (None, "", [])):
            break
        if is_whole and value and column in names_of("question") and not isinstance(value, dict):
            return None
    else:
        return None
    request = request or []
    system_column = next(filter(record.has, _SYSTEM), None)
    request = [*_system(_cell(record, system_column)), *request]
    replies = None
    if response_column and response_column != "summary":  # a summary is no turn
        request, replies = exchange(request, response if response_column == "choices" else record.get(response_column))
    places = [place for place in (response, value, record.values) if isinstance(place, dict)]
    ids = (str(place.get("id")) for place in places)
    log = Log(
        column,
        request,
        replies,
        response_column,
        system_column,
        next((name for name in ids if name.startswith("resp")), None),
        next((str(name) for place in places if (name := place.get("previous_response_id"))), None),
    )
    check_limits(record, log.messages)
    return log


def request_messages(value: Any, level: int = 0) -> list[Message] | None:
    """Of a list of messages, or of a call's arguments that hold one."""
    if isinstance(value, list) and (messages := read_messages(value)) is not None:
        return messages
    if is_message(value):
        return read_messages([value])
    if level == _MOST_LEVELS or not isinstance(value, dict | list):
        return None
    if isinstance(value, list):
        return request_messages(value[0], level + 1) if len(value) == 1 else None
    inner = [value[key] for key in _INSIDE if key in value]
    if isinstance(value.get("input"), str) and ("model" in value or "instructions" in value):
        inner = [[{"role": "user", "content": value["input"]}]]
    for messages in (request_messages(candidate, level + 1) for candidate in inner):
        if messages is not None:
            return [*_system(next(filter(None, map(value.get, _SYSTEM)), None)), *messages]
    return None


def question_in(value: Any) -> str | None:
    """Of an application's arguments: by its name, or else the only one that is no passage."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        return value if isinstance(value, str) else None
    fields = {column_key(name): inner for name, inner in value.items() if inner not in (None, "", [], {})}
    others = [name for name in fields if name not in (*names_of("context", "source"), "samples")]
    key = next((name for name in names_of("question") if name in fields), others[0] if len(others) == 1 else "")
    return question_in(fields.get(key))


def exchange(request: list[Message], response: Any) -> tuple[list[Message], list[Message]]:
    """The messages of each. An agent's response repeats the conversation, and may know more of it."""
    value = parsed(response)
    replies = reply_messages(value)
    if replies is None:
        text = answer_in(value if isinstance(value, dict) else response)
        text = text or (str(response) if isinstance(response, str | int | float) else "")
        is_strange = bool(value) and not text and isinstance(value, dict | list)
        replies = [Message("assistant", text, unreadable="an object with no text" if is_strange else None)]
    if asked := [at for at, message in enumerate(replies) if message.role == "user"]:
        request = [*(message for message in request if message.role == "system"), *replies[: asked[-1] + 1]]
        replies = replies[asked[-1] + 1 :]
    if request and request[-1].role == "assistant" and not request[-1].calls:
        request = request[:-1]  # the response stands in its place
    if not any(message.role == "assistant" for message in replies):
        replies = [*replies, Message("assistant")]
    return request, replies


def call_record(record: Record, request: list[Message], response: list[Message] | None) -> Record:
    """Whatever an export calls them, `find_log` finds them."""
    record = record.with_column("question", TRACED_REQUEST, request or [Message("user")])
    return record.with_values({TRACED_RESPONSE: response})


def _response_column(record: Record) -> str | None:
    return next((key for key in _RESPONSES if record.has(key) and key not in record.named.values()), None)


def _cell(record: Record, key: str | None) -> Any:
    value = parsed(record.get(key))
    return {"choices": value} if key == "choices" else value


def _is_responses_call(record: Record, response: Any) -> bool:
    """Its input may be a plain text."""
    items = response.get("output") if isinstance(response, dict) else response
    if record.has("instructions", "output") or record.has("previous_response_id"):
        return True
    return isinstance(items, list) and any(isinstance(item, dict) and item.get("type") == "message" for item in items)


def _system(content: Any) -> list[Message]:
    if not content:
        return []
    messages = read_messages(content) if isinstance(content, list) else None
    return messages or read_messages([{"role": "system", "content": content}]) or []
