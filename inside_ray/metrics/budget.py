"""The threshold that keeps the error rate among accepted answers under a budget, with a finite-sample guarantee.

Selection with guaranteed risk (Geifman and El-Yaniv, 2017), on a fixed grid. Whatever a candidate threshold
is, the rows below it are independent draws from the answers that it accepts, so a Clopper-Pearson bound holds
for their error rate. Bonferroni's correction makes all the candidates' bounds hold at once.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from inside_ray.records import Floats

CANDIDATES = 20
MOST_ROWS = 1_000_000  # that are ever asked for


@dataclass(frozen=True)
class Promise:
    threshold: float | None  # answers that score below it are accepted; None accepts all
    accepted: float  # their share of the rows
    error: float  # their error rate on the rows
    bound: float  # and what it is at most on new ones


def promises(scores: Floats, wrong: NDArray[np.bool_], confidence: float) -> list[Promise]:
    """One for each candidate threshold, lowest first."""
    cuts = np.unique(np.sort(scores)[len(scores) * np.arange(1, CANDIDATES) // CANDIDATES])
    found = []
    for cut in [*cuts.tolist(), None]:
        accepted = wrong if cut is None else wrong[scores < cut]
        if count := len(accepted):
            errors = int(accepted.sum())
            found.append(Promise(cut, count / len(scores), errors / count, _bound(errors, count, confidence)))
    return found


def _bound(errors: float, count: float, confidence: float) -> float:
    level = 1 - (1 - confidence) / CANDIDATES
    return 1.0 if errors == count else float(betaincinv(errors + 1, count - errors, level))


def best_promise(candidates: list[Promise], budget: float) -> Promise | None:
    """The one that accepts most within the budget."""
    return next((promise for promise in reversed(candidates) if promise.bound <= budget), None)


def least_accepted(budget: float, confidence: float) -> int:
    """The fewest accepted rows that can keep the budget, which they do only if none of them is wrong."""
    return math.ceil(math.log((1 - confidence) / CANDIDATES) / math.log(1 - budget))


def rows_to_keep(candidates: list[Promise], rows: int, budget: float, confidence: float) -> int | None:
    """About how many rows would keep the budget at some candidate, if its share and its error rate held.

    Half an error is added to each, since none among a few rows does not mean none among many.
    """

    def needed(promise: Promise) -> int:
        count = promise.accepted * rows
        rate = (promise.error * count + 0.5) / (count + 1)

        def is_kept(total: int) -> bool:
            return _bound(rate * promise.accepted * total, promise.accepted * total, confidence) <= budget

        return bisect_left(range(MOST_ROWS), True, lo=rows + 1, key=is_kept)

    least = min(map(needed, candidates))
    return least if least < MOST_ROWS else None
