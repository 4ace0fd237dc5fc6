"""The default for sentences: the tagger takes each sample for a source."""

from dataclasses import dataclass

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
CALIBRATION = Logistic(7.63, -4.41)
BLAMED_FROM = 0.5  # a sentence has words to blame from this score on
BLAMED_SHARE = 0.6  # of the likeliest word's probability


@dataclass(frozen=True)
class Support:
    by_sample: tuple[float, ...]  # the chance that each does not support the sentence
    blamed: tuple[tuple[int, int], ...]  # in characters of the sentence
    evidence: SourceSpan | None  # in the sample that contradicts it most

    @property
    def score(self) -> float:
        return float(np.mean(self.by_sample))


def supports(answer: LongAnswer) -> list[Support | Unscored]:
    """For each sentence. Each is a row of its own, so that given sentences stay as they are."""
    samples, question = [sample.text for sample in answer.evidence.samples], answer.evidence.question or None
    sentences, distinct = answer.sentences, [text for text in dict.fromkeys(samples) if text]
    rows = [TextRow(source=text, text=one, question=question) for text in distinct for one in sentences]
    results = iter(judge_rows(answer.tagger(), rows))
    judged = {text: [next(results) for _ in sentences] for text in distinct}
    found: list[Support | Unscored] = []
    for at, sentence in enumerate(sentences):
        # A model's empty sample supports nothing.
        own = [judged[text][at] if text else _unsupported(sentence) for text in samples]
        failure = next((one for one in own if isinstance(one, Unscored)), None)
        views = [one for one in own if isinstance(one, Judgement)]
        found.append(failure or _support(sentence, question, samples, views))
    return found


@sentence_detector(SUPPORT, needs={Signal.SAMPLES})
def support(answer: LongAnswer) -> list[float | Unscored]:
    """The mean over the samples of the chance that one does not support the sentence."""
    return [one if isinstance(one, Unscored) else one.score for one in supports(answer)]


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
    stems, found = content_stems(sentence), []
    for at, (sample, view) in enumerate(zip(samples, views, strict=True)):
        if view.risk >= BLAMED_FROM and (place := evidence_in((sample,), sentence, {}, question)):
            shared = len(stems & content_stems(sample[place.start : place.end]))
            contradicts = any(one.contradicted for one in view.sentences or ())
            found.append(((contradicts, view.risk * shared), SourceSpan(at, place.start, place.end)))
    if found:
        return max(found, key=lambda one: one[0])[1]
    # No sample shares a word with it, as where each gives another short answer.
    written = [at for at, sample in enumerate(samples) if sample]
    riskiest = max(written, key=lambda at: views[at].risk, default=None)
    return None if riskiest is None else SourceSpan(riskiest, 0, len(samples[riskiest]))
