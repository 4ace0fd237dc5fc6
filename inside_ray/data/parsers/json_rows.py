"""The rows of a JSON text, one at a time. ijson refuses the NaN that Python writes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any

from inside_ray.data.columns import names_of
from inside_ray.data.literals import JSON
from inside_ray.data.logs import CONVERSATION_IDS
from inside_ray.data.messages import is_message

MAX_VALUE_CHARACTERS = 1_000_000_000
CHUNK_CHARACTERS = 2**16
_OF_TABLES = (*CONVERSATION_IDS, *names_of("question", "answer", "text"))
_FILLED = re.compile(r"[^\s\ufeff]")  # joined files each bring their byte-order mark


def json_rows(file: IO[str], rows_inside: Callable[[dict[str, Any]], Iterable[Any] | None]) -> Iterator[Any]:
    """A list, a table in one object, or one object after another, as `datasets` saves them.

    A list of messages is one row. `rows_inside` gives an object's rows, or None where it is a row itself.
    """
    text = _Window(file)
    while text.peek():
        if text.take("["):
            items = _items(text)
            for first in items:
                is_chat = isinstance(first, dict) and is_message(first) and first.keys().isdisjoint(_OF_TABLES)
                yield from [[first, *items]] if is_chat else chain([first], items)
            continue
        value = text.value()
        rows = rows_inside(value) if isinstance(value, dict) else None
        yield from [value] if rows is None else rows


def _items(text: "_Window") -> Iterator[Any]:
    if text.take("]"):
        return
    yield text.value()
    while text.take(","):
        yield text.value()
    if not text.take("]"):
        raise json.JSONDecodeError("Expecting ',' or ']' before it", "", 0)


class _Window:
    """Holds as much of a file as its next value needs."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that is no space; none at the end."""
        while not (match := _FILLED.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read():
                return ""
        self._at = match.start()
        return match[0]

    def take(self, mark: str) -> bool:
        if is_next := self.peek() == mark:
            self._at += 1
        return is_next

    def value(self) -> Any:
        """An error counts its lines from the value's first."""
        more = bool(self.peek())
        while True:
            try:
                value, self._at = JSON.raw_decode(self._text, self._at)
            except json.JSONDecodeError:
                if not more:
                    raise
                more = self._read()
            else:
                return value

    def _read(self) -> bool:
        rest = self._text[self._at :]
        if len(rest) > MAX_VALUE_CHARACTERS:
            raise ValueError("one JSON object is past the limit of 1 GB. Save its rows as JSON Lines")
        added = self._file.read(min(max(CHUNK_CHARACTERS, len(rest)), MAX_VALUE_CHARACTERS + 1 - len(rest)))
        self._text = rest + added
        self._at = 0
        return bool(added)
