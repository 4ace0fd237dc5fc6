"""A source as facts that stand alone: sentences, table rows and the fields of JSON records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from inside_ray.text.markdown import Outline
from inside_ray.text.statements import (
    JSON_TOKEN,
    is_record,
    json_value,
    key_in_words,
    short_sentences,
    speaker_at,
    string_sentences,
    value_in_words,
)

OBJECT_WORDS = 45  # an object or a list up to this long is one fact
VALUE_WORDS = 20  # a longer text in a record is read sentence by sentence
NAME_CHARACTERS = 60
MOST_DEPTH = 40
LINK = "a link"
SUBJECT_WORDS = 14
CUT_CHARACTERS = 600  # a script with no spaces has long "words"

_MARKUP = re.compile(r"^(?:#+|[-*•])\s|\*\*")
_POINTS_BACK = re.compile(r"(?:He|She|It|They|His|Her|Its|Their)\b")


class Fact(NamedTuple):
    passage: int
    start: int  # in characters of that passage
    end: int
    text: str
    lead: str  # what it is about, if its text does not say: a heading, a speaker, a field's keys


def facts_of(passages: Sequence[str]) -> list[Fact]:
    facts = []
    for number, passage in enumerate(passages):
        parts = _record_facts(_parse(passage), "", root=True) if is_record(passage) else _prose_facts(passage)
        for start, end, text, lead in parts:
            pieces = [text[at : at + CUT_CHARACTERS] for at in range(0, len(text), CUT_CHARACTERS)]
            facts += [Fact(number, start, end, piece, lead) for piece in pieces]
    return facts


def _prose_facts(passage: str) -> Iterator[tuple[int, int, str, str]]:
    outline = Outline(passage)
    row_end = 0
    subject = ""  # how the last sentence that stands by itself opens
    for start, end, text in short_sentences(passage):
        line = outline.line_at(start)
        if line.role == "header" or start < row_end:
            continue
        if line.role == "row":
            cells = outline.cells_at(start)
            row_end = cells[-1][1]
            names = [*line.header, *[""] * len(cells)]
            values = [passage[first:last].strip() for first, last in cells]
            pairs = [f"{name}: {value}" if name else value for name, value in zip(names, values, strict=False) if value]
            yield start, max(end, row_end), _ended("; ".join(pairs)), _ended(line.lead_in or line.heading, ":")
            continue
        plain = _ended(" ".join(_MARKUP.sub("", text).split()))
        speaker = None if line.role == "item" else speaker_at(passage, start)
        if speaker:
            lead = f"{speaker}:"
        elif subject and _POINTS_BACK.match(plain):
            lead = subject  # without it, "it" would be whatever was retrieved before
        else:
            lead = _ended(line.lead_in or line.heading, ":")
            opening = plain.split()[:SUBJECT_WORDS]
            subject = plain if len(opening) < SUBJECT_WORDS else f"{' '.join(opening)}..."
        yield start, end, plain, lead


def _ended(text: str, mark: str = ".") -> str:
    return text + mark if text[-1:].isalnum() or text[-1:] in tuple(")%") else text


@dataclass
class _Node:
    """A value of a JSON record."""

    key: str
    start: int  # with its key
    end: int = 0
    token: re.Match[str] | None = None  # None for an object or a list
    children: list["_Node"] = field(default_factory=list)
    text: str | None = None  # all of it in words, if that is short


def _parse(record: str) -> _Node:
    """The standard parsers give no offsets. `is_record` has shown that the text is well formed."""
    tokens = list(JSON_TOKEN.finditer(record))
    top = _Node("", 0)
    stack = [top]
    key: re.Match[str] | None = None
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token[0] in (",", ":"):
            continue
        if token[0] in ("}", "]"):
            node = stack.pop() if len(stack) > 1 else top
            node.end = token.end()
            node.text = _short_text(node)
        elif following and following[0] == ":":
            key = token
        else:
            name = key_in_words(json_value(key[0])[:NAME_CHARACTERS]) if key else ""
            node = _Node(name, (key or token).start(), token.end())
            stack[:MOST_DEPTH][-1].children.append(node)
            key = None
            if token[0] in ("{", "["):
                stack.append(node)
            else:
                node.token = token
                node.text = _short_value(json_value(token[0]))
    return top.children[0]


def _short_value(value: str) -> str | None:
    if value.startswith(("http://", "https://")) and " " not in value:
        return LINK
    return value_in_words(value).rstrip(".") if len(value.split()) <= VALUE_WORDS else None


def _short_text(node: _Node) -> str | None:
    if any(child.text is None for child in node.children):
        return None
    if [child.key for child in node.children] in (["name", "value"], ["key", "value"]):
        return ": ".join(str(child.text) for child in node.children)
    parts = []
    for child in (child for child in node.children if child.text != LINK):
        value = child.text if child.token else f"({child.text})"
        parts.append(f"{child.key}: {value}" if child.key else str(value))
    text = ", ".join(parts) or "none"
    return text if len(text.split()) <= OBJECT_WORDS else None


def _record_facts(node: _Node, path: str, *, root: bool = False) -> Iterator[tuple[int, int, str, str]]:
    lead = _ended(path, ":")
    label = f"{node.key[:1].upper()}{node.key[1:]}: " if node.key else ""
    if node.text is not None and not (root and node.children):
        yield node.start, node.end, f"{label}{node.text}.", lead
    elif node.token:
        for start, end, text in string_sentences(node.token):
            yield start, end, text, f"{lead} {label}".strip()
    else:
        # An object in a list has no key, and goes by its first field, which mostly names it.
        names = (child.text for child in node.children[:3] if child.key and child.token and child.text)
        name = node.key if node.key or root else next((text for text in names if not text.isdigit()), "")
        inner = ", ".join([*filter(None, [*path.split(", "), name[:NAME_CHARACTERS]])][-2:])
        for child in node.children:
            yield from _record_facts(child, inner)
