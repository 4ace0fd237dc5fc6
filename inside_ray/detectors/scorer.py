"""Scores one generation with every chosen detector, and judges its answer by every chosen rule."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from inside_ray.config.schema import Config
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.parts import SentenceScore, sentence_scores
from inside_ray.detectors.registry import CLIPPED, Evidence, Method, Signal, find_detector
from inside_ray.metrics.rules import find_rule
from inside_ray.models.helpers import Helpers
from inside_ray.records import Generation, QARow, Unscored


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float | Unscored]  # by method
    matches: dict[str, float]  # by rule; only those that can judge the row
    correct: dict[str, bool]
    sentences: tuple[SentenceScore, ...] = ()
    probability: float | None = None  # that the answer is wrong, where there are thresholds
    accepted: bool | None = None


def methods_of(config: Config) -> dict[str, Method]:
    """Each detector by name and, with clipping on, the clipped twin of each that reads the samples."""
    methods = {}
    for method in map(find_detector, config.detectors):
        methods[method.name] = method
        if config.clipping.source != "off" and Signal.SAMPLES in method.needs and Signal.SELF_CHECK not in method.needs:
            methods[method.name + CLIPPED] = method
    return methods


class Scorer:
    def __init__(
        self, config: Config, methods: Mapping[str, Method] | None = None, helpers: Helpers | None = None
    ) -> None:
        """An actor is given its `methods`: it may not have the user's plugins."""
        self._config, self._methods = config, methods or methods_of(config)
        self._rules = {name: find_rule(name) for name in config.rules}
        self._helpers = helpers or Helpers(config)
        self._acceptance = Acceptance.read(config.thresholds) if config.thresholds else None
        self.seconds = dict.fromkeys(self._methods, 0.0)  # by method

    def __call__(self, row: QARow, generation: Generation) -> Scores:
        config, answer = self._config, generation.answer
        scores: dict[str, float | Unscored] = {}
        for name, method in sorted(self._methods.items(), key=lambda item: Signal.SCORES in item[1].needs):
            samples = (generation.samples if name == method.name else generation.clipped)[: config.sampling.k]
            started, loading = time.perf_counter(), self._helpers.loading_seconds
            score = method.score(
                Evidence(row.question, row.context, answer, samples, config, self._helpers, generation.p_true, scores)
            )
            self.seconds[name] += time.perf_counter() - started - (self._helpers.loading_seconds - loading)
            if not isinstance(score, Unscored):
                score = float(score) if math.isfinite(score) else Unscored("its score is not a finite number")
            scores[name] = score
        judged = {name: rule.match(row, answer.text, self._helpers) for name, rule in self._rules.items()}
        matches = {name: match for name, match in judged.items() if match is not None}
        correct = {name: match > self._rules[name].threshold(config.scoring) for name, match in matches.items()}
        sentences = sentence_scores(answer, generation.samples[: config.sampling.k]) if config.sentences else ()
        return Scores(
            {name: scores[name] for name in self._methods}, matches, correct, sentences, *self._verdict(scores)
        )

    def _verdict(self, scores: Mapping[str, float | Unscored]) -> tuple[float | None, bool | None]:
        if not self._acceptance or isinstance(score := scores[self._acceptance.detector], Unscored):
            return None, None
        return float(self._acceptance.probability(score)), self._acceptance.accepts(score)
