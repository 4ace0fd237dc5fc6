"""What an answer cites, and which part of its source each name stands for."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from inside_ray.records import Origin, SourceSpan
from inside_ray.text.blocks import CODE

MOST_IN_RANGE = 20

_NOUN = r"(?:passage|document|doc|source|context|chunk|excerpt)s?"
_NUMBERS = r"#?[1-9]\d{0,2}(?:\s?(?:,|;|and|&|-|–|, and)\s?[1-9]\d{0,2}){0,12}(?!\w|[.,]\d)"
_BRACKETS = re.compile(r"\[\^?([^\[\]\n]{1,300})\](?:\([^()\s]{0,2000}\))?|【([^】\n]{1,30})】")
_NUMBERED = re.compile(rf"(?:{_NOUN}[ _]?)?({_NUMBERS})", re.IGNORECASE)
_IN_WORDS = re.compile(rf"\({_NOUN} ({_NUMBERS})\)|\b(?:passages?|document|source) ({_NUMBERS})", re.IGNORECASE)
_LABEL = re.compile(rf"^[ \t]*(?:\[(?:{_NOUN} ?)?(\d{{1,3}})\]|{_NOUN} (\d{{1,3}}) ?:)", re.IGNORECASE | re.MULTILINE)


class Mention(NamedTuple):
    """A citation as it is written, such as `[1, 3]`, `[faq-7]` or "passage 2"."""

    start: int
    end: int
    names: tuple[str, ...]


def mentions_in(text: str, ids: Collection[str]) -> list[Mention]:
    prose = re.sub(r"`[^`\n]*`", _blank, CODE.sub(_blank, text))
    mentions = [Mention(*match.span(), _names(match[1] or match[2], ids)) for match in _BRACKETS.finditer(prose)]
    for match in _IN_WORDS.finditer(_BRACKETS.sub(_blank, prose)):
        mentions.append(Mention(*match.span(), tuple(_numbers(match[1] or match[2]))))
    return sorted(mention for mention in mentions if mention.names)


def without_ids(text: str, ids: Collection[str]) -> str:
    """Citations by a passage's id become spaces."""

    def blanked(match: re.Match[str]) -> str:
        return _blank(match) if set(_names(match[1] or match[2], ids)) & set(ids) else match[0]

    return _BRACKETS.sub(blanked, text) if ids else text


def named_parts(passages: Sequence[str], origins: Sequence[Origin]) -> list[tuple[str, SourceSpan]]:
    """Each passage under its id or else its number. A prompt that numbers its own passages keeps those numbers."""
    if not any(origin.id for origin in origins):
        for number, passage in enumerate(passages):
            labels = list(_LABEL.finditer(passage))
            if len(labels) > 1:
                places = pairwise([*(label.start() for label in labels), len(passage)])
                names = (label[1] or label[2] for label in labels)
                return [(name, SourceSpan(number, *place)) for name, place in zip(names, places, strict=True)]
    ids = [origin.id for origin in origins] or [None] * len(passages)
    return [(ids[at] or str(at + 1), SourceSpan(at, 0, len(passage))) for at, passage in enumerate(passages)]


def _names(inside: str, ids: Collection[str]) -> tuple[str, ...]:
    """Of what stands in brackets. There are none unless all of it is a citation."""
    if inside in ids:
        return (inside,)
    names: list[str] = []
    for part in map(str.strip, re.split("[,;]", inside)):
        if part in ids:
            names.append(part)
        elif numbered := _NUMBERED.fullmatch(part):
            names += _numbers(numbered[1])
        else:
            return ()
    return tuple(names)


def _numbers(text: str) -> Iterator[str]:
    for first, last in re.findall(r"(\d+)(?:\s?[-–]\s?(\d+))?", text):
        yield from map(str, range(int(first), int(last or first) + 1)[:MOST_IN_RANGE])


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
