"""A planted text says by brackets which of its sentences to learn from, and what they are."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

RIGHT, CONTRADICTED, UNSUPPORTED, NO_CLAIM = "⟨⟩", "⟦⟧", "⟪⟫", "⦃⦄"
_MARKED = re.compile("([⟨⟦⟪⦃])(.*?)[⟩⟧⟫⦄]", re.DOTALL)


class Mark(NamedTuple):
    start: int
    end: int
    opening: str  # its bracket


@dataclass(frozen=True)
class Planted:
    passages: tuple[str, ...]
    question: str | None
    texts: tuple[str, ...]  # with their brackets


def marked(text: str, brackets: str) -> str:
    return brackets[0] + text + brackets[1]


def unmarked(text: str) -> tuple[str, list[Mark]]:
    marks = [
        Mark(match.start() - 2 * before, match.end() - 2 * before - 2, match[1])
        for before, match in enumerate(_MARKED.finditer(text))
    ]
    return _MARKED.sub(r"\2", text), marks


def capitalised(text: str) -> str:
    return re.sub(r"^\W?\w", lambda match: match[0].upper(), text)


def listed(items: list[str], joint: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {joint} {items[-1]}"


@cache
def wordings(name: str) -> dict[str, Any]:
    return yaml.safe_load((files("inside_ray.training.planted") / f"{name}.yaml").read_text("utf-8"))
