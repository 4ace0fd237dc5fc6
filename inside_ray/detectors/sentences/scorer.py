"""Scores the sentences of one answer with every chosen sentence detector."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from inside_ray.components import Fingerprint, Locate, Needs
from inside_ray.config.schema import Tagging
from inside_ray.detectors.registry import Evidence
from inside_ray.detectors.sentences.plain import lacking_shares, surprise
from inside_ray.detectors.sentences.registry import LongAnswer, SentenceMethod
from inside_ray.detectors.sentences.support import CALIBRATION, SUPPORT, Support, supports
from inside_ray.records import QARow, Unscored
from inside_ray.taggers.judgement import WordJudge
from inside_ray.taggers.part import TaggerPart
from inside_ray.text.sentences import trimmed_sentences


@dataclass(frozen=True)
class Characters:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class SampleEvidence:
    sample: int  # an index into the samples, from 0
    start: int  # in characters of that sample
    end: int
    text: str


@dataclass(frozen=True)
class SentenceScore:
    text: str
    start: int
    end: int
    surprise: float | None  # its words' mean, where the model gives log-probabilities
    disagreement: float  # the share of its words that a sample lacks, on average
    probability: float | None = None  # that it is made up; from the default tagger, or with thresholds
    blamed: tuple[Characters, ...] = ()  # in characters of the answer; only where the samples mostly don't support it
    evidence: SampleEvidence | None = None  # likewise
    by_sample: tuple[float, ...] = ()  # the chance that each sample does not support it
    scores: Mapping[str, float | None] = field(default_factory=dict, hash=False)  # by sentence detector
    reasons: tuple[str, ...] = ()  # `detector: why it has no score`
    accepted: bool | None = None  # with thresholds for sentences


@dataclass(frozen=True)
class SentencesPart:
    methods: Mapping[str, SentenceMethod]
    tagger: TaggerPart | None  # for `support`

    @property
    def needs(self) -> Needs:
        own = self.tagger.needs if self.tagger else Needs()
        signals = frozenset(signal for method in self.methods.values() for signal in method.needs)
        return Needs(own.files, signals, own.gpu, own.memory_gb)

    @property
    def is_calibrated(self) -> bool:
        """Nothing is known of how another tagger's scores turn into probabilities."""
        return self.tagger is not None and self.tagger.settings.name == Tagging().name

    @property
    def fingerprint(self) -> Fingerprint:
        if not self.tagger:
            return Fingerprint()
        return Fingerprint({"tagger.name": self.tagger.settings.name}) | self.tagger.fingerprint


class SentenceScorer:
    def __init__(self, part: SentencesPart, locate: Locate = str) -> None:
        self._part = part
        self._tagger = cache(partial(_load, part.tagger, locate))
        self.seconds = dict.fromkeys(part.methods, 0.0)  # by method

    def __call__(self, row: QARow, evidence: Evidence) -> tuple[SentenceScore, ...]:
        text = evidence.answer.text if row.answer is None else row.answer
        if not (places := row.sentences or trimmed_sentences(text)):
            return ()
        answer = LongAnswer(evidence, text, places, self._tagger)
        if self._part.tagger:
            self._tagger()  # loading is no part of a detector's cost
        supported: list[Support | Unscored] = [Unscored("it was not asked for")] * len(places)
        scores: dict[str, list[float | Unscored]] = {}
        for name, method in self._part.methods.items():
            started, loading = time.perf_counter(), evidence.helpers.loading_seconds
            if name == SUPPORT:  # which gives more than a score
                supported = supports(answer)
                scores[name] = [one if isinstance(one, Unscored) else one.score for one in supported]
            else:
                scores[name] = list(method.score(answer))
            self.seconds[name] += time.perf_counter() - started - (evidence.helpers.loading_seconds - loading)
        found = []
        for at, (surprising, lacking) in enumerate(zip(surprise(answer), lacking_shares(answer), strict=True)):
            own = {name: values[at] for name, values in scores.items()}
            found.append(
                SentenceScore(
                    answer.sentences[at],
                    *places[at],
                    _number(surprising),
                    lacking,
                    **_explained(answer, at, supported[at], is_calibrated=self._part.is_calibrated),
                    scores={name: _number(score) for name, score in own.items()},
                    reasons=tuple(f"{name}: {one.reason}" for name, one in own.items() if isinstance(one, Unscored)),
                )
            )
        return tuple(found)


def _load(tagger: TaggerPart | None, locate: Locate) -> WordJudge:
    assert tagger is not None
    return tagger.load(locate)


def _number(score: float | Unscored) -> float | None:
    return None if isinstance(score, Unscored) else float(score)


def _explained(answer: LongAnswer, at: int, support: Support | Unscored, *, is_calibrated: bool) -> dict[str, Any]:
    if isinstance(support, Unscored):
        return {}
    offset, sentence = answer.places[at][0], answer.sentences[at]
    blamed = tuple(Characters(offset + start, offset + end, sentence[start:end]) for start, end in support.blamed)
    evidence = None
    if place := support.evidence:
        sample = answer.evidence.samples[place.passage].text
        evidence = SampleEvidence(place.passage, place.start, place.end, sample[place.start : place.end])
    probability = float(CALIBRATION(support.score)) if is_calibrated else None
    return {"probability": probability, "blamed": blamed, "evidence": evidence, "by_sample": support.by_sample}
