"""Scores for the words and the sentences of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from inside_ray.metrics.rouge import rouge_1_precision
from inside_ray.records import Completion
from inside_ray.text.sentences import find_sentences
from inside_ray.text.words import find_words, overlapping, tokens_of_words


@dataclass(frozen=True)
class WordScore:
    text: str
    start: int
    end: int
    surprise: float  # its tokens' negative log-likelihood


@dataclass(frozen=True)
class SentenceScore:
    text: str
    start: int
    end: int
    surprise: float | None  # its words' mean, where the model gives log-probabilities
    disagreement: float  # the share of its words that a sample lacks, on average


def word_scores(answer: Completion) -> tuple[WordScore, ...]:
    if not np.isfinite(answer.logprobs).all():
        return ()
    words, ends = find_words(answer.text), answer.ends[: answer.length]
    # A token that holds only part of a character ends where the one before it did, and belongs to that character.
    offsets = [(min(start, end - 1), end) for start, end in zip((0, *ends), ends, strict=False)]
    tokens = tokens_of_words(words, offsets)
    return tuple(WordScore(*word, -float(answer.logprobs[own].sum())) for word, own in zip(words, tokens, strict=True))


def sentence_scores(answer: Completion, samples: Sequence[Completion]) -> tuple[SentenceScore, ...]:
    words, scored, found = find_words(answer.text), word_scores(answer), []
    for start, end in find_sentences(answer.text):
        text = answer.text[start:end].rstrip()
        if inside := overlapping(words, start, end):
            surprise = fmean(scored[at].surprise for at in inside) if scored else None
            disagreement = 1 - fmean(rouge_1_precision(text, sample.text) for sample in samples)
            found.append(SentenceScore(text, start, start + len(text), surprise, disagreement))
    return tuple(found)
