"""An AUROC and its uncertainty, in closed form, for rows that may come in dependent groups.

A percentile bootstrap is too narrow where a class has few rows, and has no width at an AUROC of 1.
So the interval is Newcombe's (2006) score interval, widened wherever the rows' own variance is
larger than his formula's. That variance is DeLong's (1988), summed over groups (Obuchowski, 1997).
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.labels import Labels
from inside_ray.records import Floats

TAIL = 0.025  # on each side of a 95% interval


class Auroc:
    """The chance that a wrong row scores above a right one. The labels must have both classes."""

    def __init__(self, scores: Floats, labels: Labels) -> None:
        self.labels = labels
        wrong = labels.is_wrong
        wins = _share_below(scores[wrong], scores[~wrong])
        losses = 1 - _share_below(scores[~wrong], scores[wrong])
        self.value = float(wins.mean())
        # What each group adds to the estimate's error. The variance is the sum of their squares.
        self.influence = np.zeros(labels.groups)
        sides = (wrong, wins, labels.wrong_groups), (~wrong, losses, labels.right_groups)
        for side, shares, groups in sides:
            summed = np.bincount(labels.group_of[side], shares - self.value, labels.groups)
            self.influence += summed / len(shares) * np.sqrt(groups / max(groups - 1, 1))

    def beats_chance(self, tail: float) -> bool:
        return self.value - 0.5 > self.margin(0.5, tail)

    def estimate(self) -> Estimate:
        """With a 95% interval, where the labels are enough for one."""
        if not self.labels.are_enough:
            return Estimate(self.value)
        return Estimate(self.value, self._limit(0.0), self._limit(1.0))

    def margin(self, truth: float, tail: float) -> float:
        """How far the estimate strays to one side of `truth` with the chance `tail`."""
        labels = self.labels
        rows = labels.wrong, labels.right
        if 0 < self.value < 1:
            excess = float(self.influence @ self.influence) / _variance(self.value, *rows)
        else:  # the rows show no variance, so a group counts as one row
            excess = _variance(0.5, labels.wrong_groups, labels.right_groups) / _variance(0.5, *rows)
        deviations = max(ndtri(1 - tail), stdtrit(labels.groups - 1, 1 - tail) * np.sqrt(excess))
        return float(deviations * np.sqrt(_variance(truth, *rows)))

    def _limit(self, end: float) -> float:
        """The truth, towards this end, from which the estimate is just within the margin."""
        from scipy.optimize import brentq

        if abs(end - self.value) < 1e-9:
            return end
        start = self.value + 1e-9 * (end - self.value)  # at 0 and 1 the margin is zero
        return float(brentq(lambda truth: abs(truth - self.value) - self.margin(truth, TAIL), start, end))


class Gap:
    """One AUROC less another, on the same rows. Their labels may differ."""

    def __init__(self, first: Auroc, second: Auroc) -> None:
        self.value = first.value - second.value
        self._error = float(np.linalg.norm(first.influence - second.influence))
        self._freedom = min(first.labels.scarcer_groups, second.labels.scarcer_groups) - 1
        self._is_sound = first.labels.are_enough and second.labels.are_enough

    def margin(self, tail: float) -> float:
        return float(stdtrit(self._freedom, 1 - tail)) * self._error

    def estimate(self) -> Estimate:
        if not self._is_sound:
            return Estimate(self.value)
        margin = self.margin(TAIL)
        return Estimate(self.value, max(self.value - margin, -1.0), min(self.value + margin, 1.0))


def _share_below(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of the others that are lower. A tie counts as a half."""
    ordered = np.sort(others)
    twice = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return twice / (2 * len(others))


def _variance(auroc: float, wrong: int, right: int) -> float:
    """Hanley and McNeil's, made symmetric in the two classes."""
    shared = (1 - auroc) / (2 - auroc) + auroc / (1 + auroc)
    return auroc * (1 - auroc) * (1 + ((wrong + right) / 2 - 1) * shared) / (wrong * right)
