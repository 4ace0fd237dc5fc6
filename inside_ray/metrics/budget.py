"""The threshold that keeps the error rate among accepted answers under a budget, with a finite-sample guarantee.

Selection with guaranteed risk (Geifman and El-Yaniv, 2017), on a fixed grid. Whatever a candidate threshold
is, the rows below it are independent draws from the answers that it accepts, so a Clopper-Pearson bound holds
for their error rate. Bonferroni's correction makes all the candidates' bounds hold at once.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from inside_ray.records import Floats

CANDIDATES = 20


@dataclass(frozen=True)
class Promise:
    threshold: float | None  # answers that score below it are accepted; None accepts all
    accepted: float  # their share of the rows
    error: float  # their error rate on the rows
    bound: float  # and what it is at most on new ones


def promises(scores: Floats, wrong: NDArray[np.bool_], confidence: float) -> list[Promise]:
    """One for each candidate threshold, lowest first."""
    cuts = np.unique(np.sort(scores)[len(scores) * np.arange(1, CANDIDATES) // CANDIDATES])
    found, level = [], 1 - (1 - confidence) / CANDIDATES
    for cut in [*cuts.tolist(), None]:
        accepted = wrong if cut is None else wrong[scores < cut]
        if count := len(accepted):
            errors = int(accepted.sum())
            bound = 1.0 if errors == count else betaincinv(errors + 1, count - errors, level)
            found.append(Promise(cut, count / len(scores), errors / count, float(bound)))
    return found


def best_promise(candidates: list[Promise], budget: float) -> Promise | None:
    """The one that accepts most within the budget."""
    return next((promise for promise in reversed(candidates) if promise.bound <= budget), None)
