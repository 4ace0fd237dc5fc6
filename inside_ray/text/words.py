"""The one alignment between a text's characters, its words and a tokenizer's tokens."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from inside_ray.records import Span, Tag, TextRow

# Letters and digits, with their marks: decomposed accents, and the vowel signs of Indic scripts.
WORD = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*")
PIECE = re.compile(r"\w+")  # a word cut at each mark: old runs stored a tag for each piece


class Word(NamedTuple):
    text: str
    start: int
    end: int


def find_words(text: str) -> list[Word]:
    return [Word(match.group(), *match.span()) for match in WORD.finditer(text)]


def word_key(word: str) -> str:
    """The same for spellings that differ in case, or in composed and decomposed accents."""
    return unicodedata.normalize("NFC", word.lower())


def tagged_words(text: str, count: int) -> list[Word] | None:
    """The pieces or the words that `count` stored tags belong to. None if they fit neither."""
    for pattern in (PIECE, WORD):
        if len(words := [Word(match.group(), *match.span()) for match in pattern.finditer(text)]) == count:
            return words
    return None


def tags_by_word(text: str, stored: Sequence[Tag]) -> list[Tag]:
    """A tag for each word, also from those of its pieces. A word is wrong if a piece is."""
    tagged = tagged_words(text, len(stored))
    if tagged is None:
        raise ValueError(f"{len(stored)} tags for {len(find_words(text))} words")
    return tags_of_spans(find_words(text), spans_of_tags(tagged, stored))


def overlapping(words: Sequence[Word] | Sequence[Span], start: int, end: int) -> range:
    """The indices of the words that share a character with [start, end)."""
    if start >= end:
        return range(0)
    return range(bisect_right(words, start, key=lambda w: w.end), bisect_left(words, end, key=lambda w: w.start))


def tags_of_spans(words: Sequence[Word], spans: Sequence[Span]) -> list[Tag]:
    """A word is wrong if it overlaps a span. Where spans nest, the narrowest names the error."""
    tags = [Tag.O] * len(words)
    for span in sorted(spans, key=lambda span: span.start - span.end):
        for index in overlapping(words, span.start, span.end):
            tags[index] = span.tag
    return tags


def spans_of_tags(
    words: Sequence[Word], tags: Sequence[Tag], probabilities: Sequence[float] | None = None
) -> tuple[Span, ...]:
    """Neighbours with the same error tag make one span, as probable as its likeliest word."""
    spans = []
    for tag, group in groupby(range(len(words)), key=lambda index: tags[index]):
        indices = list(group)
        if tag is not Tag.O:
            probability = 1.0 if probabilities is None else max(probabilities[i] for i in indices)
            spans.append(Span(words[indices[0]].start, words[indices[-1]].end, tag, float(probability)))
    return tuple(spans)


def tokens_of_words(words: Sequence[Word], offsets: Sequence[tuple[int, int]]) -> list[list[int]]:
    """For each word, the tokens that hold some of it. A word that the tokenizer drops has none."""
    tokens: list[list[int]] = [[] for _ in words]
    for token, (start, end) in enumerate(offsets):
        for index in overlapping(words, start, end):
            tokens[index].append(token)
    return tokens


def tidy(text: str) -> str:
    """Mends the spacing of tokenised text, such as `doesn ' t .`, which models find odd."""
    text = re.sub(r"(?<=\w) (['’-]) (?=\w)", r"\1", text)
    return re.sub(r"(?<! ) +(?=[.,!?;:](\s|$))", "", text).strip()


def gold_tags(row: TextRow) -> list[Tag | None] | None:
    """One a word, then one for [EOS], which is None where omissions were not labelled."""
    if row.spans is None:
        return None
    final = None if row.missing is None else Tag.M if row.missing else Tag.O
    return [*tags_of_spans(find_words(row.text), row.spans), final]
