"""Scores one generation with every chosen detector, and judges its answer by every chosen rule."""

import math
from dataclasses import dataclass

from inside_ray.config.schema import Config
from inside_ray.detectors.registry import Detector, Evidence, Signal, find_detector
from inside_ray.metrics.rules import find_rule
from inside_ray.models.helpers import Helpers
from inside_ray.records import Generation, QARow, Unscored

CLIPPED = "_clipped"


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float | Unscored]  # by method
    matches: dict[str, float]  # by rule; empty where the row has no reference
    correct: dict[str, bool]


def methods_of(config: Config) -> dict[str, Detector]:
    """Each detector by name and, with clipping on, the clipped twin of each that reads the samples."""
    methods = {}
    for detector in map(find_detector, config.detectors):
        methods[detector.name] = detector
        if config.clipping.source != "off" and Signal.SAMPLES in detector.needs:
            methods[detector.name + CLIPPED] = detector
    return methods


class Scorer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._methods = methods_of(config)
        self._rules = {name: find_rule(name) for name in config.rules}
        self._helpers = Helpers(config)

    def __call__(self, row: QARow, generation: Generation) -> Scores:
        config, answer = self._config, generation.answer
        scores: dict[str, float | Unscored] = {}
        for name, detector in self._methods.items():
            samples = generation.samples if name == detector.name else generation.clipped
            score = detector.score(Evidence(answer, samples[: config.sampling.k], config, self._helpers))
            finite = isinstance(score, Unscored) or math.isfinite(score)
            scores[name] = score if finite else Unscored("its score is not a finite number")
        rules = self._rules if row.references else {}
        matches = {name: max(rule.match(answer.text, row.references, self._helpers)) for name, rule in rules.items()}
        correct = {name: matches[name] > rule.threshold(config.scoring) for name, rule in rules.items()}
        return Scores(scores, matches, correct)
