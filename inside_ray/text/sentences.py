"""The one sentence splitter: sentencex, which knows many scripts, with a cut at each new line."""

import re
from itertools import pairwise

import regex
from sentencex import get_sentence_boundaries

# Not where a wrapped sentence goes on: in a line that starts small, and is no speaker's turn.
_LINE_BREAK = re.compile(r"\n[^\S\n]*(?:\n\s*|(?=[^\sa-z]|[a-z]\w{0,20}[:)]))")
_LIST_NUMBER = re.compile(r"[\s*#]*(?:\d{1,3}|[a-zA-Z])\.[\s*]*")  # it belongs to its item
_SURROGATE = re.compile("[\ud800-\udfff]")


def find_sentences(text: str) -> list[tuple[int, int]]:
    """Start and end of each sentence, with its trailing space. No word is cut."""
    lines = [0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]
    starts = []
    for start, end in pairwise(lines):
        line = _SURROGATE.sub("?", text[start:end]).replace("\n", " ")
        offsets = [boundary["start_index"] for boundary in get_sentence_boundaries("en", line)]
        starts += [start + at for at in offsets if not _LIST_NUMBER.fullmatch(line, 0, at)]
    first = len(text) - len(text.lstrip())
    cuts = [at for at in sorted(set(starts)) if at > first and text[at : at + 1].strip() and not _in_word(text, at)]
    return [(start, end) for start, end in pairwise([0, *cuts, len(text)]) if start < end]


def trimmed_sentences(text: str) -> list[tuple[int, int]]:
    """Those that hold a word, without the space around them."""
    trimmed = []
    for start, end in find_sentences(text):
        sentence = text[start:end]
        if re.search(r"\w", sentence):
            trimmed.append((end - len(sentence.lstrip()), start + len(sentence.rstrip())))
    return trimmed


def _in_word(text: str, at: int) -> bool:
    return at > 0 and bool(regex.fullmatch(r"[\p{L}\p{N}\p{M}_]{2}", text[at - 1 : at + 1]))
