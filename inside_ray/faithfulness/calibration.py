"""Turns a tagger's raw log-odds into probabilities, and chooses its thresholds on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from inside_ray.faithfulness.tagger import Judgement, Thresholds
from inside_ray.metrics.logistic import logistic_weights
from inside_ray.records import Floats


@dataclass(frozen=True)
class Logistic:
    slope: float = 1.0
    bias: float = 0.0

    def __call__(self, odds: Floats | float) -> Floats:
        return expit(self.slope * odds + self.bias)


@dataclass(frozen=True)
class Calibration:
    word: Logistic = Logistic()
    summary: Logistic = Logistic()
    missing: Logistic | None = None  # None for a tagger that never learned M
    thresholds: Thresholds = Thresholds()

    def judgement(self, odds: Floats, kinds: Floats, missing_odds: float = 0.0) -> Judgement:
        wrong = self.word(odds)
        # The two fits are apart, but some word is wrong at least as often as the likeliest one.
        risk = max(float(self.summary(logsumexp(odds))), float(wrong.max()))
        return Judgement(wrong, kinds, risk, None if self.missing is None else float(self.missing(missing_odds)))


@dataclass(frozen=True)
class Observation:
    """A summary's raw log-odds beside its gold labels, where they are known."""

    odds: Floats
    wrong: Sequence[bool] | None
    faulty: bool | None
    missing_odds: float = 0.0
    missing: bool | None = None


def calibrate(seen: Sequence[Observation], *, learned_missing: bool) -> Calibration:
    words = [pair for s in seen if s.wrong is not None for pair in zip(s.odds, s.wrong, strict=True)]
    summaries = [(logsumexp(s.odds), s.faulty) for s in seen if s.faulty is not None]
    omissions = [(s.missing_odds, s.missing) for s in seen if s.missing is not None]
    fitted = Calibration(_fit(words), _fit(summaries), _fit(omissions) if learned_missing else None)
    risks = [(fitted.judgement(s.odds, s.odds).risk, s.faulty) for s in seen if s.faulty is not None]
    thresholds = Thresholds(
        word=_best_f1([(float(fitted.word(odds)), wrong) for odds, wrong in words]),
        summary=_best_balance(risks),
        missing=_best_balance([(float(_fit(omissions)(odds)), gold) for odds, gold in omissions]),
    )
    return Calibration(fitted.word, fitted.summary, fitted.missing, thresholds)


Labelled = Sequence[tuple[float, bool]]


def _both_classes(pairs: Labelled) -> bool:
    return len({label for _, label in pairs}) == 2


def _fit(pairs: Labelled) -> Logistic:
    """Platt scaling. With too little to go on, the model's own odds stand."""
    from sklearn.linear_model import LogisticRegression

    if not _both_classes(pairs):
        return Logistic()
    fit = LogisticRegression().fit([[odds] for odds, _ in pairs], [label for _, label in pairs])
    return Logistic(float(fit.coef_[0, 0]), float(fit.intercept_[0])) if fit.coef_[0, 0] > 0 else Logistic()


def platt(scores: Floats, positive: NDArray[np.bool_]) -> Logistic:
    """For scores of any scale or direction."""
    return Logistic(*logistic_weights(scores[:, None], positive, penalty=1).tolist())


def _best_f1(pairs: Labelled) -> float:
    from sklearn.metrics import precision_recall_curve

    if not _both_classes(pairs):
        return 0.5
    precision, recall, cuts = precision_recall_curve([label for _, label in pairs], [p for p, _ in pairs])
    return _just_below(cuts[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])], pairs)


def _best_balance(pairs: Labelled) -> float:
    from sklearn.metrics import roc_curve

    if not _both_classes(pairs):
        return 0.5
    false, true, cuts = roc_curve([label for _, label in pairs], [p for p, _ in pairs])
    return _just_below(cuts[1:][np.argmax((true - false)[1:])], pairs)


def _just_below(cut: float, pairs: Labelled) -> float:
    """Halfway to the next lower value, so that rounding does not turn the row at the cut."""
    return float(cut + max((p for p, _ in pairs if p < cut), default=0.0)) / 2
