"""Scores one generation with every chosen detector, and judges its answer by every chosen rule."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from inside_ray.components import Fingerprint, Locate, Needs, Signal
from inside_ray.config.load import section_settings
from inside_ray.config.schema import EigenScore, Embedding, Model, Scoring
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.choice import LEARNED
from inside_ray.detectors.registry import CLIPPED, Evidence, Method, find_detector
from inside_ray.detectors.risk import DOES_NOT_KNOW, NO_WORDS, RISK, context_risks
from inside_ray.detectors.sentences.scorer import SentenceScore, SentenceScorer, SentencesPart
from inside_ray.errors import InsideRayError
from inside_ray.metrics.rules import Rule, is_abstention, without_reasoning
from inside_ray.models.helpers import Helpers, timed
from inside_ray.models.hub import describe_model, folder_fingerprint
from inside_ray.models.linear_probe import PROBE_FILE, Probe
from inside_ray.models.remembered import read_ahead
from inside_ray.plugins import is_plugin, plugin_failure, plugin_fingerprint
from inside_ray.progress import in_portions, portion
from inside_ray.records import Completion, Generation, QARow, Unscored
from inside_ray.stores import file_digest
from inside_ray.taggers.judgement import WordJudge
from inside_ray.taggers.part import TaggerPart
from inside_ray.text.words import WORD

_SECOND_MODELS = ("bertscore_model", "similarity_model", "nli_model", "judge_model")
ROWS_AT_ONCE = 32  # whose second models and tagger work in the same batches
Answer = tuple[QARow, Generation]
CUT_OFF = Unscored("the answer was cut off; see sampling.max_new_tokens")


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float | Unscored]  # by method
    matches: dict[str, float]  # by rule; only those that can judge the row
    correct: dict[str, bool]
    sentences: tuple[SentenceScore, ...] = ()
    probability: float | None = None  # that the answer is wrong, where there are thresholds
    accepted: bool | None = None
    no_verdict: Unscored | None = None  # why the answer cannot be judged, though it has scores
    unjudged: dict[str, Unscored] = field(default_factory=dict)  # by rule
    abstained: bool = False  # it says that it does not know, which is neither right nor wrong


def methods_of(detectors: Iterable[str], *, clipped: bool) -> dict[str, Method]:
    """Each detector by name and, with clipping on, the clipped twin of each that reads the samples."""
    methods = {}
    for method in map(find_detector, detectors):
        methods[method.name] = method
        if clipped and Signal.SAMPLES in method.needs and Signal.SELF_CHECK not in method.needs:
            methods[method.name + CLIPPED] = method
    return methods


def scoring_fingerprint(eigenscore: EigenScore, scoring: Scoring) -> Fingerprint:
    """The settings that change a detector's score of a given generation."""
    return Fingerprint(
        section_settings("eigenscore", eigenscore, "alpha", "form")
        | section_settings("scoring", scoring, "similarity_model", "bertscore_model", "bertscore_layer", "nli_model")
    )


