"""The first detector for given answers: the tagger's where there is a context, and else the samples'."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from statistics import fmean

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.metrics.rules import without_reasoning
from inside_ray.metrics.terms import find_terms
from inside_ray.records import Completion, QARow, TextRow, Unscored
from inside_ray.taggers.judgement import WordJudge, judge_rows
from inside_ray.text.overlap import FUNCTION_WORDS, stem
from inside_ray.text.words import find_words

RISK = "risk"
KNOWS_FROM = 0.8  # the mean agreement between the samples
COMPARED_SAMPLES = 20  # enough to tell whether they agree
DOES_NOT_KNOW = Unscored("the model does not know the answer itself, since its own samples disagree")
NO_WORDS = Unscored("the answer has no words")
_DENIALS = frozenset({"no", "not", "never", "neither", "nor", "cannot", "t"})  # the last is that of "isn't"
_CHOICES = re.compile(r"\bor\b|^\(?[b2][.)] ", re.IGNORECASE | re.MULTILINE)  # "A or B?", or a list's second line


@dataclass(frozen=True)
class Gist:
    """What a text says in reply to a question."""

    stems: frozenset[str]  # of all its words
    reply: frozenset[str]  # of those that answer the question; none, if it only repeats it
    denies: bool


@lru_cache(maxsize=1)  # a question meets each of its samples in turn
def _read_question(question: str) -> tuple[frozenset[str], bool]:
    """Its stems, and whether it names the possible answers."""
    return frozenset(stem(term.key) for term in find_terms(question)), bool(_CHOICES.search(question))


def gist_of(text: str, question: str) -> Gist:
    asked, has_choices = _read_question(question)
    words = {term.key for term in find_terms(text)}
    stems = frozenset(map(stem, words))
    content = frozenset(map(stem, words - FUNCTION_WORDS)) or stems  # "May" and "The Who" are answers too
    picks_one = has_choices and content <= asked
    return Gist(stems, content if picks_one else content - asked, bool((_DENIALS & words) - asked))


def _gist(completion: Completion, question: str) -> Gist:
    """A final answer agrees only with itself, even where it is a number of the question."""
    if completion.final:
        return Gist(frozenset({completion.final}), frozenset({completion.final}), denies=False)
    return gist_of(without_reasoning(completion.text), question)


def agreement(first: Gist, second: Gist) -> float:
    """The most of one text's reply that stands in the other, so a sentence agrees with the word in it."""
    if first.denies != second.denies or not (first.reply and second.reply):
        return 0.0
    return max(len(a.reply & b.stems) / len(a.reply) for a, b in ((first, second), (second, first)))


@detector(RISK, needs={Signal.ANSWER, Signal.SAMPLES})
def risk(evidence: Evidence) -> float | Unscored:
    """The tagger's risk against the context. With none, 1 - the mean agreement between the answer and the samples.

    A model that did not write the answer can judge it only if it knows the answer itself.
    """
    if evidence.context_risk is not None:
        return evidence.context_risk
    answer = _gist(evidence.answer, evidence.question)
    if not answer.stems:
        return NO_WORDS
    distinct = {sample.text: sample for sample in evidence.samples}
    gists = {text: _gist(sample, evidence.question) for text, sample in distinct.items()}
    samples = [gists[sample.text] for sample in evidence.samples]
    if evidence.has_other_writer:
        if len(samples) < 2:
            return Unscored("it needs two samples")
        if consistency(samples) < KNOWS_FROM:
            return DOES_NOT_KNOW
    return 1 - fmean(agreement(answer, sample) for sample in samples)


def consistency(samples: list[Gist]) -> float:
    return fmean(agreement(*pair) for pair in combinations(samples[:COMPARED_SAMPLES], 2))


def context_risks(tagger: WordJudge, answers: Sequence[tuple[QARow, str]]) -> list[float | Unscored]:
    """For each, the chance that the row's context does not support the answer."""
    texts = [
        TextRow(
            source=row.context or "",
            text=without_reasoning(answer),
            question=row.question or None,
            nothing_retrieved=row.nothing_retrieved,
        )
        for row, answer in answers
    ]
    risks = (result if isinstance(result, Unscored) else result.risk for result in judge_rows(tagger, texts))
    return [risk if find_words(text.text) else NO_WORDS for text, risk in zip(texts, risks, strict=True)]
