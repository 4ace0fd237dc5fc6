"""Detectors on how far the answers' texts agree."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations
from random import Random
from statistics import fmean

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.metrics.rouge import rouge_l
from inside_ray.records import Completion, Unscored

PARTNERS = 16  # on either side of a sample, where there are too many for every pair


@detector("lexical_similarity", needs={Signal.SAMPLES})
def lexical_similarity(evidence: Evidence) -> float | Unscored:
    """1 - mean ROUGE-L over pairs of samples (Lin et al., 2023). Two empty samples agree."""
    if len(evidence.samples) < 2:
        return Unscored("it needs two samples")
    overlap = cache(_overlap)
    return 1 - fmean(overlap(*pair) for pair in _pairs([sample.compared for sample in evidence.samples]))


def _overlap(text: str, other: str) -> float:
    return 1.0 if text == other else rouge_l(text, other)


def _pairs(texts: list[str]) -> Iterable[tuple[str, str]]:
    """Every pair; or, of many texts, each with its neighbours in a shuffled ring, which gives an unbiased mean."""
    ring = sorted(texts)
    if len(ring) <= 4 * PARTNERS:
        return combinations(ring, 2)
    Random(0).shuffle(ring)
    return ((text, ring[at - step]) for at, text in enumerate(ring) for step in range(1, PARTNERS + 1))


@detector("answer_overlap", needs={Signal.ANSWER, Signal.SAMPLES})
def answer_overlap(evidence: Evidence) -> float:
    """1 - mean ROUGE-L between the answer and the samples."""
    return fmean(disagreements(evidence.answer, evidence.samples))


def disagreements(answer: Completion, samples: Sequence[Completion]) -> list[float]:
    return [1 - _overlap(answer.compared, sample.compared) for sample in samples]


@detector("selfcheckgpt", needs={Signal.ANSWER, Signal.SAMPLES})
def selfcheck_bertscore(evidence: Evidence) -> float:
    """1 - mean BERTScore between the answer and the samples (Manakul et al., 2023)."""
    texts = [sample.compared for sample in evidence.samples]
    return 1 - fmean(evidence.helpers.bertscorer.bertscores(evidence.answer.compared, texts))
