"""The samples as votes for an answer."""

from statistics import fmean

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector

SELF_CONSISTENCY = "self_consistency"


@detector(SELF_CONSISTENCY, needs={Signal.ANSWER, Signal.SAMPLES})
def self_consistency(evidence: Evidence) -> float:
    """The share of samples whose final answer is another than the answer's (Wang et al., 2023)."""
    return fmean(sample.compared != evidence.answer.compared for sample in evidence.samples)
