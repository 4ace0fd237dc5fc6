"""How many rows of each class a figure rests on, and whether they are enough for an interval."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inside_ray.records import Floats

LEAST_OF_EACH = 10  # rows of each class, below which nothing gets an interval or a rank
LEAST_GROUPS = 5  # that hold each class


class Labels:
    """Which rows are wrong, and which of them depend on each other, as the questions on one passage do."""

    def __init__(self, wrong: NDArray[np.bool_], groups: Sequence[Hashable]) -> None:
        numbers: dict[Hashable, int] = {}
        self.is_wrong = wrong
        self.group_of = np.array([numbers.setdefault(group, len(numbers)) for group in groups], int)
        self.groups = len(numbers)
        self.wrong, self.right = int(wrong.sum()), int((~wrong).sum())
        self.wrong_groups, self.right_groups = (len(np.unique(self.group_of[side])) for side in (wrong, ~wrong))

    @property
    def has_both(self) -> bool:
        return min(self.wrong, self.right) > 0

    @property
    def are_enough(self) -> bool:
        return min(self.wrong, self.right) >= LEAST_OF_EACH and self.scarcer_groups >= LEAST_GROUPS

    @property
    def scarcer_groups(self) -> int:
        return min(self.wrong_groups, self.right_groups)


@dataclass(frozen=True)
class Basis:
    """The rows that a figure rests on. One that reads no labels has no counts."""

    is_enough: bool  # for an interval
    wrong: int | None = None
    right: int | None = None


def known_labels(wrong: Floats, groups: Sequence[Hashable]) -> Labels:
    """From 1 for a wrong row, 0 for a right one and NaN for one that is left out."""
    known = np.flatnonzero(np.isfinite(wrong))
    return Labels(wrong[known] == 1, [groups[at] for at in known.tolist()])


def basis_of(wrong: Floats, groups: Sequence[Hashable]) -> Basis:
    labels = known_labels(wrong, groups)
    return Basis(labels.are_enough, labels.wrong, labels.right)


def are_many(chosen: NDArray[np.bool_], groups: Sequence[Hashable]) -> bool:
    """Whether these rows are enough for the interval of a figure that needs no second class."""
    labels = Labels(chosen, groups)
    return labels.wrong >= LEAST_OF_EACH and labels.wrong_groups >= LEAST_GROUPS
