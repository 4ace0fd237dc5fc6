"""One row of a file, before it is understood: its values by column, and where it stood."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from functools import lru_cache
from typing import Any

from inside_ray.data.literals import Abridged, parse_literal
from inside_ray.data.passages import Passage
from inside_ray.data.readout import Readout, listed
from inside_ray.errors import InsideRayError
from inside_ray.records import QARow, TextRow

MAX_FIELD_CHARACTERS = 1_000_000
MAX_LIST_ITEMS = 10_000
MAX_COLUMNS = 1000
MAX_TURNS = 1000

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "1.0", "x", "right", "correct"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "0.0", "wrong", "incorrect"), False)
_LIST = re.compile(r"\[.*\]|\((?=.*['\"],)['\"].*['\"],?\)", re.DOTALL)  # also a tuple of texts
_QUOTED_LIST = re.compile(r"\s*\[\s*['\"‘’“”].*\]\s*", re.DOTALL)
_TEXT_OR_OBJECT = re.compile("['\"{]")


@lru_cache(maxsize=4096)
def column_key(name: Any) -> str:
    """` Best Answer` and `best_answer` name the same column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


@dataclass(frozen=True)
class Record:
    where: str
    values: dict[str, Any]
    lists: bool | None = None  # the setting `data.lists`
    readout: Readout = field(default_factory=Readout)  # its source's
    named: Mapping[str, str] = field(default_factory=dict)  # by role, the columns that are settled

    @classmethod
    def of(cls, where: str, pairs: Iterable[tuple[Any, Any]]) -> "Record":
        values: dict[str, Any] = {}
        for name, value in pairs:
            if key := column_key(name):
                if key in values:
                    raise InsideRayError(f"{where} has two columns named {key}. Rename one")
                values[key] = value
            elif value not in (None, "") and not is_row_number(value):
                raise InsideRayError(f"{where} has a value in a column with no name. Name it")
            if len(values) > MAX_COLUMNS:
                raise InsideRayError(f"{where} is past the limit of {MAX_COLUMNS:,} columns")
        return cls(where, values)

    def with_values(self, values: dict[str, Any]) -> "Record":
        return replace(self, values=self.values | values)

    def with_role(self, role: str, key: str) -> "Record":
        return replace(self, named={**self.named, role: key})

    def with_column(self, role: str, key: str, value: Any) -> "Record":
        return self.with_values({key: value}).with_role(role, key)

    def get(self, key: str | None) -> Any:
        return self.values.get(key or "")

    def has(self, *keys: str) -> bool:
        return all(key in self.values for key in keys)

    def error(self, problem: str) -> InsideRayError:
        label = self.values.get("id")
        return InsideRayError(f"{self.where}{f' (id {str(label)[:80]})' if label else ''}: {problem}")

    def text(self, key: str | None) -> str:
        return self.as_text(self.get(key), str(key))

    def clean(self, key: str | None) -> str:
        return cleaned(self.text(key))

    def as_text(self, value: Any, name: str) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        if isinstance(value, dict):
            raise self.error(f"{name} should be text, not an object (with: {listed(map(str, value))})")
        if isinstance(value, list | bytes):
            raise self.error(f"{name} should be text, not {type(value).__name__}")
        text = value if isinstance(value, str) else _as_typed(value)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise self.error(f"{name} is past the limit of {MAX_FIELD_CHARACTERS:,} characters")
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise self.error(f"{name} holds half of a surrogate pair, which is no character")
        return text

    def parsed(self, key: str | None) -> Any:
        """The value; where a cell spells out a list or an object, that."""
        value = self.get(key)
        if not isinstance(value, str) or not (_LIST.fullmatch(value.strip()) or value.lstrip().startswith("{")):
            return value
        try:
            return parse_literal(self.text(key).strip())
        except Abridged:
            raise self.error(
                f"{key} is a list that was saved with ... in place of some items. Save the table as JSON Lines "
                "or Parquet; or, if the cell is one text, say data.lists=false"
            ) from None

    def items(self, key: str | None) -> list[Any] | None:
        """A list, also where a table's cell spells one out. None if the value is no list."""
        items = self.parsed(key)
        if not isinstance(items, list):
            return None
        if len(items) > MAX_LIST_ITEMS:
            raise self.error(f"{key} is past the limit of {MAX_LIST_ITEMS:,} items")
        return items

    def _text_items(self, key: str | None) -> list[Any] | None:
        """`items`, for a column that may hold one text instead, such as the interval [0, 1]."""
        cell = self.get(key)
        if not isinstance(cell, str) or self.lists:
            return self.items(key)
        if self.lists is False:
            return None
        if (items := self.items(key)) is None:
            if _QUOTED_LIST.fullmatch(cell):
                self.readout.warn("broken", f"{self.where}: {key} is no well-formed list, and is read as one text")
            return None
        if not items or (_TEXT_OR_OBJECT.search(cell) and not any(isinstance(item, list) for item in items)):
            return items
        advice = "If it is a list, say data.lists=true"
        self.readout.warn("numbers", f"{self.where}: {cell[:60]} is read as one text. {advice}")
        return None

    def texts(self, key: str | None) -> tuple[str, ...]:
        """One text or a list of them, without empty ones."""
        items = self._text_items(key)
        texts = [self.text(key)] if items is None else [self.as_text(item, str(key)) for item in items]
        return tuple(filter(None, map(cleaned, texts)))

    def passages(self, key: str | None) -> tuple[Passage, ...]:
        """One text or object, or a list. Empty ones stay, to keep the numbers."""
        items = self._text_items(key)
        values = [self.get(key)] if items is None else items
        for item in (item for item in values if isinstance(item, dict)):
            self.as_text(as_json(item), str(key))
        return tuple(item if isinstance(item, dict) else self.as_text(item, str(key)) for item in values)

    def flag(self, key: str) -> bool | None:
        text = self.text(key).strip().lower()
        if text and text not in _TRUTH:
            raise self.error(f"{key} should be true or false, not {text[:80]!r}")
        return _TRUTH.get(text)


AnyRow = QARow | TextRow
Reader = Callable[[Record], Iterable[AnyRow]]


def _as_typed(value: Any) -> str:
    """pandas stores whole numbers as floats in a column with a gap, and dates as midnights."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date().isoformat()
    return str(value)


def joined(passages: Iterable[str]) -> str:
    """As one source."""
    return "\n\n".join(filter(None, map(cleaned, passages)))


def is_row_number(value: Any) -> bool:
    """pandas and R save these in a column with no name."""
    return str(value).strip().isdecimal()


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def cleaned(text: str) -> str:
    """No space around it, and one kind of line end, whichever system saved the file."""
    return re.sub(r"\r\n?", "\n", text.strip())
