"""A fixed combination of the model's surprise and its samples' disagreement, and when it has samples enough."""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import fmean, stdev

from inside_ray.components import Signal
from inside_ray.detectors.agreement import disagreements
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.records import Completion

DOUBT = "doubt"
# These two were chosen on one model's answers to CoQA and NQ. benchmarks/doubt.py measures them on others.
DISAGREEMENT_WEIGHT = 2.0
SETTLED_ERROR = 0.2  # the standard error of the mean disagreement


@detector(DOUBT, needs={Signal.ANSWER, Signal.SAMPLES, Signal.LOGPROBS})
def _doubt(evidence: Evidence) -> float:
    return doubt(evidence.answer, evidence.samples)


def doubt(answer: Completion, samples: Sequence[Completion]) -> float:
    """The Euclidean norm of the tokens' surprises, plus a multiple of `answer_overlap`.

    In the norm, one unlikely name outweighs many words of mere phrasing, as it does not in a sum or a mean.
    """
    return hypot(*answer.logprobs[answer.scored]) + DISAGREEMENT_WEIGHT * fmean(disagreements(answer, samples))


def is_settled(answer: Completion, samples: Sequence[Completion]) -> bool:
    """Whether these samples, at least two, tell well enough how far further ones would disagree."""
    return stdev(disagreements(answer, samples)) / sqrt(len(samples)) <= SETTLED_ERROR
