"""Tables and marked texts, before they are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass

SHOWN_ROWS, SHOWN_CHARACTERS = 4, 200  # in the terminal


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()
    foot: Sequence[list[str]] = ()  # rows about the columns, below a line


@dataclass(frozen=True)
class Marks:
    title: str
    lines: list[list[tuple[str, str | None]]]  # each in segments, with a tag or None
    has_tags: bool = True  # whether a mark's tag is spelt out
