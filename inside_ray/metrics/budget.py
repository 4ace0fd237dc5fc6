"""The threshold that is sure to keep the error rate among accepted answers under a budget.

Selection with guaranteed risk (Geifman and El-Yaniv, 2017), on a fixed grid. The rows below any
candidate are independent draws from the answers that it accepts, so a Clopper-Pearson bound holds
for their error rate. Bonferroni's correction makes all the candidates' bounds hold at once.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import betaincinv

from inside_ray.metrics.labels import Flags
from inside_ray.metrics.thresholds import even_cuts
from inside_ray.records import Floats

CANDIDATES = 20
MOST_ROWS = 1_000_000  # that are ever asked for


@dataclass(frozen=True)
class Promise:
    threshold: float | None  # answers that score below it are accepted; None accepts all
    accepted: float  # their share of the rows
    error: float  # their error rate on the rows
    bound: float  # and what it is at most on new ones


def promises(scores: Floats, wrong: Flags, confidence: float) -> list[Promise]:
    """One for each candidate threshold, lowest first."""
    candidates = []
    for cut, accepted in even_cuts(scores, CANDIDATES):
        count, errors = int(accepted.sum()), int(wrong[accepted].sum())
        bound = _bound(errors, count, confidence)
        candidates.append(Promise(cut, count / len(scores), errors / count, bound))
    return candidates


def _bound(errors: float, count: float, confidence: float) -> float:
    level = 1 - (1 - confidence) / CANDIDATES
    return 1.0 if errors == count else float(betaincinv(errors + 1, count - errors, level))


def best_promise(candidates: Sequence[Promise], budget: float) -> Promise | None:
    """The one that accepts most within the budget."""
    return next((promise for promise in reversed(candidates) if promise.bound <= budget), None)


def least_accepted(budget: float, confidence: float) -> int:
    """The fewest accepted rows that can keep the budget, if none of them is wrong."""
    return math.ceil(math.log((1 - confidence) / CANDIDATES) / math.log(1 - budget))


def rows_to_keep(candidates: Sequence[Promise], rows: int, budget: float, confidence: float) -> int | None:
    """About how many rows would keep the budget at some candidate, if its figures held.

    Half an error is added to each, since none among a few rows does not mean none among many.
    """

    def needed(promise: Promise) -> int:
        count = promise.accepted * rows
        rate = (promise.error * count + 0.5) / (count + 1)

        def is_kept(total: int) -> bool:
            errors = rate * promise.accepted * total
            return _bound(errors, promise.accepted * total, confidence) <= budget

        return bisect_left(range(MOST_ROWS), True, lo=rows + 1, key=is_kept)

    least = min(map(needed, candidates))
    return least if least < MOST_ROWS else None
