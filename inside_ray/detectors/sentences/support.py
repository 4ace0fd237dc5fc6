"""The default for sentences: the tagger takes each sample for a source."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from inside_ray.components import Signal
from inside_ray.detectors.sentences.registry import LongAnswer, sentence_detector
from inside_ray.metrics.logistic import Logistic
from inside_ray.records import Floats, SourceSpan, TextRow, Unscored
from inside_ray.taggers.grounded.marks import spans_in
from inside_ray.taggers.judgement import Judgement, judge_rows
from inside_ray.taggers.verdicts import evidence_in
from inside_ray.text.overlap import content_stems
from inside_ray.text.words import find_words

SUPPORT = "support"
# From the default tagger's score to the chance that a sentence is made up: benchmarks/sentence_calibration.py.
CALIBRATION = Logistic(6.68, -4.22)
BLAMED_FROM = 0.5  # a sentence has words to blame from this score on
BLAMED_SHARE = 0.6  # of the likeliest word's probability


@dataclass(frozen=True)
class Support:
    by_sample: tuple[float, ...]  # the chance that each does not support the sentence
    blamed: tuple[tuple[int, int], ...]  # in characters of the sentence
    evidence: SourceSpan | None  # in the sample that contradicts it most

    def __float__(self) -> float:
        return float(np.mean(self.by_sample))


@sentence_detector(SUPPORT, needs={Signal.SAMPLES})
def support(answer: LongAnswer) -> list[Support | Unscored]:
    """The mean over the samples of the chance that one does not support the sentence."""
    assert answer.tagger is not None
    question = answer.evidence.question or None
    samples = [sample.text for sample in answer.evidence.samples]
    # Each sentence is a row of its own, so that given sentences stay as they are.
    pairs = list(product(filter(None, dict.fromkeys(samples)), range(len(answer.sentences))))
    rows = [TextRow(source=sample, text=answer.sentences[at], question=question) for sample, at in pairs]
    judged = dict(zip(pairs, judge_rows(answer.tagger, rows), strict=True))
    supports = []
    for at, sentence in enumerate(answer.sentences):
        # A model's empty sample supports nothing.
        results = [judged[sample, at] if sample else _unsupported(sentence) for sample in samples]
        failure = next((result for result in results if isinstance(result, Unscored)), None)
        views = [result for result in results if isinstance(result, Judgement)]
        supports.append(failure or _support(sentence, question, samples, views))
    return supports


def _unsupported(sentence: str) -> Judgement:
    words = len(find_words(sentence))
    return Judgement(np.ones(words), np.zeros((words, 4)), float(words > 0))


def _support(sentence: str, question: str | None, samples: list[str], views: list[Judgement]) -> Support:
    risks = tuple(view.risk for view in views)
    wrong: Floats = np.mean([view.wrong for view in views], axis=0)
    if np.mean(risks) < BLAMED_FROM or not len(wrong):
        return Support(risks, (), None)
    words = find_words(sentence)
    blamed = tuple((words[span[0]].start, words[span[-1]].end) for span in spans_in(wrong, BLAMED_SHARE))
    return Support(risks, blamed, _against(sentence, question, samples, views))


def _against(sentence: str, question: str | None, samples: list[str], views: list[Judgement]) -> SourceSpan | None:
    """A sample that says otherwise goes before one that is silent, and then the one that is nearest to the matter."""
    stems = content_stems(sentence)
    ranks = {}
    for at, (sample, view) in enumerate(zip(samples, views, strict=True)):
        if view.risk >= BLAMED_FROM and (place := evidence_in((sample,), sentence, {}, question)):
            shared = len(stems & content_stems(sample[place.start : place.end]))
            contradicts = any(claim.contradicted for claim in view.sentences or ())
            ranks[SourceSpan(at, place.start, place.end)] = contradicts, view.risk * shared
    if ranks:
        return max(ranks, key=lambda place: ranks[place])
    # No sample shares a word with it, as where each gives another short answer.
    written = [at for at, sample in enumerate(samples) if sample]
    riskiest = max(written, key=lambda at: views[at].risk, default=None)
    return None if riskiest is None else SourceSpan(riskiest, 0, len(samples[riskiest]))
