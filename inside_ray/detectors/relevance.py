"""Likelihood, weighted by how much of the meaning changes. Similarity is the cosine of sentence embeddings."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import logsumexp

from inside_ray.components import Signal
from inside_ray.detectors.registry import MOST_PAIRED, TOO_MANY_PAIRS, Evidence, detector
from inside_ray.records import Completion, Floats, Unscored

SAR_TEMPERATURE = 0.001


def _similarities(evidence: Evidence, text: str, others: Sequence[str]) -> Floats:
    return np.clip(evidence.helpers.embedder.cosines(text, others), 0, 1)


def _relevant_surprise(evidence: Evidence, sample: Completion) -> float:
    """A token weighs as much as the meaning changes without it."""
    text = sample.text
    places = pairwise((0, *sample.ends[sample.scored]))
    shortened = [evidence.in_context(text[:start] + text[end:]) for start, end in places]
    relevance = 1 - _similarities(evidence, evidence.in_context(text), shortened) + 1e-9
    return -float(np.average(sample.logprobs[sample.scored], weights=relevance))


@detector("sar", needs={Signal.SAMPLES, Signal.LOGPROBS, Signal.SIMILARITY})
def shifting_attention_to_relevance(evidence: Evidence) -> float | Unscored:
    """SAR (Duan et al., 2024): each sample's likelihood is raised by that of the samples like it."""
    if len(evidence.samples) > MOST_PAIRED:
        return TOO_MANY_PAIRS
    distinct = {sample.token_ids: sample for sample in evidence.samples}
    surprise = {tokens: _relevant_surprise(evidence, sample) for tokens, sample in distinct.items()}
    texts = [evidence.in_context(sample.compared) for sample in evidence.samples]
    like = {text: _similarities(evidence, text, texts) for text in set(texts)}
    weights = np.array([like[text] for text in texts]) / SAR_TEMPERATURE
    np.fill_diagonal(weights, 1)
    logprobs = [-surprise[sample.token_ids] for sample in evidence.samples]
    return -float(logsumexp([logprobs], axis=1, b=weights).mean())


@detector("cocoa", needs={Signal.ANSWER, Signal.SAMPLES, Signal.LOGPROBS, Signal.SIMILARITY})
def confidence_and_consistency(evidence: Evidence) -> float:
    """Sequence NLL times the mean dissimilarity between the answer and the samples (Vashurin et al., 2025)."""
    unlike = 1 - _similarities(evidence, evidence.answer.compared, [sample.compared for sample in evidence.samples])
    return evidence.answer.surprise * float(unlike.mean())
