"""A conversation's answers, each with what the assistant was given before it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from inside_ray.data.messages import Message, merged, read_messages
from inside_ray.data.passages import Passage, text_of
from inside_ray.data.reasoning import opened_by_reply
from inside_ray.data.record import MAX_FIELD_CHARACTERS, MAX_TURNS, Record, joined
from inside_ray.data.stated import read_user
from inside_ray.errors import InsideRayError

# Every answer's row holds its whole source, so a conversation's rows grow with the square of its length.
MAX_CONVERSATION_CHARACTERS = 20_000_000
_CLOSING = {  # the words of a last turn that needs no reply
    *("thanks", "thank", "thx", "you", "very", "so", "much", "a", "lot", "many", "cheers", "danke", "merci", "gracias"),
    *("ok", "okay", "great", "good", "perfect", "nice", "cool", "got", "it", "bye", "goodbye"),
}


@dataclass(frozen=True)
class Given:
    """Tools' results, the system prompt and what the user stated; and the user's last message."""

    passages: tuple[Passage, ...]
    question: str | None
    unreadable: str | None = None  # why an answer cannot be checked against it


@dataclass(frozen=True)
class Turn:
    given: Given
    text: str


def given_for_reply(messages: Sequence[Any]) -> Given:
    """The source and the question of the answer that follows these messages."""
    if (read := read_messages(list(messages))) is None:
        return Given((), None, "the messages cannot be read")
    try:
        check_limits(Record("the request", {}), read)
    except InsideRayError as error:
        return Given((), None, str(error))
    return given_after(read)


def given_after(messages: Iterable[Message]) -> Given:
    source = _Source()
    for message in by_speaker(messages):
        source.add(message)
    return source.given()


def turns_of(messages: Iterable[Message]) -> Iterator[Turn]:
    """One for each of the assistant's turns, but for a call of a tool that has no text."""
    source = _Source()
    characters = 0
    for message in by_speaker(messages):
        if is_answer(message):
            given = source.given()
            characters += source.characters if given.passages else 0
            if characters > MAX_CONVERSATION_CHARACTERS:
                limit = f"{MAX_CONVERSATION_CHARACTERS:,} characters"
                given = Given((), given.question, f"its conversation's sources, over all turns, are past {limit}")
            if message.unreadable:
                given = replace(given, unreadable=f"the answer has {message.unreadable}, which cannot be read")
            yield Turn(given, without_thought(message.text))
        source.add(message)


def is_answer(message: Message) -> bool:
    return message.role == "assistant" and bool(without_thought(message.text).strip() or not message.calls)


def without_thought(text: str) -> str:
    marks = opened_by_reply(text)
    return text.partition(marks.closing)[2].lstrip() if marks else text


class _Source:
    def __init__(self) -> None:
        self.characters = 0
        self._passages: dict[str, Passage] = {}
        self._question: str | None = None
        self._unreadable: str | None = None

    def add(self, message: Message) -> None:
        if message.role == "assistant":
            return
        texts: list[Passage] = [message.text]
        if message.role == "user" and message.text.strip():
            texts, self._question = read_user(message.text)
        for passage in (*message.passages, *texts):
            if (text := text_of(passage)).strip() and text not in self._passages:
                self._passages[text] = passage
                self.characters += len(text)
        if message.unreadable and not self._unreadable:
            self._unreadable = f"the conversation has {message.unreadable}, which cannot be read"

    def given(self) -> Given:
        question = self._question or None
        if self.characters > MAX_FIELD_CHARACTERS:
            return Given((), question, f"its source is past the limit of {MAX_FIELD_CHARACTERS:,} characters")
        return Given(tuple(self._passages.values()), question, self._unreadable)


def by_speaker(messages: Iterable[Message]) -> list[Message]:
    """A speaker's messages in a row are one turn, which ends with a call of a tool."""
    runs: list[list[Message]] = []
    for message in messages:
        if runs and runs[-1][-1].role == message.role and not (runs[-1][-1].calls and message.text):
            runs[-1].append(message)
        else:
            runs.append([message])
    return [merged(run, "" if run[0].is_chunk else "\n\n") for run in runs]


def check_limits(record: Record, messages: Sequence[Message]) -> None:
    if len(messages) > MAX_TURNS:
        raise record.error(f"the conversation is past the limit of {MAX_TURNS:,} turns")
    for message in messages:
        for passage in (message.text, *message.passages):
            for text in [passage] if isinstance(passage, str) else passage.values():
                record.as_text(text, "a message")


@dataclass(frozen=True)
class Chat:
    """A conversation's last answer, as `score` and `eval` ask a model for it again."""

    earlier: list[Message]  # all that stands before the answer
    answer: str | None

    @classmethod
    def of(cls, messages: Iterable[Message], *, answered: bool) -> "Chat":
        """A log that ends in a question or among its tools has no answer: an earlier reply never stands in for it.

        Where it is `answered`, the user's thanks may follow the answer.
        """
        turns = by_speaker(messages)
        last = max((at for at, turn in enumerate(turns) if turn.role == "assistant"), default=None)
        if last is None or turns[last].calls:
            return cls(turns, None)
        after = turns[last + 1 :]
        if after and not (answered and all(map(_needs_no_reply, after))):
            return cls(turns, None)
        return cls(turns[:last], turns[last].text)

    @property
    def system(self) -> str | None:
        return joined(turn.text for turn in self.earlier if turn.role == "system") or None

    @property
    def unreadable(self) -> str | None:
        kinds = (turn.unreadable for turn in self.earlier if turn.unreadable)
        return next((f"the conversation has {kind}, which cannot be read" for kind in kinds), None)

    @property
    def _asked(self) -> int:
        return max((at for at, turn in enumerate(self.earlier) if turn.role == "user"), default=len(self.earlier))

    @property
    def question(self) -> str:
        return joined(turn.text for turn in self.earlier[self._asked : self._asked + 1])

    @property
    def tool_results(self) -> list[str]:
        """Those from the question on, with its documents. What the assistant says on its way is no evidence."""
        return [text_of(passage) for turn in self.earlier[self._asked :] for passage in turn.passages]

    @property
    def history(self) -> tuple[tuple[str, str], ...]:
        """What the user or a tool said, and the assistant's reply."""
        pairs: list[tuple[str, str]] = []
        said: list[str] = []
        for turn in self.earlier[: self._asked]:
            if is_answer(turn) or (turn.role == "assistant" and turn.text):
                pairs.append((joined(said), joined([turn.text])))
                said = []
            elif turn.role in ("user", "tool"):
                said += [*map(text_of, turn.passages), turn.text]
        return (*pairs, (joined(said), "")) if said else tuple(pairs)


def _needs_no_reply(turn: Message) -> bool:
    words = set(re.findall(r"\w+|\?", turn.text.lower()))
    return turn.role == "system" or (turn.role == "user" and bool(turn.text.strip()) and words <= _CLOSING)
