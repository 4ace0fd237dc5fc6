"""How well scores pick out the positive rows, under any weights: one value for each resample."""

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.bootstrap import Statistic
from inside_ray.metrics.labels import Flags
from inside_ray.records import Floats


class Ranking:
    """Sorts once; a resample is then a few running sums over the distinct scores."""

    def __init__(self, scores: Floats, positive: Flags, owners: NDArray[np.integer] | None = None) -> None:
        """`owners` gives the row whose weight each score takes, where that is not its own."""
        order = np.argsort(scores, kind="stable")
        self._columns = order if owners is None else owners[order]
        self._positive = positive[order]
        self._cuts, self._starts = np.unique(scores[order], return_index=True)
        self._weights: Floats | None = None  # the last ones: several statistics ask of the same

    def _counts(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of positives and of negatives at each distinct score, lowest first."""
        if not len(self._starts):
            return np.zeros((len(weights), 1)), np.zeros((len(weights), 1))
        if weights is not self._weights:
            ordered = weights[:, self._columns]
            self._positives = np.add.reduceat(ordered * self._positive, self._starts, axis=1)
            self._negatives = np.add.reduceat(ordered, self._starts, axis=1) - self._positives
            self._weights = weights
        return self._positives, self._negatives

    def auroc(self, weights: Floats) -> Floats:
        positives, negatives = self._counts(weights)
        wins = (positives * (negatives.cumsum(1) - negatives / 2)).sum(1)
        return wins / (positives.sum(1) * negatives.sum(1))

    def average_precision(self, weights: Floats) -> Floats:
        positives, negatives = (counts[:, ::-1] for counts in self._counts(weights))
        precision = np.nan_to_num(positives.cumsum(1) / (positives + negatives).cumsum(1))
        return (positives * precision).sum(1) / positives.sum(1)

    def prediction_rejection(self, weights: Floats) -> Floats:
        """PRR: the area between the rejection curve and a random one, over an oracle's.

        The curve is the share of negatives among the n lowest scores, for every n. Ties are
        averaged. Weights are whole numbers.
        """
        positives, negatives = self._counts(weights)
        sizes = (positives + negatives).round().astype(int)
        upto = sizes.cumsum(1)
        count = sizes.sum(1)
        good = negatives.sum(1)
        harmonic = np.concatenate([[0], (1 / np.arange(1, count.max() + 1)).cumsum()])
        surplus = negatives.cumsum(1) - negatives / np.maximum(sizes, 1) * upto
        gain = (surplus * (harmonic[upto] - harmonic[upto - sizes])).sum(1)
        return gain / (good * (harmonic[count] - harmonic[good.round().astype(int)]))

    def gmean_threshold(self, weights: Floats) -> Floats:
        """The cut, at or above which rows are flagged, with the best sqrt(TPR * (1 - FPR))."""
        positives, negatives = self._counts(weights)
        caught = positives[:, ::-1].cumsum(1)[:, ::-1]
        passed = negatives.cumsum(1) - negatives
        best = np.where(positives + negatives > 0, caught * passed, -1).argmax(1)
        has_both = (positives.sum(1) > 0) & (negatives.sum(1) > 0)
        return np.where(has_both, self._cuts[best], np.nan)


def pearson(first: Floats, second: Floats) -> Statistic:
    x, y = first - first.mean(), second - second.mean()
    moments = np.stack([x, y, x * x, y * y, x * y], axis=1)

    def statistic(weights: Floats) -> Floats:
        mx, my, xx, yy, xy = (weights @ moments / weights.sum(1, keepdims=True)).T
        varies = (xx - mx**2 > 1e-12 * xx) & (yy - my**2 > 1e-12 * yy)
        return np.where(varies, (xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2)), np.nan)

    return statistic
