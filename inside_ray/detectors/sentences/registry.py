"""What a sentence detector is given, and how one is registered."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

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
    tagger: Callable[[], WordJudge]  # loaded at its first call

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
        steps = ([at for at, (a, b) in enumerate(offsets) if a < end and b > start] for start, end in self.places)
        return [reduce(values[..., own]) if own else Unscored("it has no token") for own in steps]


Score = Callable[[LongAnswer], Sequence[float | Unscored]]  # one for each sentence


@dataclass(frozen=True)
class SentenceMethod:
    name: str
    needs: Set[Signal]
    score: Score


SENTENCE_DETECTORS: dict[str, SentenceMethod] = {}


def sentence_detector(name: str, needs: Set[Signal] = frozenset()) -> Callable[[Score], Score]:
    def register(score: Score) -> Score:
        SENTENCE_DETECTORS[name] = SentenceMethod(name, {Signal.ANSWER, *needs}, score)
        return score

    return register


def find_sentence_detector(name: str) -> SentenceMethod:
    if name not in SENTENCE_DETECTORS:
        raise unknown("sentence detector", name, SENTENCE_DETECTORS)
    return SENTENCE_DETECTORS[name]
