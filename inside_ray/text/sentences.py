"""The one sentence splitter: sentencex, which knows many scripts, with a cut at each new line."""

import re
from itertools import pairwise

import regex
from sentencex import get_sentence_boundaries

# Not where a wrapped sentence goes on: in a line that starts small, and is no speaker's turn.
LINE_BREAK = re.compile(r"\n[^\S\n]*(?:\n\s*|(?=[^\sa-z]|[a-z]\w{0,20}[:)]))")
_LIST_NUMBER = re.compile(r"[\s*#]*(?:\d{1,3}|[a-zA-Z])\.[\s*]*")  # it belongs to its item
# It splits by English rules, as a stream's first words tell no language. These full stops end no sentence:
# those of German ordinals, and of German, Spanish, French and Hindi abbreviations.
_NO_END = regex.compile(
    r"\b(?:(?:[Ii]m|(?<!I )[Aa]m|[Vv]om|[Zz]u[mr]|[Bb]eim|[Dd]e[mnrs]|[Dd]as|Die|bis|seit)(?: \d\d?\. und)? \d{1,3}"
    r"|bzw|bspw|evtl|ggf|inkl|sog|vgl|Mio|Mrd|Nr|Jh|Chr"
    r"|EE|UU|Sra|Srta|Dra|aprox|núm|av|J\.-C|Mlle"
    r"|डॉ|प्रो|ई|ए|बी|सी|डी|जी|एच|जे|के|एल|एम|एन|पी|आर|एस|टी|वी)\.\s*\Z",
    regex.REVERSE,
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_VISIBLE = re.compile(r"\S")
_LINK = r"\[[^\[\]\n]{1,200}\]\([^()\s]{0,2000}\)"
_CITATION = (
    rf"\[\^?\d{{1,3}}\]\([^()\s]{{0,2000}}\)|\({_LINK}\)|{_LINK}(?=\.?[^\S\n]*$)"
    r"|\[[^\[\]\n]{1,80}\](?!\()|【[^】\n]{1,30}】"
    r"|\((?:see |from )?(?:passage|doc|source|context|chunk|excerpt|ref)\w{0,7}\b[^().\n]{1,60}\)"
)
# What still belongs to a sentence after its full stop: the end of its emphasis, and citations.
_AFTER_STOP = re.compile(
    rf"(?:(?<=[.!?。！？])|(?<=[.!?][\"”]))(?:[*_~]{{1,3}}(?![\w*]))?(?:,?[^\S\n]?(?:{_CITATION})){{0,12}}",
    re.IGNORECASE | re.MULTILINE,
)


def find_sentences(text: str) -> list[tuple[int, int]]:
    """Start and end of each sentence, with its citations and trailing space. No word is cut."""
    bare = _AFTER_STOP.sub(lambda match: " " * len(match[0]), text)
    bare = re.sub(r"`([^`\n]{1,200})`", r"«\1»", bare)  # sentencex would let any later apostrophe close a backtick
    # After a long blank, sentencex starts the next sentence inside it.
    return _split(bare, [match.start() for at in _starts(bare) if (match := _VISIBLE.search(bare, at))])


def trimmed_sentences(text: str) -> list[tuple[int, int]]:
    """Those that hold a word, without the space around them."""
    return _trimmed(text, find_sentences(text))


def source_sentences(text: str) -> list[tuple[int, int]]:
    """As the taggers were trained to read a source: with no regard for citations."""
    return _trimmed(text, _split(text, _starts(text)))


def _starts(text: str) -> list[int]:
    lines = [0, *(match.end() for match in LINE_BREAK.finditer(text)), len(text)]
    starts = []
    for start, end in pairwise(lines):
        line = _SURROGATE.sub("?", text[start:end]).replace("\n", " ")
        offsets = [boundary["start_index"] for boundary in get_sentence_boundaries("en", line)]
        starts += [
            start + at for at in offsets if not _LIST_NUMBER.fullmatch(line, 0, at) and not _NO_END.match(line, 0, at)
        ]
    return starts


def _split(text: str, starts: list[int]) -> list[tuple[int, int]]:
    first = len(text) - len(text.lstrip())
    cuts = [at for at in sorted(set(starts)) if at > first and text[at : at + 1].strip() and not _in_word(text, at)]
    return [(start, end) for start, end in pairwise([0, *cuts, len(text)]) if start < end]


def _trimmed(text: str, sentences: list[tuple[int, int]]) -> list[tuple[int, int]]:
    trimmed = []
    for start, end in sentences:
        sentence = text[start:end]
        if re.search(r"\w", sentence):
            trimmed.append((end - len(sentence.lstrip()), start + len(sentence.rstrip())))
    return trimmed


def _in_word(text: str, at: int) -> bool:
    return at > 0 and bool(regex.fullmatch(r"[\p{L}\p{N}\p{M}_]{2}", text[at - 1 : at + 1]))
