"""Chat logs: a list of messages, each with a `role` and its `content`, as OpenAI's API and LangChain have them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inside_ray.data.record import MAX_TURNS, Record, as_json, joined

# The names under which a log's parts stand among the record's columns.
QUESTION, ANSWER, TOOL_RESULTS, EARLIER_TURNS = "last_user_turn", "last_assistant_turn", "tool_results", "earlier_turns"
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= {"assistant": "assistant", "ai": "assistant", "tool": "tool", "function": "tool"}
_CALLS = ("tool_use", "tool_call", "function_call")
_TEXT_PARTS = ("text", "input_text", "output_text")
_CLOSING = {  # the words of a last turn that needs no reply
    *("thanks", "thank", "thx", "you", "very", "so", "much", "a", "lot", "many", "cheers", "danke", "merci", "gracias"),
    *("ok", "okay", "great", "good", "perfect", "nice", "cool", "got", "it", "bye", "goodbye"),
}
Turn = tuple[str, str]  # a role and its text


@dataclass(frozen=True)
class Message:
    role: str  # as it is spelt, if it is none that we know
    content: Any
    calls: bool = False  # it calls a tool, so its text is no answer yet
    is_chunk: bool = False  # of a stream


@dataclass(frozen=True)
class Chat:
    earlier: list[Turn]  # all that stands before the answer
    answer: str | None

    @property
    def system(self) -> str | None:
        return joined(text for role, text in self.earlier if role == "system") or None

    @property
    def _asked(self) -> int:
        return max((at for at, (role, _) in enumerate(self.earlier) if role == "user"), default=len(self.earlier))

    @property
    def question(self) -> str:
        return joined(text for _, text in self.earlier[self._asked : self._asked + 1])

    @property
    def tool_results(self) -> list[str]:
        """Those between the question and the answer. What the assistant says on its way is no evidence."""
        return [text for role, text in self.earlier[self._asked + 1 :] if role == "tool"]

    @property
    def history(self) -> tuple[tuple[str, str], ...]:
        """What the user or a tool said, and the assistant's reply."""
        pairs: list[tuple[str, str]] = []
        said: list[str] = []
        for role, text in self.earlier[: self._asked]:
            if role == "assistant":
                pairs.append((joined(said), joined([text])))
                said = []
            elif role != "system":
                said.append(text)
        return (*pairs, (joined(said), "")) if said else tuple(pairs)

    @property
    def transcript(self) -> list[str]:
        return [f"{role.title()}: {text}" for role, text in self.earlier]


def may_be_log(record: Record, key: str | None) -> bool:
    """A quick look, which most questions fail."""
    value = record.get(key)
    return isinstance(value, list) or (isinstance(value, str) and bool(re.match(r"\s*\[\s*\{", value)))


def read_chat(record: Record, key: str | None, *, answered: bool) -> Chat | None:
    """None if the column holds no log."""
    items = record.items(key) or []
    if len(items) == 1 and isinstance(items[0], list) and not as_message(items[0]):
        items = items[0]  # LangChain's chat models take a batch of logs
    messages = [message for item in items if (message := as_message(item) or _of_unknown_role(item))]
    if not messages or len(messages) < len(items):
        return None
    if len(messages) > MAX_TURNS:
        raise record.error(f"{key} is past the limit of {MAX_TURNS:,} turns")
    return chat_of(record, messages, answered=answered)


def chat_of(record: Record, messages: Sequence[Message], *, answered: bool) -> Chat:
    """A log that ends in a question or among its tools has no answer: an earlier reply never stands in for it.

    Where it is `answered`, the user's thanks may follow the answer.
    """
    runs: list[tuple[str, list[str]]] = []  # a speaker's messages in a row are one turn
    for message in messages:
        if message.role not in _ROLES:
            raise record.error(f"a message has the unknown role {message.role[:60]!r}. Use one of: {', '.join(_ROLES)}")
        text = _text_of(record, message)
        if runs and runs[-1][0] == message.role != "tool" and text:
            runs[-1][1].append(text)
        elif text or not message.calls:
            runs.append((message.role, [text]))
    turns = [(role, "\n\n".join(texts)) for role, texts in runs]
    last = max((at for at, (role, _) in enumerate(turns) if role == "assistant"), default=None)
    if last is None or [message for message in messages if message.role == "assistant"][-1].calls:
        return Chat(turns, None)
    after = turns[last + 1 :]
    if after and not (answered and all(map(_needs_no_reply, after))):
        return Chat(turns, None)
    return Chat(turns[:last], turns[last][1])


def _needs_no_reply(turn: Turn) -> bool:
    role, text = turn
    words = set(re.findall(r"\w+|\?", text.lower()))
    return role == "system" or (role == "user" and bool(text.strip()) and words <= _CLOSING)


def as_message(item: Any) -> Message | None:
    """None unless it has a role that we know. LangChain also writes a message as a pair, or inside a wrapper."""
    if isinstance(item, list) and len(item) == 2:
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return None
    if isinstance(item.get("kwargs"), dict) and isinstance(item.get("id"), list) and item["id"]:
        item = {"type": item["id"][-1], **item["kwargs"]}
    elif item.keys() == {"type", "data"} and isinstance(item["data"], dict):
        item = {"type": item["type"], **item["data"]}
    name = str(item.get("role") or item.get("type")).strip().lower()
    role = _ROLES.get(name.removesuffix("chunk").removesuffix("message"))
    if not role or not ("role" in item or "content" in item):
        return None
    content = item.get("content") or item.get("refusal")
    calls = item.get("tool_calls") or item.get("function_call")
    calls = calls or (isinstance(content, list) and any(map(is_call, content)))
    return Message(role, content, bool(calls), name.endswith("chunk"))


def _of_unknown_role(item: Any) -> Message | None:
    if not isinstance(item, dict) or not ("role" in item or "content" in item):
        return None
    return Message(str(item.get("role") or item.get("type")).strip().lower(), item.get("content"))


def is_call(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _CALLS


def is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_PARTS and "text" in part


def answer_of(record: Record, message: Message) -> str:
    """Empty unless the message is an assistant's answer."""
    return _text_of(record, message) if message.role == "assistant" and not message.calls else ""


def _text_of(record: Record, message: Message) -> str:
    """A tool's result may be a record. An assistant's object is a part, whose JSON is not what it said."""
    content = message.content
    if isinstance(content, dict):
        content = [content] if message.role == "assistant" or is_text_part(content) else as_json(content)
    return content_text(record, content)


def content_text(record: Record, content: Any) -> str:
    """A text, or the text parts of a list. A model's thought is not among them."""
    if not isinstance(content, list):
        return record.as_text(content, "a message")
    texts = []
    for part in content:
        if not isinstance(part, dict):
            texts.append(record.as_text(part, "a message"))
        elif part.get("text") is not None and part.get("type", "text") in _TEXT_PARTS and not part.get("thought"):
            texts.append(record.as_text(part["text"], "a message"))
        else:
            record.readout.warn("parts", f"{record.where}: a part of a message is no text, and is not read")
    return record.as_text("\n".join(texts), "a message")