@dataclass(frozen=True)
class ScorerPart:
    """The detectors and rules of a job. It holds their functions, since a worker may not have the user's plug-ins."""

    methods: Mapping[str, Method]
    rules: Mapping[str, Rule]
    scoring: Scoring
    eigenscore: EigenScore
    k: int
    embedding: Embedding
    thresholds: str | None = None
    clipped: bool = False  # whether generations come with clipped samples
    sentences: SentencesPart | None = None
    trust_remote_code: bool = False
    on_gpu: bool = False  # its second models
    tagger: TaggerPart | None = None  # for `risk`, where rows may have a context

    @property
    def needs(self) -> Needs:
        models = (getattr(self.scoring, key) for key in _SECOND_MODELS)  # all of them: a plug-in may ask for any
        inner = [part.needs for part in (self.sentences, self.tagger) if part]
        files = [*models, self.scoring.probe, self.thresholds]
        files += [file for needs in inner for file in needs.files]
        gpu = any(needs.gpu for needs in inner)
        memory_gb = sum(needs.memory_gb for needs in inner)
        return Needs(tuple(filter(None, files)), self._signals, gpu, memory_gb)

    @property
    def _signals(self) -> frozenset[Signal]:
        signals = frozenset(signal for method in self.methods.values() for signal in method.needs)
        return signals | self.sentences.needs.signals if self.sentences else signals

    def _second_models(self) -> dict[str, str]:
        """Those that it loads, by their keys in the section `scoring`."""
        wanted = {
            "bertscore_model": "selfcheckgpt" in self.methods,
            "similarity_model": "similarity" in self.rules or Signal.SIMILARITY in self._signals,
            "nli_model": Signal.NLI in self._signals,
            "judge_model": "judge" in self.rules,
        }
        return {key: getattr(self.scoring, key) for key in _SECOND_MODELS if wanted[key]}

    @property
    def model_names(self) -> tuple[str, ...]:
        return tuple(self._second_models().values())

    @property
    def has_models(self) -> bool:
        return bool(self.model_names) or self.needs.gpu

    def placed(self, *, on_gpu: bool) -> "ScorerPart":
        """With its second models and its taggers on that device."""
        sentences = self.sentences
        if sentences and sentences.tagger:
            sentences = replace(sentences, tagger=sentences.tagger.placed(on_gpu=on_gpu))
        tagger = self.tagger and self.tagger.placed(on_gpu=on_gpu)
        return replace(self, on_gpu=on_gpu, sentences=sentences, tagger=tagger)

    @property
    def fingerprint(self) -> Fingerprint:
        fingerprint = scoring_fingerprint(self.eigenscore, self.scoring)
        for key, name in self._second_models().items():
            fingerprint |= folder_fingerprint(f"scoring.{key}", name)
        if self.scoring.probe and self.methods.keys() & LEARNED:
            fingerprint |= Fingerprint(digests={"probe": file_digest(Path(self.scoring.probe, PROBE_FILE))})
        if self.sentences:
            fingerprint |= self.sentences.fingerprint
        if self.tagger:
            fingerprint |= Fingerprint({"tagger.name": self.tagger.settings.name}) | self.tagger.fingerprint
        return fingerprint | plugin_fingerprint(method.score.__module__ for method in self.methods.values())

    def check(self, generated_by: Fingerprint) -> None:
        """Before any model loads: its models exist, and its thresholds and probe fit what they will score."""
        for name in self._second_models().values():
            describe_model(Model(name=name))
        if self.scoring.probe:
            probe = Probe.read(self.scoring.probe)
            probe.holds_for.check(self.scoring.probe, generated_by | self._only(probe.detectors).fingerprint)
        if self.thresholds:
            acceptance = Acceptance.read(self.thresholds)
            if acceptance.for_sentences and not self.sentences:
                raise InsideRayError(f"{self.thresholds} is for sentences, and needs sentences=true")
            part = self._only([acceptance.detector])
            if acceptance.for_sentences:
                part = replace(self._only([]), sentences=self.sentences)
            if acceptance.with_context is False:
                part = replace(part, tagger=None)
            acceptance.fingerprint.check(self.thresholds, generated_by | part.fingerprint)

    def _only(self, names: Iterable[str]) -> "ScorerPart":
        methods = {name: self.methods[name] for name in names if name in self.methods}
        tagger = self.tagger if RISK in methods else None
        return replace(self, methods=methods, rules={}, sentences=None, tagger=tagger)

    def helpers(self, locate: Locate = str) -> Helpers:
        return Helpers(self.scoring, self.trust_remote_code, locate, self.on_gpu)

    def load(
        self, locate: Locate = str, helpers: Helpers | None = None, tagger: Callable[[], WordJudge] | None = None
    ) -> "Scorer":
        """Scorers that are given the same `helpers` and `tagger` load each model once, when a row first needs it."""
        if self.tagger and not tagger:
            tagger = cache(partial(self.tagger.load, locate))
        return Scorer(self, locate, helpers or self.helpers(locate), tagger if self.tagger else None)


