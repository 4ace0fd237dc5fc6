"""An answer's paragraphs, items, rows and headings, each with those that stand under it.

Models write looser markdown than a parser takes, such as `•` and `Step 2:`, so lines are told by how they start.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["text", "item", "heading", "header", "row", "code"]
RULE = 0  # this and the next are levels, beside those of `#` to `######`
BOLD_TITLE = 7

MARKER = r"(?:[-*+•](?:[ \t]\[[ x]\])?|\(?(?:\d{1,3}|[a-z])[.)]|step \d{1,3}[.:]|\*\*(?:step )?\d{1,3}[.:]\*\*)[ \t]+"
CODE = re.compile(r"^[ \t>]*(`{3,}|~{3,})[^`\n]*$.*?(?:^[ \t>]*\1[`~]*(?=[ \t\r]*$)|\Z)", re.MULTILINE | re.DOTALL)
_PREFIX = re.compile(rf"(?P<indent>[ \t>]*)(?:(?P<hashes>#{{1,6}})[ \t]+|(?P<marker>{MARKER}))?", re.IGNORECASE)
_ROW = r"[^.!?。！？|\n]*\|"
_HEADER = re.compile(rf"{_ROW}.*\n(?=.*-)(?=.*\|)[-|:> \t\r]+$", re.MULTILINE)
_TITLE = re.compile(r"\*\*[^*]*[^*.!?。！？]\*\*:?")
_LEAD_IN = re.compile(r"[:：][*_]*$")
_EMPHASIS = re.compile(r"\\.|`[^`\n]*`|(\*\*|__|~~|\*|_)")


@dataclass(eq=False)
class Block:
    kind: Kind
    start: int  # of its first line
    body: int  # past its indent and marker
    end: int
    indent: int
    level: int = 0  # of a heading
    children: list["Block"] = field(default_factory=list)


class Emphasis(NamedTuple):
    mark: str
    start: int  # of the opening mark
    end: int | None  # past the closing one, if there is one


def blocks_of(text: str, sentence_starts: Set[int]) -> tuple[Block, list[Block]]:
    """The root, and the blocks that more text could still come under."""
    root = Block("heading", 0, 0, 0, 0, level=RULE - 1)
    path = [root]
    for block in _in_order(text, sentence_starts):
        while not _holds(text, path[-1], block):
            path.pop()
        path[-1].children.append(block)
        path.append(block)
    return root, path


def introduces(sentence: str) -> bool:
    """Whether it says nothing without what follows."""
    return bool(_LEAD_IN.search(sentence) or _TITLE.fullmatch(sentence))


def emphases(text: str) -> list[Emphasis]:
    """Those of one paragraph, in the order in which they open."""
    opened: dict[str, int] = {}
    closed = []
    for match in _EMPHASIS.finditer(text):
        if not (mark := match[1]):
            continue
        before = text[match.start() - 1] if match.start() else " "
        after = text[match.end() : match.end() + 1]
        if mark in opened and not before.isspace() and not ("_" in mark and after.isalnum()):
            closed.append(Emphasis(mark, opened.pop(mark), match.end()))
        elif after.strip() and (mark in ("**", "~~") or not before.isalnum()):
            opened[mark] = match.start()
    unclosed = [Emphasis(mark, start, None) for mark, start in opened.items()]
    return sorted(closed + unclosed, key=lambda emphasis: emphasis.start)


def _in_order(text: str, sentence_starts: Set[int]) -> list[Block]:
    blocks: list[Block] = []
    for line in _lines(text):
        above = blocks[-1] if blocks and text.count("\n", blocks[-1].end, line.start) == 1 else None
        body = text[line.body : line.end]
        if above and line.kind == "heading" and line.level == RULE:
            is_title = above.kind == "text" and not re.search(r"[.!?。！？\n]", text[above.body : above.end])
            if is_title and re.fullmatch("=+|-+", body):
                above.kind = "heading"
                above.level = 1 if "=" in body else 2
            above.end = line.end
        elif above and above.kind in ("header", "row") and line.kind == "text" and re.match(_ROW, body):
            line.kind = "row"
            blocks.append(line)
        elif above and line.kind == "text" and _goes_on(text, above, line, sentence_starts):
            above.end = line.end
        else:
            blocks.append(line)
    return blocks


def _lines(text: str) -> Iterator[Block]:
    """Those that are not empty. Fenced code counts as one."""
    end = 0
    for line in re.finditer(r"(?m)^.*[^\s>].*", text):
        start = line.start()
        if start < end:
            continue
        code = CODE.match(text, start)
        end = start + len((code or line)[0].rstrip())
        prefix = _PREFIX.match(text, start, end)
        assert prefix
        block = Block("text", start, prefix.end(), end, len(prefix["indent"]))
        if code:
            block.kind = "code"
        elif not re.search(r"[^\W_]", line[0]):
            block.kind = "heading"
        elif prefix["hashes"] or _TITLE.fullmatch(text, start, end):
            block.kind = "heading"
            block.level = len(prefix["hashes"] or "") or BOLD_TITLE
        elif prefix["marker"]:
            block.kind = "item"
        elif _HEADER.match(text, start):
            block.kind = "header"
        yield block


def _goes_on(text: str, above: Block, line: Block, sentence_starts: Set[int]) -> bool:
    if above.kind not in ("text", "item"):
        return False
    if sentence_starts.isdisjoint(range(line.start, line.body + 1)):
        return True  # a wrapped sentence
    if above.kind == "item":
        return line.indent > above.indent
    return not re.fullmatch(r"[^.!?。！？]*[:：][*_]*", text[line.body : line.end])


def _holds(text: str, parent: Block, block: Block) -> bool:
    if "heading" in (parent.kind, block.kind):
        return parent.kind == "heading" and (block.kind != "heading" or parent.level < block.level)
    if parent.kind == "item":
        numbered = [bool(re.search(r"\d", text[item.start : item.body])) for item in (parent, block)]
        has_bullets = block.kind == "item" and block.indent == parent.indent and numbered == [True, False]
        return block.indent > parent.indent or has_bullets
    if parent.kind == "text" and introduces(text[parent.body : parent.end]):
        return block.kind != "text" or not parent.children
    return parent.kind == "header" and block.kind == "row"
