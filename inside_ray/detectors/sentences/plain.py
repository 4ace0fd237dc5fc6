"""Sentence detectors that give a score and nothing more, and the baselines that any real one must beat."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from inside_ray.components import Signal
from inside_ray.detectors.sentences.registry import LongAnswer, sentence_detector
from inside_ray.detectors.tokenwise import CCP_NEEDS, RAUQ_NEEDS, ccp_confidences, rauq_confidences, rauq_of
from inside_ray.detectors.words import word_scores
from inside_ray.metrics.rouge import rouge_1_precision
from inside_ray.records import Unscored
from inside_ray.text.words import find_words

Scores = Sequence[float | Unscored]


@sentence_detector("selfcheck_nli", needs={Signal.SAMPLES, Signal.NLI})
def selfcheck_nli(answer: LongAnswer) -> Scores:
    """Mean chance that a sample contradicts it, against entailing it, pair by pair (Manakul et al., 2023)."""
    samples = [sample.text for sample in answer.evidence.samples]
    pairs = [(sample, sentence) for sentence in answer.sentences for sample in samples]
    chances = answer.evidence.helpers.entailment.chances(pairs).reshape(-1, len(samples), 3)
    scores = (chances[..., 2] / (chances[..., 0] + chances[..., 2])).mean(1)
    too_long = Unscored("a sample is too long for the NLI model")
    return [too_long if np.isnan(score) else float(score) for score in scores]


@sentence_detector("disagreement", needs={Signal.SAMPLES})
def disagreement(answer: LongAnswer) -> list[float]:
    """The share of its words that a sample lacks, on average."""
    samples = answer.evidence.samples
    return [1 - fmean(rouge_1_precision(text, sample.text) for sample in samples) for text in answer.sentences]


@sentence_detector("surprise", needs={Signal.LOGPROBS})
def surprise(answer: LongAnswer) -> Scores:
    """The mean negative log-likelihood of its words."""
    completion = answer.evidence.answer
    words = word_scores(completion) if completion.text == answer.text else ()
    each = ([word.surprise for word in words if word.start < end and word.end > start] for start, end in answer.places)
    return [fmean(values) if values else Unscored("its words have no log-probabilities") for values in each]


@sentence_detector("token_entropy", needs={Signal.LOGITS})
def token_entropy(answer: LongAnswer) -> Scores:
    return answer.by_tokens(answer.evidence.answer.entropy, fmean)


@sentence_detector("rauq", needs=RAUQ_NEEDS)
def rauq(answer: LongAnswer) -> Scores:
    """The confidences run through the whole answer."""
    return answer.by_tokens(rauq_confidences(answer.evidence.answer), rauq_of)


@sentence_detector("ccp", needs=CCP_NEEDS)
def ccp(answer: LongAnswer) -> Scores:
    return answer.by_tokens(ccp_confidences(answer.evidence), lambda steps: -float(steps.sum()))


@sentence_detector("sentence_length")
def sentence_length(answer: LongAnswer) -> Scores:
    return [len(find_words(sentence)) for sentence in answer.sentences]


@sentence_detector("position")
def position(answer: LongAnswer) -> Scores:
    return range(len(answer.places))
