"""How the share of failing rows changes from one run to another.

The test is McNemar's for clustered pairs (Obuchowski 1998), with a
correction for continuity. Its variance is that of no change, so it holds for few rows and rare
failures, where a bootstrap does not. The interval leaves out zero just where the test rejects.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from inside_ray.metrics.auroc import TAIL
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.labels import Flags, GroupKeys, group_numbers

MATTERS = 0.05  # a change that the rows should be enough to show
_POWER = 0.8


@dataclass(frozen=True)
class Change:
    before: float
    after: float
    rows: int  # of the smaller run
    groups: int
    variance: float
    step: float  # by how much one group typically moves the share

    @property
    def value(self) -> float:
        return self.after - self.before

    @property
    def estimate(self) -> Estimate:
        margin = self._margin(1)
        return Estimate(self.value, max(self.value - margin, -1), min(self.value + margin, 1))

    def is_clear(self, tests: int = 1) -> bool:
        """Among so many tests, luck makes any one clearly worse at most 2.5% of the time."""
        return abs(self.value) > self._margin(tests)

    def _margin(self, tests: int) -> float:
        return float(ndtri(1 - TAIL / tests)) * math.sqrt(max(self.variance, self.step**2)) + self.step

    @property
    def rows_needed(self) -> int:
        """To show a change that `MATTERS` four times in five, with rows like these."""
        group_rows = self.rows / self.groups
        per_row = max(self.variance * self.rows, MATTERS * group_rows)
        needed = per_row * ((ndtri(1 - TAIL) + ndtri(_POWER)) / MATTERS) ** 2 + 2 * group_rows / MATTERS
        return int(float(f"{needed:.2g}"))


def paired_change(before: Flags, after: Flags, groups: GroupKeys) -> Change:
    moves = np.bincount(group_numbers(groups), after.astype(float) - before) / len(before)
    variance = float(moves @ moves)
    step = variance / np.abs(moves).sum() if variance else 1 / len(moves)
    return Change(float(before.mean()), float(after.mean()), len(before), len(moves), variance, float(step))


def unpaired_change(before: Flags, after: Flags, groups_before: GroupKeys, groups_after: GroupKeys) -> Change:
    """The larger of two variances, as the pooled one is too small where the smaller run is the worse."""
    share = np.concatenate([before, after]).mean()
    ours = np.bincount(group_numbers(groups_before), before - share)
    theirs = np.bincount(group_numbers(groups_after), after - share)
    pooled = (ours @ ours + theirs @ theirs) / len(before) / len(after)
    apart = ours @ ours / len(before) ** 2 + theirs @ theirs / len(after) ** 2
    rows = min(len(before), len(after))
    groups = min(len(ours), len(theirs))
    step = (1 / len(ours) + 1 / len(theirs)) / 2
    return Change(float(before.mean()), float(after.mean()), rows, groups, float(max(pooled, apart)), step)
