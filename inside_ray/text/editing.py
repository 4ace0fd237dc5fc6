"""Takes sentences out of an answer, or puts notes after them, and leaves its markdown whole."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inside_ray.records import Sentence
from inside_ray.text.blocks import CODE, Block, blocks_of, emphases, introduces

Edit = tuple[int, int, str]  # a start, an end, and what stands there instead

_NUMBERED = re.compile(r"([ \t>#*(]*(?:step )?)(\d{1,3})(?=[.):][*_]*\s)", re.IGNORECASE)


def without(text: str, sentences: Sequence[Sentence], dropped: Iterable[Sentence], *, more: bool = False) -> str:
    """A table's row and fenced code go as a whole, and so does a lead-in or heading with nothing left under it.

    If there is `more` to come, the result stops where that could still change it.
    """
    starts = [sentence.start for sentence in sentences]
    root, unfinished = blocks_of(text, set(starts))
    gone = bytearray(len(text))
    for sentence in dropped:
        gone[sentence.start : sentence.end] = b"\1" * (sentence.end - sentence.start)
    parts = _Repair(text, starts, gone, unfinished if more else []).parts(root)[1:]
    _renumber(text, parts)
    written: list[str] = []
    gaps = []
    end = 0
    for part in parts:
        gaps.append(text[end : part.block.start])
        end = part.block.end
        if part.text:
            written += [_widest(gaps) if written else gaps[0], part.text]
            gaps = []
    ends_whole = not more and (written or not parts)
    return "".join(written) + (text[end:] if ends_whole else "")


def note_after(text: str, sentence: Sentence, note: str) -> Edit:
    """It stands inside a row's last cell, and below fenced code."""
    if code := code_around(text, sentence.end - 1):
        return code.end(), code.end(), f"\n{note}"
    end = sentence.start + len(sentence.text.removesuffix("|").rstrip())
    return end, end, f" {note}"


def code_around(text: str, position: int) -> re.Match[str] | None:
    return next((code for code in CODE.finditer(text) if code.start() <= position < code.end()), None)


def edited(text: str, edits: Iterable[Edit]) -> str:
    written = []
    position = 0
    for start, end, instead in sorted(set(edits)):
        written += [text[position:start], instead]
        position = max(position, end)
    return "".join(written) + text[position:]


@dataclass
class _Part:
    block: Block
    text: str  # what is left of it


@dataclass(frozen=True)
class _Repair:
    text: str
    starts: Sequence[int]  # of the sentences
    gone: bytearray  # for each character
    unfinished: Sequence[Block]

    def parts(self, block: Block) -> list[_Part]:
        """Those of the block and all under it, in the text's order."""
        below = [part for child in block.children for part in self.parts(child)]
        left = [part for part in below if part.text]
        is_emptied = not left and (bool(below) or block in self.unfinished)
        prefix = self.text[block.start : block.body]
        if block.kind in ("header", "row", "code"):
            is_gone = any(self.gone[block.start : block.end]) or (block.kind == "header" and is_emptied)
            if is_gone:
                return [_Part(own, "") for own in (block, *block.children)]
            body = self.text[block.body : block.end]
        else:
            body = "" if block.kind == "heading" and is_emptied else self._prose(block, is_alone=not left)
        if not body and left and block.kind == "item":  # what stood under it takes its place
            if left[0].block.kind == "text":
                body = left[0].text.lstrip(" \t>")
                left[0].text = ""
            else:
                _dedent(left, block.indent)
        return [_Part(block, body and prefix + body), *below]

    def _prose(self, block: Block, *, is_alone: bool) -> str:
        text = self.text[block.body : block.end]
        inside = self.starts[bisect_right(self.starts, block.body) : bisect_left(self.starts, block.end)]
        cuts = pairwise([0, *(start - block.body for start in inside), len(text)])
        pieces = [_stripped(text, start, end) for start, end in cuts]
        kept = [
            at for at, (start, end) in enumerate(pieces) if not any(self.gone[block.body + start : block.body + end])
        ]
        lost_end = bool(block.children) or block in self.unfinished or len(pieces) - 1 not in kept
        while kept and is_alone and lost_end and introduces(text[slice(*pieces[kept[-1]])]):
            kept.pop()
        gaps = [text[end:start] for (_, end), (start, _) in pairwise(pieces)]
        pairs = emphases(text)

        def marks_over(position: int) -> list[str]:
            return [pair.mark for pair in pairs if pair.end and pair.start < position < pair.end]

        written = ""
        opened: list[str] = []
        for before, at in pairwise([-1, *kept]):
            start, end = pieces[at]
            wanted = marks_over(start)
            written += "".join(mark for mark in reversed(opened) if mark not in wanted)
            written += _widest(gaps[before:at]) if before >= 0 else ""
            written += "".join(mark for mark in wanted if mark not in opened) + text[start:end]
            opened = marks_over(end)
        return written + "".join(reversed(opened))


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    """Without the space after it, and the signs of a quotation that goes on."""
    piece = text[start:end].rstrip()
    bare = piece.lstrip("> ") if start and text[start - 1] == "\n" else piece
    return start + len(piece) - len(bare), start + len(piece)


def _widest(gaps: Sequence[str]) -> str:
    return max(reversed(gaps), key=lambda gap: gap.count("\n"))


def _dedent(parts: Sequence[_Part], indent: int) -> None:
    surplus = max(len(parts[0].text) - len(parts[0].text.lstrip(" \t>")) - indent, 0)
    for part in parts:
        part.text = re.sub(rf"(?m)^((?:[ \t]*>)*)[ \t]{{0,{surplus}}}", r"\1", part.text)


def _renumber(text: str, parts: Sequence[_Part]) -> None:
    lists: dict[str, tuple[int, int]] = {}  # by what stands before the number: the last one, and how many are gone
    for part in parts:
        if part.block.kind == "code" or not (given := _NUMBERED.match(text, part.block.start)):
            continue
        number = int(given[2])
        last, gone = lists.get(given[1], (0, 0))
        gone = gone if number == last + 1 else 0
        own = _NUMBERED.match(part.text)
        if own and gone:
            part.text = f"{own[1]}{number - gone}{part.text[own.end() :]}"
        lists[given[1]] = number, gone + (not own)
