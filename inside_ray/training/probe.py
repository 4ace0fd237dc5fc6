"""Fits a probe and a combination of detectors, and predicts each row from the rows of other passages alone."""

from collections.abc import Hashable, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.logistic import logistic_weights
from inside_ray.models.linear_probe import Linear
from inside_ray.records import Floats

FOLDS = 5
LEAST_OF_EACH = 10  # right answers, and wrong ones
Mask = NDArray[np.bool_]


def folds_of(groups: Sequence[Hashable], seed: int) -> NDArray[np.integer]:
    distinct = list(dict.fromkeys(groups))
    Random(seed).shuffle(distinct)
    fold = {group: at % FOLDS for at, group in enumerate(distinct)}
    return np.array([fold[group] for group in groups])


def fit_linear(features: Floats, wrong: Mask) -> Linear:
    """The penalty grows with the number of features, so there is nothing to tune."""
    return Linear(logistic_weights(features, wrong, penalty=features.shape[1] / 3))


def fit_both(states: Floats, scores: Floats, wrong: Mask, folds: NDArray[np.integer]) -> tuple[Linear, Linear]:
    """The combination learns how far to trust the probe from rows that the probe did not see."""
    odds = np.zeros(len(folds))
    for fold in np.unique(folds):
        seen = folds != fold
        odds[~seen] = fit_linear(states[seen], wrong[seen])(states[~seen])
    return fit_linear(states, wrong), fit_linear(np.column_stack([scores, odds]), wrong)


def held_out_odds(states: Floats, scores: Floats, wrong: Mask, folds: NDArray[np.integer]) -> Floats:
    """[rows, 2]: the probe's and the combination's log-odds, each from a fit without the row's fold."""
    odds = np.zeros((len(folds), 2))
    for fold in np.unique(folds):
        seen = folds != fold
        probe, combination = fit_both(states[seen], scores[seen], wrong[seen], folds[seen])
        probed = probe(states[~seen])
        odds[~seen] = np.column_stack([probed, combination(np.column_stack([scores[~seen], probed]))])
    return odds
