"""A statistic together with the rows that it rests on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.bootstrap import Statistic
from inside_ray.metrics.labels import GroupKeys, Labels
from inside_ray.metrics.ranking import Ranking
from inside_ray.records import Floats


@dataclass(frozen=True)
class Measure:
    statistic: Statistic
    is_enough: bool  # whether its rows are enough for an interval
    labels: Labels | None = None  # those that it reads
    scores: Floats | None = None  # of the labelled rows, where it is their AUROC
    share_of: int = 0  # how many rows, where it is a share of them

    def on_rows(self, rows: NDArray[np.integer]) -> Self:
        """As a measure of a larger table, in which its own rows take the weights of these."""
        return replace(self, statistic=lambda weights: self.statistic(weights[:, rows]))


def auroc_measure(scores: Floats, wrong: Floats, groups: GroupKeys) -> Measure:
    """A row with NaN for either is left out."""
    known = np.flatnonzero(np.isfinite(scores + wrong))
    labels = Labels.known(np.where(np.isfinite(scores), wrong, np.nan), groups)
    ranking = Ranking(scores[known], labels.is_wrong, known)
    return Measure(ranking.auroc, labels.are_enough, labels, scores[known])
