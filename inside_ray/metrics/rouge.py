"""ROUGE as `rouge-score` computes it, for every script."""

import unicodedata
from functools import cache
from typing import Any

import regex

from inside_ray.text.sentences import find_sentences

ROUGE_KINDS = ("rouge1", "rouge2", "rougeL", "rougeLsum")
# Scripts without spaces, and emoji, count by character. On ASCII this is rouge-score's own [a-z0-9]+.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}"
_TOKEN = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+", regex.V1)


class _Tokenizer:
    def tokenize(self, text: str) -> list[str]:
        return _TOKEN.findall(unicodedata.normalize("NFKC", text).lower())


@cache
def _scorer(kinds: tuple[str, ...]) -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # brings in NLTK, which takes a second

    return RougeScorer(kinds, tokenizer=_Tokenizer())


def rouge_l(text: str, reference: str) -> float:
    """Its F score. rouge-score's own takes seconds for the pairs of 20 long samples."""
    words, wanted = map(_Tokenizer().tokenize, (text, reference))
    if not (common := _longest_common(words, wanted)):
        return 0.0
    precision, recall = common / len(words), common / len(wanted)
    return 2 * precision * recall / (precision + recall)


def _longest_common(first: list[str], second: list[str]) -> int:
    """Its length, by Hyyrö's (2004) method: a row of the table is the bits of one integer."""
    places: dict[str, int] = {}
    for at, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << at
    row = every = (1 << len(first)) - 1
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & every
    return len(first) - row.bit_count()


def rouge_1_precision(text: str, reference: str) -> float:
    return float(_scorer(("rouge1",)).score(reference, text)["rouge1"].precision)


def summary_rouge(summary: str, reference: str) -> dict[str, float]:
    """F scores, with no stemming. Lsum takes a sentence to a line."""
    lines = ("\n".join(text[start:end] for start, end in find_sentences(text)) for text in (reference, summary))
    return {kind: float(score.fmeasure) for kind, score in _scorer(ROUGE_KINDS).score(*lines).items()}