class Scorer:
    def __init__(
        self, part: ScorerPart, locate: Locate, helpers: Helpers, tagger: Callable[[], WordJudge] | None
    ) -> None:
        self._part = part
        self._helpers = helpers
        self._tagger = tagger
        self._acceptance = Acceptance.read(locate(part.thresholds)) if part.thresholds else None
        self.sentences = SentenceScorer(part.sentences, locate) if part.sentences else None
        self.seconds = dict.fromkeys(part.methods, 0.0)  # by method

    def __call__(self, row: QARow, generation: Generation) -> Scores:
        return self.batch([(row, generation)])[0]

    def batch(self, answers: Sequence[Answer]) -> list[Scores]:
        runs = [answers[at : at + ROWS_AT_ONCE] for at in range(0, len(answers), ROWS_AT_ONCE)]
        return [scores for run in in_portions(self._together, runs) for scores in run]

    def _together(self, answers: Sequence[Answer]) -> list[Scores]:
        ahead = 0.1 if self.sentences else 0.9  # about this share of the work comes before the rows' turns
        tagged = ahead * any(self._tagger and row.has_source for row, _ in answers)
        with portion(0, tagged):
            risks = self._context_risks(answers)
        with portion(tagged, ahead):
            names = [name for name, method in self._part.methods.items() if _asks_second_model(method)]
            names += [name for name in self._part.rules if name in ("similarity", "judge")]
            in_portions(partial(self._read_ahead, answers), names)
        with portion(ahead, 1):
            return in_portions(lambda at: self._scores(*answers[at], risks.get(at)), range(len(answers)))

    def _read_ahead(self, answers: Sequence[Answer], name: str) -> None:
        """For a detector or a rule."""
        if not (method := self._part.methods.get(name)):
            match = self._part.rules[name].match
            read_ahead(partial(match, row, generation.answer.text, self._helpers) for row, generation in answers)
            return
        if name.endswith(CLIPPED):
            answers = [(row, replace(generation, samples=generation.clipped)) for row, generation in answers]
        with timed(self.seconds, name, self._helpers):
            read_ahead(partial(_score, method, self._evidence(*answer)) for answer in answers)

    def _evidence(self, row: QARow, generation: Generation) -> Evidence:
        part = self._part
        answer = generation.answer
        return Evidence(
            row.question,
            row.context,
            answer,
            generation.samples[: part.k],
            self._helpers,
            part.embedding,
            part.eigenscore,
            p_true=generation.p_true,
            has_other_writer=row.answer is not None and row.samples is None,
        )

    def _scores(self, row: QARow, generation: Generation, risk: float | Unscored | None) -> Scores:
        part = self._part
        answer = generation.answer
        scores: dict[str, float | Unscored] = {}
        evidence = replace(self._evidence(row, generation), scores=scores, context_risk=risk)
        clipped = replace(evidence, samples=generation.clipped[: part.k])
        # A detector that reads the others' scores comes last.
        for name in sorted(part.methods, key=lambda name: Signal.SCORES in part.methods[name].needs):
            with timed(self.seconds, name, self._helpers):
                scores[name] = _score(part.methods[name], clipped if name.endswith(CLIPPED) else evidence)
        scores = {name: scores[name] for name in part.methods}
        sentences = self.sentences(row, evidence) if self.sentences else ()
        if answer.cut_off and row.needs_whole_answer:
            return Scores(scores, {}, {}, _without_last(sentences), no_verdict=CUT_OFF)

        if is_abstention(row, answer.text):
            return self._abstained(Scores(scores, {}, {}, sentences))

        matches = {}
        correct = {}
        unjudged = {}
        for name, rule in part.rules.items():
            if isinstance(match := rule.match(row, answer.text, self._helpers), Unscored):
                unjudged[name] = match
            elif match is not None:
                matches[name] = match
                correct[name] = match > rule.threshold(part.scoring)
        return self._with_verdict(Scores(scores, matches, correct, sentences, unjudged=unjudged), row, answer)

    def _abstained(self, result: Scores) -> Scores:
        """It claims nothing, so nothing in it is made up."""
        scores = result.scores | ({RISK: 0.0} if RISK in result.scores else {})
        result = replace(result, scores=scores, abstained=True)
        return replace(result, probability=0.0, accepted=True) if self._acceptance else result

    def _with_verdict(self, result: Scores, row: QARow, answer: Completion) -> Scores:
        acceptance = self._acceptance
        if not acceptance:
            is_unknown = result.scores.get(RISK) == DOES_NOT_KNOW
            return replace(result, no_verdict=DOES_NOT_KNOW) if is_unknown else result
        if reason := _outside(acceptance, row, answer):
            return replace(result, no_verdict=reason)
        if acceptance.for_sentences:
            return _by_sentences(result, acceptance)
        if isinstance(score := result.scores[acceptance.detector], Unscored):
            return replace(result, no_verdict=score)
        return replace(result, probability=acceptance.chance_wrong(score), accepted=acceptance.accepts(score))

    def _context_risks(self, answers: Sequence[Answer]) -> dict[int, float | Unscored]:
        """By their place, for those with a context."""
        asked = {at: (row, generation.answer.text) for at, (row, generation) in enumerate(answers) if row.has_source}
        if not (self._tagger and asked):
            return {}
        tagger = self._tagger()  # loading is no part of a detector's cost
        with timed(self.seconds, RISK, self._helpers):
            return dict(zip(asked, context_risks(tagger, list(asked.values())), strict=True))


