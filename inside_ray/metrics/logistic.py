"""Logistic regression on features of any scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from inside_ray.metrics.labels import Flags
from inside_ray.records import Floats


@dataclass(frozen=True)
class Logistic:
    slope: float = 1.0
    bias: float = 0.0

    def __call__(self, odds: Floats | float) -> Floats:
        return expit(self.slope * odds + self.bias)


def logistic_weights(features: Floats, positive: Flags, penalty: float) -> Floats:
    """A weight for each column, then the bias. Where one class is absent, its smoothed rate stands."""
    from sklearn.linear_model import LogisticRegression

    centre, spread = features.mean(0), features.std(0)
    if positive.all() or not positive.any() or not spread.any():
        odds = (positive.sum() + 1) / ((~positive).sum() + 1)
        return np.append(np.zeros(features.shape[1]), np.log(odds))
    spread = np.maximum(spread, 1e-9)
    fit = LogisticRegression(C=1 / penalty, max_iter=500).fit((features - centre) / spread, positive)
    weights = fit.coef_[0] / spread
    return np.append(weights, fit.intercept_[0] - weights @ centre)


def platt(scores: Floats, positive: Flags) -> Logistic:
    """Platt scaling, for scores of any scale or direction."""
    return Logistic(*logistic_weights(scores[:, None], positive, penalty=1).tolist())


def rising_platt(scores: Floats, positive: Flags) -> Logistic:
    """Platt scaling that never falls. Where the labels run against the scores, it is their rate."""
    fitted = platt(scores, positive)
    return fitted if fitted.slope >= 0 else platt(np.zeros(len(scores)), positive)
