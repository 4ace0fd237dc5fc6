"""OpenAI-style chat logs: a list of messages, each with a `role` and its `content`."""

import re
from dataclasses import dataclass
from typing import Any

from inside_ray.data.record import MAX_TURNS, Record, as_json, joined

# The names under which a log's parts stand among the record's columns.
QUESTION, ANSWER, TOOL_RESULTS, EARLIER_TURNS = "last_user_turn", "last_assistant_turn", "tool_results", "earlier_turns"
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= {"assistant": "assistant", "ai": "assistant", "tool": "tool", "function": "tool"}
Turn = tuple[str, str]  # a role and its text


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
        """All that came between the question and the answer."""
        return [text for role, text in self.earlier[self._asked + 1 :] if role != "system"]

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
    value = record.values.get(key or "")
    return isinstance(value, list) or (isinstance(value, str) and bool(re.match(r"\s*\[\s*\{", value)))


def read_chat(record: Record, key: str | None, *, answered: bool) -> Chat | None:
    """None if the column holds no log. Unless it is `answered`, a log that ends with the user is all prompt."""
    messages = record.items(key)
    if not messages or not all(isinstance(one, dict) and ("role" in one or "content" in one) for one in messages):
        return None
    if len(messages) > MAX_TURNS:
        raise record.error(f"{key} is past the limit of {MAX_TURNS:,} turns")
    turns: list[Turn] = []
    for message in messages:
        role, text = _role(record, message), _content(record, message.get("content"))
        if turns and turns[-1][0] == role != "tool" and text:
            turns[-1] = role, f"{turns[-1][1]}\n\n{text}"
        elif text or not message.get("tool_calls"):
            turns.append((role, text))
    replies = [at for at, (role, _) in enumerate(turns) if role == "assistant"]
    if not replies or not (answered or replies[-1] == len(turns) - 1):
        return Chat(turns, None)
    return Chat(turns[: replies[-1]], turns[replies[-1]][1])


def _role(record: Record, message: dict[str, Any]) -> str:
    name = str(message.get("role") or message.get("type")).strip().lower()
    if name not in _ROLES:
        raise record.error(f"a message has the unknown role {name[:60]!r}. Use one of: {', '.join(_ROLES)}")
    return _ROLES[name]


def _content(record: Record, content: Any) -> str:
    if not isinstance(content, list):
        return record.as_text(as_json(content) if isinstance(content, dict) else content, "a message")
    texts = []
    for part in content:
        if (text := part.get("text") if isinstance(part, dict) else part) is None:
            record.readout.warn("parts", f"{record.where}: a part of a message is no text, and is not in the prompt")
        else:
            texts.append(record.as_text(text, "a message"))
    return record.as_text("\n".join(texts), "a message")