def _asks_second_model(method: Method) -> bool:
    """A plug-in is never run ahead: it may do more than give a score."""
    asks = method.name == "selfcheckgpt" or method.needs & {Signal.NLI, Signal.SIMILARITY}
    return bool(asks) and not is_plugin(method.score.__module__)


def is_empty(answer: str) -> bool:
    return not WORD.search(without_reasoning(answer))


def _outside(acceptance: Acceptance, row: QARow, answer: Completion) -> Unscored | None:
    """Why the thresholds' figures do not hold for this row."""
    if is_empty(answer.text):
        return NO_WORDS
    if acceptance.with_context not in (None, row.has_source):
        return Unscored(f"the thresholds hold for rows with {'a' if acceptance.with_context else 'no'} context")
    return None


def _without_last(sentences: tuple[SentenceScore, ...]) -> tuple[SentenceScore, ...]:
    """The last sentence of an answer that was cut off keeps its place, and has no scores."""
    if not sentences:
        return ()
    *whole, last = sentences
    reasons = tuple(f"{name}: {CUT_OFF.reason}" for name in last.scores)
    bare = replace(last, probability=None, blamed=(), evidence=None, by_sample=())
    return (*whole, replace(bare, scores=dict.fromkeys(last.scores), reasons=reasons))


def _by_sentences(result: Scores, acceptance: Acceptance) -> Scores:
    """An answer is accepted if all its sentences are, and has its riskiest one's probability."""
    sentences = []
    for sentence in result.sentences:
        score = sentence.scores[acceptance.detector]
        probability = None if score is None else acceptance.chance_wrong(score)
        accepted = None if score is None else acceptance.accepts(score)
        sentences.append(replace(sentence, probability=probability, accepted=accepted))
    verdicts = {sentence.accepted for sentence in sentences}
    accepted = False if False in verdicts else True if verdicts == {True} else None
    probability = max((s.probability for s in sentences if s.probability is not None), default=None)
    return replace(result, sentences=tuple(sentences), probability=probability, accepted=accepted)


def _score(method: Method, evidence: Evidence) -> float | Unscored:
    """A plug-in's exception costs one score. One of ours is a fault, and ends the run."""
    try:
        score = method.score(evidence.for_needs(method.needs))
        if isinstance(score, Unscored):
            return score
        return float(score) if math.isfinite(score) else Unscored("its score is not a finite number")
    except Exception as error:
        if not is_plugin(method.score.__module__):
            raise
        return plugin_failure(error)
