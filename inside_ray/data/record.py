"""One row of a file, before it is understood: its values by column, and where it stood."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from inside_ray.errors import InsideRayError

MAX_FIELD_CHARACTERS = 1_000_000
MAX_LIST_ITEMS = 10_000

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "1.0", "x", "right", "correct"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "0.0", "wrong", "incorrect"), False)
_LIST_OF_TEXTS_OR_OBJECTS = re.compile(r"\[\s*(['\"{].*)?\]", re.DOTALL)


def column_key(name: Any) -> str:
    """` Best Answer` and `best_answer` name the same column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


@dataclass(frozen=True)
class Record:
    where: str
    values: dict[str, Any]

    @classmethod
    def of(cls, where: str, pairs: Iterable[tuple[Any, Any]]) -> "Record":
        values: dict[str, Any] = {}
        for name, value in pairs:
            if key := column_key(name):
                if key in values:
                    raise InsideRayError(f"{where} has two columns named {key}. Rename one")
                values[key] = value
        return cls(where, values)

    def has(self, *keys: str) -> bool:
        return all(key in self.values for key in keys)

    def error(self, problem: str) -> InsideRayError:
        label = self.values.get("id")
        return InsideRayError(f"{self.where}{f' (id {str(label)[:80]})' if label else ''}: {problem}")

    def text(self, key: str | None) -> str:
        return self.as_text(self.values.get(key or ""), str(key))

    def clean(self, key: str | None) -> str:
        return _clean(self.text(key))

    def as_text(self, value: Any, name: str) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        if isinstance(value, dict | list | bytes):
            raise self.error(f"{name} should be text, not {type(value).__name__}")
        text = str(value)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise self.error(f"{name} is past the limit of {MAX_FIELD_CHARACTERS:,} characters")
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise self.error(f"{name} holds half of a surrogate pair, which is no character")
        return text

    def items(self, key: str | None) -> list[Any] | None:
        """A list, also where a table's cell spells one out. None if the value is no list."""
        value = self.values.get(key or "")
        if isinstance(value, str) and _LIST_OF_TEXTS_OR_OBJECTS.fullmatch(value.strip()):
            value = _spelt_list(self.text(key).strip())
        if not isinstance(value, list):
            return None
        if len(value) > MAX_LIST_ITEMS:
            raise self.error(f"{key} is past the limit of {MAX_LIST_ITEMS:,} items")
        return value

    def texts(self, key: str | None) -> tuple[str, ...]:
        """One text or a list of them, without empty ones."""
        items = self.items(key)
        texts = [self.text(key)] if items is None else [self.as_text(item, str(key)) for item in items]
        return tuple(filter(None, map(_clean, texts)))

    def passages(self, key: str | None) -> tuple[str, ...]:
        """One text or a list of them, as they stand, so that each keeps its number. An object becomes its JSON."""
        items = self.items(key)
        values = [self.values.get(key or "")] if items is None else items
        return tuple(self.as_text(_spelt(one) if isinstance(one, dict) else one, str(key)) for one in values)

    def flag(self, key: str) -> bool | None:
        text = self.text(key).strip().lower()
        if text and text not in _TRUTH:
            raise self.error(f"{key} should be true or false, not {text[:80]!r}")
        return _TRUTH.get(text)


def joined(passages: Iterable[str]) -> str:
    """As one source."""
    return "\n\n".join(filter(None, map(_clean, passages)))


def _spelt(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False, default=str)


def _clean(text: str) -> str:
    """No space around it, and one kind of line end, whichever system saved the file."""
    return re.sub(r"\r\n?", "\n", text.strip())


def _spelt_list(text: str) -> Any:
    """JSON's spelling, or Python's, which pandas writes. Anything else was text after all."""
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return text
