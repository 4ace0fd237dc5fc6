"""A source as statements: the sentences of prose, and the fields of a JSON record."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inside_ray.text.sentences import source_sentences

MOST_WORDS = 60  # a longer run with no full stop is cut, so that evidence stays short
KEY_CHARACTERS = 200  # a key is written before each item of its list
JSON_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}\[\],:]|[^\s{}\[\],:]+""", re.DOTALL)
_LITERALS = {"true": "yes", "false": "no", "null": "unknown", "none": "unknown", "nan": "unknown"}
_TIME_RANGE = re.compile(r"(\d\d?):(\d\d?)\s*-\s*(\d\d?):(\d\d?)")
_SPEAKER = re.compile(r"[^\S\n]*([^:\n]{1,30}):")


class Statement(NamedTuple):
    passage: int
    start: int  # in characters of that passage
    end: int
    text: str


def statements_of(passages: Sequence[str]) -> list[Statement]:
    statements = []
    for number, passage in enumerate(passages):
        parts = _fields(passage) if is_record(passage) else short_sentences(passage)
        statements += [Statement(number, *part) for part in parts]
    return statements


def is_record(text: str) -> bool:
    """JSON, or the same as Python prints it."""
    if not text.lstrip().startswith(("{", "[")):
        return False
    return isinstance(_parsed(text.strip()), dict | list)


def speaker_at(passage: str, at: int) -> str | None:
    """Whose turn of a dialogue this character is in."""
    turn = _SPEAKER.match(passage, passage.rfind("\n", 0, at) + 1)
    return turn[1] if turn else None


def _parsed(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def short_sentences(text: str) -> Iterator[tuple[int, int, str]]:
    for start, end in source_sentences(text):
        words = list(re.finditer(r"\S{1,200}", text[start:end]))
        for at in range(0, len(words), MOST_WORDS):
            first, last = start + words[at].start(), start + words[at : at + MOST_WORDS][-1].end()
            yield first, last, text[first:last]


def _fields(record: str) -> Iterator[tuple[int, int, str]]:
    """Each value under its key. An inner object's first value has that object's key too."""
    tokens = list(JSON_TOKEN.finditer(record))
    keys: list[str] = []  # for each open object or list, the key that it stands under
    key = ""
    key_start = None
    opened = False  # no value has followed the last opening bracket
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token[0] in ("{", "["):
            keys.append(key or (keys[-1] if keys else ""))
            key = ""
            key_start = None
            opened = True
        elif token[0] in ("}", "]"):
            del keys[-1:]
            key = ""
        elif following and following[0] == ":":
            key = key_in_words(json_value(token[0])[:KEY_CHARACTERS])
            key_start = token.start()
        elif token[0] not in (",", ":"):
            outer = keys[-1] if keys else ""
            label = ", ".join(filter(None, [outer if opened or not key else "", key]))
            yield from _field(label, token, token.start() if key_start is None else key_start)
            key = ""
            key_start = None
            opened = False


def _field(label: str, token: re.Match[str], start: int) -> Iterator[tuple[int, int, str]]:
    lead = f"{label[:1].upper()}{label[1:]}: " if label else ""
    value = json_value(token[0])
    if len(value.split()) <= MOST_WORDS // 3:
        yield start, token.end(), f"{lead}{value_in_words(value).rstrip('.')}."
        return
    for first, last, text in string_sentences(token):
        yield first, last, lead + text
        lead = ""


def string_sentences(token: re.Match[str]) -> Iterator[tuple[int, int, str]]:
    """Those of a JSON string. Escaped line breaks are blanked in place, so that offsets hold."""
    quote = token[0][0]
    inner = token.start() + 1
    blanked = re.sub(r"\\.", lambda escape: "  " if escape[0][1] in "nrt" else escape[0], token[0][1:-1])
    for first, last, text in short_sentences(blanked):
        yield inner + first, inner + last, json_value(f"{quote}{text}{quote}")


def json_value(token: str) -> str:
    if token[0] not in "\"'":
        return _LITERALS.get(token.lower(), token)
    parsed = _parsed(token)
    return parsed if isinstance(parsed, str) else token[1:-1]


def key_in_words(key: str) -> str:
    """`freeParking` and `free_parking` are "free parking"."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[_-]+", " ", key).lower()


def value_in_words(value: str) -> str:
    """`9:00-17:30` is "9:00 AM to 5:30 PM", as a text would have it."""
    if not (times := _TIME_RANGE.fullmatch(value)):
        return value or "unknown"
    numbers = list(map(int, times.groups()))
    ends = zip(numbers[::2], numbers[1::2], strict=True)
    return " to ".join(
        f"{(hour - 1) % 12 + 1}:{minute:02d} {'PM' if 12 <= hour < 24 else 'AM'}" for hour, minute in ends
    )
