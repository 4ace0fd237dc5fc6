"""What each line of a markdown text is, and which earlier lines say what it is about."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Literal

from markdown_it import MarkdownIt

from inside_ray.text.sentences import source_sentences

Role = Literal["text", "heading", "item", "header", "row", "fence"]
LEAD_CHARACTERS = 240

# Indented lines and HTML are text here: users' passages are indented for many reasons.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["code", "html_block", "reference", "inline"])
_CELL = re.compile(r"(?:\\\||[^|\r\n])+")


@dataclass(frozen=True)
class Line:
    role: Role = "text"
    heading: str = ""  # the last one above it
    lead_in: str = ""  # for an item or a table's row: the sentence or item that introduces it
    header: tuple[str, ...] = ()  # for a row: its table's
    at_first: "Line | None" = None  # what it was until a later line made it a heading or a header


class Outline:
    """A text's lines by their characters. Plain prose is markdown too."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
        self._lines: dict[int, Line] = {}
        self._read()

    def line_at(self, position: int) -> Line:
        return self._lines.get(self._number(position), Line())

    def line_as_written(self, sentence: tuple[int, int], following: int | None) -> Line:
        """A sentence's line, as far as that shows before the next one starts, at `following`."""
        start, end = sentence
        line = self.line_at(start)
        if line.at_first is None or following is None or self.line_at(following) is not line:
            return line
        has_cells = line.role == "header" and "|" in self._text[self._starts[self._number(start)] : end]
        return line if has_cells else line.at_first

    def cells_at(self, position: int) -> list[tuple[int, int]]:
        """Start and end of each cell in the row that holds this character."""
        number = self._number(position)
        line = self._line_text(number)
        start = self._starts[number] + len(line) - len(line.lstrip())
        end = self._starts[number] + len(line.rstrip())
        return [cell.span() for cell in _CELL.finditer(self._text, start, end)]

    def _number(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def _line_text(self, number: int) -> str:
        end = self._starts[number + 1] if number + 1 < len(self._starts) else len(self._text)
        return self._text[self._starts[number] : end]

    def _read(self) -> None:
        tokens = _PARSER.parse(self._text)
        heading = ""
        last_sentence = ""
        lead_ins: list[str] = []  # one for each open list
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            content = following.content if following else ""
            first, last = token.map or (0, 0)
            prose = Line("item", heading, lead_ins[-1]) if lead_ins else Line("text", heading)
            if token.type == "heading_open":
                heading = content[:LEAD_CHARACTERS]
                last_sentence = ""
                self._mark(first, last, Line("heading", at_first=None if "#" in token.markup else prose))
            elif token.type == "paragraph_open":
                self._mark(first, last, prose)
                last_sentence = _last_sentence(content)
            elif token.type in ("bullet_list_open", "ordered_list_open"):
                lead_ins.append(last_sentence)
            elif token.type in ("bullet_list_close", "ordered_list_close"):
                last_sentence = lead_ins.pop()
            elif token.type == "table_open":
                cells = self.cells_at(self._starts[first])
                header = tuple(self._text[start:end].strip(" *`")[:LEAD_CHARACTERS] for start, end in cells)
                row = Line("row", heading, last_sentence, header)
                self._mark(first, last, row)
                self._mark(first, first + 1, replace(row, role="header", at_first=prose))
            elif token.type == "fence":
                self._mark(first, first + 1, Line("fence"))

    def _mark(self, first: int, last: int, line: Line) -> None:
        self._lines.update(dict.fromkeys(range(first, last), line))


def _last_sentence(paragraph: str) -> str:
    tail = paragraph[-2 * LEAD_CHARACTERS :]
    start, end = [(0, 0), *source_sentences(tail)][-1]
    return tail[start:end][-LEAD_CHARACTERS:]
