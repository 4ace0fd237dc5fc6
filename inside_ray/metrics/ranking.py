"""How well scores pick out the positive rows, under any weights on the rows: one value for each resample."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.bootstrap import Statistic, remembered
from inside_ray.records import Floats


class Ranking:
    """Sorts once; a resample is then a few running sums over the distinct scores."""

    def __init__(self, scores: Floats, positive: NDArray[np.bool_], owners: NDArray[np.integer] | None = None) -> None:
        """`owners` gives the row whose weight each score takes, where that is not its own."""
        order = np.argsort(scores, kind="stable")
        self._columns = order if owners is None else owners[order]
        self._cuts, starts = np.unique(scores[order], return_index=True)
        self._counts = remembered(partial(_counts, self._columns, positive[order], starts))

    def auroc(self, weights: Floats) -> Floats:
        positives, negatives = self._counts(weights)
        wins = (positives * (negatives.cumsum(1) - negatives / 2)).sum(1)
        return wins / (positives.sum(1) * negatives.sum(1))

    def average_precision(self, weights: Floats) -> Floats:
        positives, negatives = (counts[:, ::-1] for counts in self._counts(weights))
        precision = np.nan_to_num(positives.cumsum(1) / (positives + negatives).cumsum(1))
        return (positives * precision).sum(1) / positives.sum(1)

    def prediction_rejection(self, weights: Floats) -> Floats:
        """PRR: the area between the rejection curve and a random one, over an oracle's. Ties are averaged.

        The curve is the share of negatives among the n lowest scores, for every n. Weights are whole numbers.
        """
        positives, negatives = self._counts(weights)
        sizes = (positives + negatives).round().astype(int)
        upto, count, good = sizes.cumsum(1), sizes.sum(1), negatives.sum(1)
        harmonic = np.concatenate([[0], (1 / np.arange(1, count.max() + 1)).cumsum()])
        surplus = negatives.cumsum(1) - negatives / np.maximum(sizes, 1) * upto
        gain = (surplus * (harmonic[upto] - harmonic[upto - sizes])).sum(1)
        return gain / (good * (harmonic[count] - harmonic[good.round().astype(int)]))

    def roc_curve(self) -> tuple[Floats, Floats]:
        """The shares of negatives and of positives flagged, as the threshold falls."""
        positives, negatives = self._flagged()
        return _thinned(negatives / negatives[-1], positives / positives[-1])

    def rejection_curve(self) -> tuple[Floats, Floats]:
        """The share of rows rejected, highest scores first, and the share of negatives among the rest."""
        positives, negatives = self._flagged()
        rejected = positives + negatives
        return _thinned(rejected[:-1] / rejected[-1], (negatives[-1] - negatives[:-1]) / (rejected[-1] - rejected[:-1]))

    def _flagged(self) -> list[Floats]:
        counts = self._counts(np.ones((1, len(self._columns))))
        return [np.concatenate([[0], own[0, ::-1].cumsum()]) for own in counts]

    def gmean_threshold(self, weights: Floats) -> Floats:
        """The cut, at or above which rows are flagged, with the best sqrt(TPR * (1 - FPR))."""
        positives, negatives = self._counts(weights)
        caught = positives[:, ::-1].cumsum(1)[:, ::-1]
        passed = negatives.cumsum(1) - negatives
        best = np.where(positives + negatives > 0, caught * passed, -1).argmax(1)
        has_both = (positives.sum(1) > 0) & (negatives.sum(1) > 0)
        return np.where(has_both, self._cuts[best], np.nan)


def _counts(
    columns: NDArray[np.integer], positive: NDArray[np.bool_], starts: NDArray[np.integer], weights: Floats
) -> tuple[Floats, Floats]:
    """The weight of positives and of negatives at each distinct score, lowest first."""
    if not len(starts):
        return np.zeros((len(weights), 1)), np.zeros((len(weights), 1))
    ordered = weights[:, columns]
    positives = np.add.reduceat(ordered * positive, starts, axis=1)
    return positives, np.add.reduceat(ordered, starts, axis=1) - positives


def _thinned(across: Floats, up: Floats, most: int = 400) -> tuple[Floats, Floats]:
    kept = np.unique(np.linspace(0, len(across) - 1, most).astype(int))
    return across[kept], up[kept]


def pearson(one: Floats, other: Floats) -> Statistic:
    x, y = one - one.mean(), other - other.mean()
    moments = np.stack([x, y, x * x, y * y, x * y], axis=1)

    def statistic(weights: Floats) -> Floats:
        mx, my, xx, yy, xy = (weights @ moments / weights.sum(1, keepdims=True)).T
        varies = (xx - mx**2 > 1e-12 * xx) & (yy - my**2 > 1e-12 * yy)
        return np.where(varies, (xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2)), np.nan)

    return statistic
