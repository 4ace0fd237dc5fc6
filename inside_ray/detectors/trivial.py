"""Baselines that any real detector must beat."""

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector


@detector("answer_length", needs={Signal.ANSWER})
def answer_length(evidence: Evidence) -> float:
    return evidence.answer.length


@detector("distinct_answers", needs={Signal.SAMPLES})
def distinct_answers(evidence: Evidence) -> float:
    return len({sample.compared for sample in evidence.samples})
