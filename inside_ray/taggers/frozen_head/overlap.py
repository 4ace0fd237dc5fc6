"""What the head knows of each word beside the backbone's states: its form, and how much of it the source has."""

from typing import Any

import numpy as np

from inside_ray.records import Floats
from inside_ray.text.overlap import FUNCTION_WORDS, SourceIndex, content_stems, stems
from inside_ray.text.people import PRONOUNS, TIME_WORDS, speaker_words
from inside_ray.text.words import WORD

FEATURES = 21


def overlap_features(index: SourceIndex, question: str | None, claim: str) -> Floats:
    """[words, FEATURES]. None depends on the other sentences of the text, so its length adds no risk."""
    words = WORD.findall(claim)
    said = stems(claim)
    asked = set(stems(question or ""))
    nearest = index.nearest(content_stems(claim))
    near = set() if nearest is None else index.stems[nearest]
    speakers = speaker_words("\n".join(index.passages)) if index.is_dialogue else set()

    def in_phrase(size: int) -> list[bool]:
        held = [tuple(said[at : at + size]) in index.phrases for at in range(len(said) - size + 1)]
        return [any(held[max(at - size + 1, 0) : at + 1]) for at in range(len(said))]

    lower = [word.lower() for word in words]
    content = np.array([word not in FUNCTION_WORDS for word in lower])
    new = content & ~np.array(in_phrase(1)) & np.array([stem not in asked for stem in said])
    is_near = np.array([stem in near for stem in said])
    number = np.array([any(map(str.isdigit, stem)) for stem in said])
    capital = np.array([at > 0 and word[0].isupper() for at, word in enumerate(words)])
    of_words: list[Any] = [
        *(content, new, is_near, in_phrase(2), in_phrase(3), number, number & new, capital, capital & new),
        [stem in asked for stem in said],
        *([word in kind for word in lower] for kind in (PRONOUNS, TIME_WORDS, speakers)),
        np.convolve(new, np.ones(5) / 3)[2:-2],
    ]
    contents = max(content.sum(), 1)
    of_sentence: list[Any] = [
        *(new.sum() / contents, np.log1p(new.sum()) / 2, is_near.sum() / contents, np.mean(in_phrase(2))),
        *(np.log(len(words)) / 3, index.is_dialogue, bool(question)),
    ]
    return np.column_stack([*of_words, np.tile(of_sentence, (len(words), 1))]).astype(np.float32)
