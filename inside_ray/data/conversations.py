"""What an assistant was given before each of its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inside_ray.data import chats
from inside_ray.data.passages import Passage
from inside_ray.data.record import Record


@dataclass(frozen=True)
class Given:
    passages: tuple[Passage, ...]
    question: str | None
    unreadable: str | None = None


def given_for_reply(messages: Sequence[Any]) -> Given:
    """The source and the question of the answer that follows these messages."""
    chat = chats.read_chat(Record("the request", {"messages": list(messages)}), "messages", answered=False)
    if not chat:
        return Given((), None, "the messages cannot be read")
    return Given(tuple(text for role, text in chat.earlier if role != "assistant"), chat.question or None)
