"""A random order in which doubtful rows tend to come first, so that any start of it is a sample.

It is weighted sampling without replacement, by exponential keys (Efraimidis and Spirakis 2006).
Given the first key that was not reached, each row's chance is known (Cohen and Kaplan 2007).
Stored labels are weighted by drawing the keys again: to change them, change the labels' format.
"""

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.labels import Flags
from inside_ray.records import Floats


def review_order(risks: Floats, seed: int) -> NDArray[np.integer]:
    """Of all of a run's rows, in its table's order. Unscored ones, with NaN, come last."""
    return np.argsort(_keys(risks, seed), kind="stable")


def inclusion_chances(risks: Floats, seed: int, seen: Flags) -> Floats:
    """Each row's chance to be in the unbroken start of the order that was `seen`.

    It is 0 for a row that is seen but lies past that start: nothing random chose it.
    """
    keys = _keys(risks, seed)
    reached = keys[~seen].min(initial=np.inf)
    chances = -np.expm1(-_weights(risks) * reached)
    return np.where(seen & (keys > reached), 0.0, chances)


def _keys(risks: Floats, seed: int) -> Floats:
    keys = np.random.default_rng(seed).exponential(size=len(risks)) / _weights(risks)
    return np.where(np.isnan(risks), np.inf, keys)


def _weights(risks: Floats) -> Floats:
    """The label's standard deviation (Zrnic and Candès 2024), for a tagger that is never sure."""
    wrong = 0.02 + 0.8 * np.clip(np.nan_to_num(risks), 0, 1)
    return np.sqrt(wrong * (1 - wrong))
