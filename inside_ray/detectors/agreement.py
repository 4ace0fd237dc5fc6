"""Detectors on how far the answers' texts agree."""

from functools import cache
from itertools import combinations
from statistics import fmean

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.metrics.rouge import rouge_l
from inside_ray.records import Unscored


@detector("lexical_similarity", needs={Signal.SAMPLES})
def lexical_similarity(evidence: Evidence) -> float | Unscored:
    """1 - mean ROUGE-L over pairs of samples (Lin et al., 2023). Two empty samples agree."""
    if len(evidence.samples) < 2:
        return Unscored("it needs two samples")
    overlap = cache(lambda one, other: 1.0 if one == other else rouge_l(one, other))
    return 1 - fmean(overlap(*pair) for pair in combinations(sorted(s.text for s in evidence.samples), 2))


@detector("answer_overlap", needs={Signal.ANSWER, Signal.SAMPLES})
def answer_overlap(evidence: Evidence) -> float:
    """1 - mean ROUGE-L between the answer and the samples."""
    answer = evidence.answer.text
    return 1 - fmean(1.0 if sample.text == answer else rouge_l(answer, sample.text) for sample in evidence.samples)


@detector("selfcheckgpt", needs={Signal.ANSWER, Signal.SAMPLES})
def selfcheck_bertscore(evidence: Evidence) -> float:
    """1 - mean BERTScore between the answer and the samples (Manakul et al., 2023)."""
    texts = [sample.text for sample in evidence.samples]
    return 1 - fmean(evidence.helpers.bertscorer.bertscores(evidence.answer.text, texts))
