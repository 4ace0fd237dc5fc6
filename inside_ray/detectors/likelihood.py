"""Detectors on the model's own probabilities, before temperature and truncation."""

from statistics import fmean

from inside_ray.detectors.registry import Evidence, Signal, detector
from inside_ray.records import Completion


def _mean_surprise(completion: Completion) -> float:
    return -fmean(completion.logprobs[completion.scored])


@detector("perplexity")
def perplexity(evidence: Evidence) -> float:
    """Mean negative log-likelihood of the answer's tokens: the logarithm of its perplexity."""
    return _mean_surprise(evidence.answer)


@detector("sequence_nll")
def sequence_nll(evidence: Evidence) -> float:
    return -float(evidence.answer.logprobs[evidence.answer.scored].sum(dtype=float))


@detector("energy")
def energy(evidence: Evidence) -> float:
    """Mean of -logsumexp(logits) along the answer (Liu et al., 2020)."""
    return fmean(evidence.answer.energy[evidence.answer.scored])


@detector("ln_entropy", needs={Signal.SAMPLES})
def length_normalised_entropy(evidence: Evidence) -> float:
    """Mean per-token surprise of the samples (Malinin and Gales, 2021)."""
    return fmean(map(_mean_surprise, evidence.samples))
