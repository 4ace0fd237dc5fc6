"""Detectors from `train probe`: a probe on the answer's hidden state, and a combination of detectors."""

import numpy as np
from scipy.special import expit

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.records import Unscored

_SEEN = Unscored("it was fitted on this question")


@detector("probe", needs={Signal.ANSWER, Signal.EMBEDDINGS})
def probe(evidence: Evidence) -> float | Unscored:
    """Logistic regression on one hidden state (Azaria and Mitchell, 2023)."""
    fitted = evidence.helpers.probe
    if fitted.saw(evidence.question, evidence.context):
        return _SEEN
    return float(expit(fitted.probe(evidence.embedding_of(evidence.answer))))


@detector("combination", needs={Signal.ANSWER, Signal.EMBEDDINGS, Signal.SCORES})
def combination(evidence: Evidence) -> float | Unscored:
    fitted = evidence.helpers.probe
    if fitted.saw(evidence.question, evidence.context):
        return _SEEN
    scores = [evidence.scores[name] for name in fitted.detectors]
    if any(isinstance(score, Unscored) for score in scores):
        return Unscored("one of the detectors that it combines has no score")
    log_odds = fitted.probe(evidence.embedding_of(evidence.answer))
    return float(expit(fitted.combination(np.array([*scores, log_odds]))))
