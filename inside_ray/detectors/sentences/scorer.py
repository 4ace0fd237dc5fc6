"""Scores the sentences of one answer with every chosen sentence detector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import SupportsFloat

from inside_ray.components import Fingerprint, Locate, Needs
from inside_ray.config.schema import Tagging
from inside_ray.detectors.registry import Evidence
from inside_ray.detectors.sentences.plain import disagreement, surprise
from inside_ray.detectors.sentences.registry import LongAnswer, SentenceMethod
from inside_ray.detectors.sentences.support import CALIBRATION, SUPPORT, Support
from inside_ray.models.helpers import timed
from inside_ray.records import Completion, QARow, Unscored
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
        needs = self.tagger.needs if self.tagger else Needs()
        signals = frozenset(signal for method in self.methods.values() for signal in method.needs)
        return replace(needs, signals=signals)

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
        self._locate = locate
        self.seconds = dict.fromkeys(part.methods, 0.0)  # by method

    @cached_property
    def _tagger(self) -> WordJudge | None:
        return self._part.tagger.load(self._locate) if self._part.tagger else None

    def __call__(self, row: QARow, evidence: Evidence) -> tuple[SentenceScore, ...]:
        text = evidence.answer.text if row.answer is None else row.answer
        if not (places := row.sentences or trimmed_sentences(text)):
            return ()
        answer = LongAnswer(evidence, text, places, self._tagger)
        by_method = {}
        for name, method in self._part.methods.items():
            with timed(self.seconds, name, evidence.helpers):
                by_method[name] = method.score(answer)
        surprises = surprise(answer)
        disagreements = disagreement(answer)
        sentences = []
        for at, (start, end) in enumerate(places):
            scores = {name: values[at] for name, values in by_method.items()}
            sentence = SentenceScore(
                text[start:end],
                start,
                end,
                _number(surprises[at]),
                disagreements[at],
                scores={name: _number(score) for name, score in scores.items()},
                reasons=tuple(f"{name}: {s.reason}" for name, s in scores.items() if isinstance(s, Unscored)),
            )
            if isinstance(support := scores.get(SUPPORT), Support):
                sentence = self._explained(sentence, support, evidence.samples)
            sentences.append(sentence)
        return tuple(sentences)

    def _explained(self, sentence: SentenceScore, support: Support, samples: Sequence[Completion]) -> SentenceScore:
        offset = sentence.start
        blamed = tuple(Characters(offset + a, offset + b, sentence.text[a:b]) for a, b in support.blamed)
        evidence = None
        if place := support.evidence:
            quoted = samples[place.passage].text[place.start : place.end]
            evidence = SampleEvidence(place.passage, place.start, place.end, quoted)
        probability = float(CALIBRATION(float(support))) if self._part.is_calibrated else None
        return replace(sentence, probability=probability, blamed=blamed, evidence=evidence, by_sample=support.by_sample)


def _number(score: SupportsFloat | Unscored) -> float | None:
    return None if isinstance(score, Unscored) else float(score)
