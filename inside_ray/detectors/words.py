"""Scores for the words of an answer."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from inside_ray.records import Completion
from inside_ray.text.words import find_words, tokens_of_words


@dataclass(frozen=True)
class WordScore:
    text: str
    start: int
    end: int
    surprise: float  # its tokens' negative log-likelihood


def token_offsets(answer: Completion) -> list[tuple[int, int]]:
    """A token that holds only part of a character ends where the one before it did, and belongs to that character."""
    places = pairwise((0, *answer.ends[: answer.length]))
    return [(min(start, end - 1), end) for start, end in places]


def word_scores(answer: Completion) -> tuple[WordScore, ...]:
    answer = answer.written or answer
    if not np.isfinite(answer.logprobs).all():
        return ()
    words = find_words(answer.text)
    tokens = tokens_of_words(words, token_offsets(answer))
    surprises = (-float(answer.logprobs[steps].sum()) for steps in tokens)
    return tuple(WordScore(*word, surprise) for word, surprise in zip(words, surprises, strict=True))
