"""What a sentence detector is given, and how one is registered."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsFloat, TypeVar

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence
from inside_ray.detectors.words import token_offsets
from inside_ray.errors import unknown
from inside_ray.records import Floats, Unscored
from inside_ray.taggers.judgement import WordJudge


@dataclass(frozen=True)
class LongAnswer:
    evidence: Evidence
    text: str  # as the user gave it, which the model's tokens may not spell exactly
    places: Sequence[tuple[int, int]]  # of its sentences
    tagger: WordJudge | None  # for `support`

    @cached_property
    def sentences(self) -> list[str]:
        return [self.text[start:end] for start, end in self.places]

    def by_tokens(self, values: Floats | Unscored, reduce: Callable[[Floats], float]) -> list[float | Unscored]:
        """For each sentence, from the part of `values` [..., steps] that its tokens have."""
        if not isinstance(values, Unscored) and self.text != self.evidence.answer.text:
            values = Unscored("the model's tokens do not spell the answer exactly")
        if isinstance(values, Unscored):
            return [values] * len(self.places)
        offsets = token_offsets(self.evidence.answer)
        tokens = ([at for at, (a, b) in enumerate(offsets) if a < end and b > start] for start, end in self.places)
        return [reduce(values[..., steps]) if steps else Unscored("it has no token") for steps in tokens]


Score = Callable[[LongAnswer], Sequence[SupportsFloat | Unscored]]  # one for each sentence
SomeScore = TypeVar("SomeScore", bound=Score)


@dataclass(frozen=True)
class SentenceMethod:
    needs: Set[Signal]
    score: Score


SENTENCE_DETECTORS: dict[str, SentenceMethod] = {}


def sentence_detector(name: str, needs: Set[Signal] = frozenset()) -> Callable[[SomeScore], SomeScore]:
    def register(score: SomeScore) -> SomeScore:
        SENTENCE_DETECTORS[name] = SentenceMethod({Signal.ANSWER, *needs}, score)
        return score

    return register


def find_sentence_detector(name: str) -> SentenceMethod:
    if name not in SENTENCE_DETECTORS:
        raise unknown("sentence detector", name, SENTENCE_DETECTORS)
    return SENTENCE_DETECTORS[name]
