"""Tables and marked texts, before they are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass

SHOWN_ROWS = 4  # in the terminal
SHOWN_CHARACTERS = 200
Segments = list[tuple[str, str | None]]  # a text in pieces, each with its tag or None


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
    lines: list[Segments]
    has_tags: bool = True  # whether a mark's tag is written beside it
