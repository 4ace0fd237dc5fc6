"""Detectors that give each token of the answer a confidence, and so serve any part of it too."""

import string
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.records import Alternative, Completion, Floats, Unscored

RAUQ_ALPHA = 0.2  # a token's own probability's share in its confidence
RAUQ_NEEDS = {Signal.ANSWER, Signal.LOGPROBS, Signal.ATTENTION}
CCP_NEEDS = {Signal.ANSWER, Signal.LOGPROBS, Signal.ALTERNATIVES, Signal.NLI}
_ENTAILS, _CONTRADICTS = 0, 2


def rauq_confidences(answer: Completion) -> Floats | Unscored:
    """[layers, scored steps], as logarithms. A token inherits from the one before it, as far as it attends to it."""
    if answer.attention is None:
        return Unscored("the model gave no attention weights")
    logprobs = answer.logprobs[answer.scored].astype(float)
    confidences = np.full((len(answer.attention), len(logprobs)), logprobs[0])
    with np.errstate(divide="ignore"):
        inherited = np.log((1 - RAUQ_ALPHA) * answer.attention.astype(float))
    for at in range(1, len(logprobs)):
        from_before = inherited[:, at - 1] + confidences[:, at - 1]
        confidences[:, at] = np.logaddexp(np.log(RAUQ_ALPHA) + logprobs[at], from_before)
    return confidences


def rauq_of(confidences: Floats) -> float:
    """By the least confident layer."""
    return float(1 - confidences.mean(1).min())


@detector("rauq", needs=RAUQ_NEEDS)
def recurrent_attention(evidence: Evidence) -> float | Unscored:
    """RAUQ (Vazhentsev et al., 2025). It needs no samples."""
    confidences = rauq_confidences(evidence.answer)
    return confidences if isinstance(confidences, Unscored) else rauq_of(confidences)


def ccp_confidences(evidence: Evidence) -> Floats | Unscored:
    """[scored steps], as logarithms: the share of a token and its synonyms, among those and its rivals."""
    answer = evidence.answer
    if answer.alternatives is None:
        return Unscored("the model gave no other tokens")
    steps = answer.alternatives[answer.scored]
    pairs = []
    for step in steps:
        words = [token.text.strip(string.punctuation + " \n") for token in step]
        pairs += [pair for word in words for pair in ((words[0], word), (word, words[0]))]
    verdicts = evidence.helpers.entailment.chances(pairs).argmax(-1).reshape(-1, 2)
    by_step = np.split(verdicts, np.cumsum(list(map(len, steps)))[:-1])
    return np.array(list(map(_ccp_confidence, steps, by_step)))


def _ccp_confidence(step: Sequence[Alternative], verdicts: np.ndarray) -> float:
    entails = (verdicts == _ENTAILS).any(1)
    contradicts = (verdicts == _CONTRADICTS).any(1)
    logprobs = np.array([token.logprob for token in step])
    return logsumexp(logprobs[entails & ~contradicts]) - logsumexp(logprobs[entails != contradicts])


@detector("ccp", needs=CCP_NEEDS)
def claim_conditioned_probability(evidence: Evidence) -> float | Unscored:
    """-log of CCP (Fadeeva et al., 2024), which ranks as CCP does and does not underflow on a long answer."""
    confidences = ccp_confidences(evidence)
    return confidences if isinstance(confidences, Unscored) else -float(confidences.sum())
