"""How many rows of each class a figure rests on, and whether they are enough for an interval."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inside_ray.records import Floats

LEAST_OF_EACH = 10  # rows of each class, below which nothing gets an interval or a rank
LEAST_GROUPS = 5  # that hold each class
Flags = NDArray[np.bool_]
GroupKeys = Sequence[Hashable]  # one for each row; rows that share a key are not independent


class Labels:
    """Which rows are wrong, and which depend on each other, as the questions on one passage do."""

    def __init__(self, wrong: Flags, groups: GroupKeys) -> None:
        self.is_wrong = wrong
        self.group_of = group_numbers(groups)
        self.groups = len(set(groups))
        self.wrong = int(wrong.sum())
        self.right = len(wrong) - self.wrong
        self.wrong_groups = len(np.unique(self.group_of[wrong]))
        self.right_groups = len(np.unique(self.group_of[~wrong]))
        self.scarcer_groups = min(self.wrong_groups, self.right_groups)
        self.has_both = self.wrong > 0 and self.right > 0
        self.many_wrong = self.wrong >= LEAST_OF_EACH and self.wrong_groups >= LEAST_GROUPS
        self.many_right = self.right >= LEAST_OF_EACH and self.right_groups >= LEAST_GROUPS
        self.are_enough = self.many_wrong and self.many_right

    @classmethod
    def known(cls, wrong: Floats, groups: GroupKeys) -> Self:
        """From 1 for a wrong row, 0 for a right one and NaN for one that is left out."""
        known = np.flatnonzero(np.isfinite(wrong))
        return cls(wrong[known] == 1, [groups[at] for at in known.tolist()])


def group_numbers(groups: GroupKeys) -> NDArray[np.integer]:
    """Counted from 0, in the order in which the groups first appear."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups], int)


def are_many(chosen: Flags, groups: GroupKeys) -> bool:
    """Whether these rows are enough for the interval of a figure that needs no second class."""
    return Labels(chosen, groups).many_wrong
