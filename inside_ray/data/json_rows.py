"""The rows of a JSON text, one at a time. ijson would stream too, but refuses the NaN that Python writes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

MAX_VALUE_CHARACTERS = 1_000_000_000
CHUNK_CHARACTERS = 2**16


def json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and (twice := [name for name, value in pairs if found[name] != value]):
        raise json.JSONDecodeError(f"An object has two values for {twice[0][:80]!r}", "", 0)
    return found


# Numbers stay as they were typed, so that 1.10 is not 1.1; NaN is how pandas writes "no value".
JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, object_pairs_hook=json_object)
_FILLED = re.compile(r"[^\s\ufeff]")  # files that are joined end to end each bring their byte-order mark


def json_rows(file: IO[str], rows_inside: Callable[[dict[str, Any]], Iterable[Any] | None]) -> Iterator[Any]:
    """A list, a table in one object, or one object after another, as `datasets` saves them.

    `rows_inside` gives an object's rows, or None where it is a row itself.
    """
    text = _Window(file)
    while text.peek():
        if text.take("["):
            yield from _items(text)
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
        self._file, self._text, self._at = file, "", 0

    def peek(self) -> str:
        """The next character that is no space; none at the end."""
        while not (found := _FILLED.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        if found := self.peek() == mark:
            self._at += 1
        return found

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
        self._text, self._at = rest + added, 0
        return bool(added)
