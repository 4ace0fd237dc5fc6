"""The share of wrong rows, from every row's risk and some rows' labels.

It is PPI++ (Angelopoulos, Duchi and Zrnic 2023), with each label weighted by one over its chance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from inside_ray.metrics.auroc import TAIL
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH, GroupKeys, group_numbers
from inside_ray.records import Floats

# A tagger that made no mistake on the labelled rows still makes some. The variance allows for so many.
_UNSEEN_MISTAKES = 1.5


@dataclass(frozen=True)
class TrueRate:
    """An entry of `summary.json`."""

    estimate: Estimate
    rows: int  # that were scored
    flagged: int
    given: int  # labels that came with the data
    reviewed: int  # labels from `review`
    left_out: int = 0  # labels from `review` that were made out of its order
    reason: str | None = None  # why there is no estimate


def wrong_share(risks: Floats, wrong: Floats, chances: Floats, groups: GroupKeys) -> Estimate:
    """`wrong` is NaN for a row with no label. With equal risks, it rests on the labels alone.

    Few labels give no estimate.
    """
    members = group_numbers(groups)
    labelled = np.isfinite(wrong)
    labelled_groups = len(np.unique(members[labelled]))
    if labelled.sum() < LEAST_OF_EACH or labelled_groups < LEAST_GROUPS:
        return Estimate()
    wrong = np.nan_to_num(wrong)
    weights = np.divide(1, chances, out=np.zeros(len(wrong)), where=labelled)
    weights /= weights.sum()

    def fit(power: float) -> tuple[float, float]:
        """The estimate that trusts the risks so far, and its variance."""
        errors = wrong - power * risks
        influence = power * (risks - risks.mean()) / len(risks) + weights * (errors - weights @ errors)
        variance = np.square(np.bincount(members, influence)).sum()
        return power * risks.mean() + weights @ errors, variance * labelled_groups / (labelled_groups - 1)

    share, variance = fit(_best_power(risks, wrong, weights))
    share = float(np.clip(share, 0, 1))
    _, variance_alone = fit(0)
    variance = max(variance, min(variance + _UNSEEN_MISTAKES * (weights @ weights) ** 2, variance_alone))

    # As many independent labels as would give this variance (Korn and Graubard 1998).
    if variance > 1e-12 and 0 < share < 1:
        effective = share * (1 - share) / variance
    else:
        effective = 1 / np.square(np.bincount(members, weights)).sum()
    return _agresti_coull(share, effective, stdtrit(labelled_groups - 1, 1 - TAIL))


def _best_power(risks: Floats, wrong: Floats, weights: Floats) -> float:
    """The one with the least variance: the labels' slope on the risks. It is 0 for a useless tagger."""
    squares = np.square(weights)
    centred = risks - np.average(risks, weights=squares)
    spread = squares @ np.square(centred)
    if spread < 1e-15:
        return 0
    return float(np.clip(squares @ (centred * wrong) / spread, 0, 1))


def _agresti_coull(share: float, rows: float, z: float) -> Estimate:
    centre = (share * rows + z**2 / 2) / (rows + z**2)
    margin = z * np.sqrt(centre * (1 - centre) / (rows + z**2))
    return Estimate(share, float(max(centre - margin, 0)), float(min(centre + margin, 1)))
