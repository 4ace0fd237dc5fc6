"""Detectors on the model's own probabilities, before temperature and truncation."""

from statistics import fmean

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.records import Unscored


@detector("perplexity", needs={Signal.ANSWER, Signal.LOGPROBS})
def perplexity(evidence: Evidence) -> float:
    """Mean negative log-likelihood of the answer's tokens: the logarithm of its perplexity."""
    return evidence.answer.mean_surprise


@detector("sequence_nll", needs={Signal.ANSWER, Signal.LOGPROBS})
def sequence_nll(evidence: Evidence) -> float:
    return evidence.answer.surprise


@detector("energy", needs={Signal.ANSWER, Signal.LOGITS})
def energy(evidence: Evidence) -> float:
    """Mean of -logsumexp(logits) along the answer (Liu et al., 2020)."""
    return fmean(evidence.answer.energy[evidence.answer.scored])


@detector("token_entropy", needs={Signal.ANSWER, Signal.LOGITS})
def token_entropy(evidence: Evidence) -> float:
    return fmean(evidence.answer.entropy[evidence.answer.scored])


@detector("ln_entropy", needs={Signal.SAMPLES, Signal.LOGPROBS})
def length_normalised_entropy(evidence: Evidence) -> float:
    """Mean per-token surprise of the samples (Malinin and Gales, 2021)."""
    return fmean(sample.mean_surprise for sample in evidence.samples)


@detector("p_true", needs={Signal.ANSWER, Signal.SAMPLES, Signal.SELF_CHECK})
def one_less_p_true(evidence: Evidence) -> float | Unscored:
    """1 - the model's own chance that the answer is true (Kadavath et al., 2022)."""
    return Unscored("its prompt does not fit the model's window") if evidence.p_true is None else 1 - evidence.p_true
