"""Fits a tagger's probabilities, and chooses its cutoffs, on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import f1_score, precision_recall_curve, roc_curve

from inside_ray.metrics.logistic import Logistic, platt
from inside_ray.records import Floats
from inside_ray.taggers.calibration import Calibration
from inside_ray.taggers.judgement import Cutoffs

FOLDS = 5
Labelled = Sequence[tuple[float, bool]]  # scores, each with its gold label


@dataclass(frozen=True)
class Observation:
    """A text's raw log-odds beside its gold labels, where they are known."""

    odds: Floats
    wrong: Sequence[bool] | None
    faulty: bool | None
    missing_odds: float = 0.0
    missing: bool | None = None


def calibrate(texts: Sequence[Observation], *, learned_missing: bool) -> Calibration:
    word_scaling, word_cutoff = _word_calibration(_words(texts))
    judged = [(text.odds, text.faulty) for text in texts if text.faulty is not None]
    fitted = Calibration(word_scaling, _fit([(logsumexp(odds), faulty) for odds, faulty in judged]))
    risks = [(fitted.judgement(odds, odds).risk, faulty) for odds, faulty in judged]
    omissions = [(text.missing_odds, text.missing) for text in texts if text.missing is not None]
    missing_scaling = _fit(omissions)
    cutoffs = Cutoffs(word_cutoff, _best_balance(risks), _best_balance(_scaled(missing_scaling, omissions)))
    return replace(fitted, missing=missing_scaling if learned_missing else None, cutoffs=cutoffs)


def cross_fitted_word_f1(by_source: Sequence[Sequence[Observation]]) -> float | None:
    """Each source's words are marked by a cutoff that was chosen on other sources. It takes two."""
    sources = [words for words in map(_words, by_source) if words]
    if len(sources) < 2:
        return None
    gold = []
    marked = []
    for fold in range(min(FOLDS, len(sources))):
        others = [word for at, words in enumerate(sources) if at % FOLDS != fold for word in words]
        scaling, cutoff = _word_calibration(others)
        for odds, wrong in (word for words in sources[fold::FOLDS] for word in words):
            gold.append(wrong)
            marked.append(bool(scaling(odds) >= cutoff))
    return float(f1_score(gold, marked, zero_division=0))


def _words(texts: Sequence[Observation]) -> Labelled:
    return [pair for text in texts if text.wrong is not None for pair in zip(text.odds, text.wrong, strict=True)]


def _word_calibration(words: Labelled) -> tuple[Logistic, float]:
    scaling = _fit(words)
    return scaling, _best_f1(_scaled(scaling, words))


def _scaled(scaling: Logistic, pairs: Labelled) -> Labelled:
    return [(float(scaling(odds)), label) for odds, label in pairs]


def _both_classes(pairs: Labelled) -> bool:
    return len({label for _, label in pairs}) == 2


def _fit(pairs: Labelled) -> Logistic:
    """With too little to go on, or labels that run against them, the model's own odds stand."""
    if not _both_classes(pairs):
        return Logistic()
    odds, labels = map(np.array, zip(*pairs, strict=True))
    scaling = platt(odds, labels)
    return scaling if scaling.slope > 0 else Logistic()


def _best_f1(pairs: Labelled) -> float:
    if not _both_classes(pairs):
        return 0.5
    chances, labels = zip(*pairs, strict=True)
    precision, recall, cuts = precision_recall_curve(labels, chances)
    half_f1 = precision * recall / np.maximum(precision + recall, 1e-12)
    return _just_below(cuts[half_f1[:-1].argmax()], chances)


def _best_balance(pairs: Labelled) -> float:
    if not _both_classes(pairs):
        return 0.5
    chances, labels = zip(*pairs, strict=True)
    false, true, cuts = roc_curve(labels, chances)
    return _just_below(cuts[1:][(true - false)[1:].argmax()], chances)


def _just_below(cut: float, chances: Sequence[float]) -> float:
    """Halfway to the next lower value, so that rounding does not turn the row at the cut."""
    return float(cut + max((chance for chance in chances if chance < cut), default=0.0)) / 2
