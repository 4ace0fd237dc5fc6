"""A text's sentences, each with the question, lead-in or sentence that it leans on."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from inside_ray.records import TextRow
from inside_ray.text.citations import without_ids
from inside_ray.text.claims import without_asides
from inside_ray.text.markdown import Line, Outline
from inside_ray.text.overlap import FUNCTION_WORDS
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import WORD, Word, find_words, overlapping, tidy

SHORT_WORDS = 5  # a sentence up to this long says little without its question
TITLE_WORDS = 7  # a longer heading may state something
OPENING_WORDS = 5  # a pronoun among these points back, and a later one mostly into its own sentence
CONTEXT_CHARACTERS = 400

_POINTS_BACK = frozenset("he she it they his her its their them him this these those there both".split())
_LINK = r"\[[^\[\]\n]{0,300}\]\([^()\s]{0,2000}(?:\([^()\s]{0,200}\)[^()\s]{0,200})?\)"
_LINKS = re.compile(
    "|".join(
        (
            rf"\((?:\w{{1,12}}:? )?(?:{_LINK}[,; ]{{0,3}}){{1,8}}\)",  # a citation in brackets
            rf"(?:^|(?<=[.!?] )|\b(?:sources?|references?|see|see also|more): ){_LINK}(?=\W{{0,3}}$)",
            r"(?<=\])\([^()\s]{1,2000}\)",  # the address of a link whose text is part of the sentence
            r"\b(?:https?://|www\.)[^\s<>()]{0,2000}[^\s<>().,;:!?]",
            r"^\W{0,4}(?:sources?|references?)\W{0,3}:",
        )
    ),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Claim:
    """What a model reads of one sentence."""

    start: int  # of the sentence, in characters of the whole text
    end: int
    text: str  # without citations and markup; empty for a title, a table's header, or only those
    context: str  # says what it means, and is never evidence
    origins: tuple[int | None, ...]  # each word's number in the whole text; None for a column name


def claims_in(text: str, question: str | None, ids: Collection[str] = ()) -> list[Claim]:
    """One for each of `trimmed_sentences`. None depends on the sentences after it.

    `ids` are those of the passages, which the text may cite.
    """
    outline = Outline(text)
    words = find_words(text)
    asked = _as_question(question)
    unlinked = "".join(_LINKS.sub(_blank, line) for line in without_ids(text, ids).splitlines(keepends=True))
    claims: list[Claim] = []
    subject = ""  # the last sentence that stands by itself, or else the question
    previous = ""
    sentences = trimmed_sentences(text)
    for (start, end), following in zip_longest(sentences, [start for start, _ in sentences[1:]]):
        line = outline.line_as_written((start, end), following)
        bare = without_asides(unlinked[start:end])
        parts = list(_parts(outline, line, start, bare))
        said = _plain("".join(part for part, _ in parts))
        origins = tuple(origin for part, at in parts for origin in _origins(words, part, at))
        if not any(origin is not None for origin in origins) or _is_label(line, text[start:end], said):
            claims.append(Claim(start, end, "", "", ()))
            continue
        if line.role in ("item", "row"):
            inside_item = previous and claims[-1].text and "\n" not in text[claims[-1].end : start]
            context = [asked, _plain(without_asides(line.lead_in)) or line.heading, previous if inside_item else ""]
        elif not previous:
            context = [asked, line.heading]
        elif len(origins) <= SHORT_WORDS:
            context = [asked, previous]
        else:
            context = [subject or asked, previous] if _leans(said) else []
        joined = " ".join(dict.fromkeys(part[-CONTEXT_CHARACTERS:] for part in context if part))
        claims.append(Claim(start, end, said, joined, origins))
        previous = said
        if not _leans(said) and len(origins) > 2:
            subject = said
    return claims


def claims_of(row: TextRow) -> list[Claim]:
    return claims_in(row.text, row.question, {origin.id for origin in row.origins if origin.id})


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _as_question(question: str | None) -> str:
    asked = " ".join((question or "").split())
    return f"{asked}?" if asked[-1:].isalnum() else asked


def _plain(text: str) -> str:
    return tidy(" ".join(re.sub(r"[\[\]|*]|\(\s*\)", " ", text).split())).lstrip(",;: ")


def _parts(outline: Outline, line: Line, start: int, sentence: str) -> Iterator[tuple[str, int | None]]:
    """Pieces of text, each with its start in the whole text. A cell follows its column's name."""
    if line.role != "row":
        yield sentence, start
        return
    separator = ""
    for column, (first, last) in enumerate(outline.cells_at(start)):
        first = max(first, start)
        cell = sentence[first - start : max(last - start, 0)]
        if cell.strip():
            name = line.header[column] if column < len(line.header) else ""
            yield separator + (f"{name}: " if name else " "), None
            yield cell, first
            separator = "; "


def _origins(words: Sequence[Word], part: str, start: int | None) -> Iterator[int | None]:
    for word in WORD.finditer(part):
        yield None if start is None else overlapping(words, start + word.start(), start + word.end())[0]


def _is_label(line: Line, sentence: str, said: str) -> bool:
    if line.role in ("header", "fence"):
        return True
    is_title = line.role == "heading" or (
        line.role == "text" and re.fullmatch(r"\*\*[^*.]+:\*\*|\*\*[^*.]+\*\*:", sentence)
    )
    return bool(is_title) and len(said.split()) <= TITLE_WORDS and not any(map(str.isdigit, said))


def _leans(sentence: str) -> bool:
    """With no English function word it may too: we don't know that language's pronouns."""
    words = [word.lower() for word in WORD.findall(sentence)]
    return not _POINTS_BACK.isdisjoint(words[:OPENING_WORDS]) or FUNCTION_WORDS.isdisjoint(words)
