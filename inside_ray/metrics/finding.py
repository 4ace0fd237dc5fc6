"""What a set of labelled rows can say about the methods that scored them, and no more.

A task gives a `ScoreTable`: plain scores, labels and groups. `rank` makes a `Finding` of it,
from which the terminal, the report and `inside-ray table` take their words and their marks.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.auroc import Auroc, Gap
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH, Flags, GroupKeys, Labels
from inside_ray.records import Floats

FALSE_CLAIMS = 0.025  # for each of a finding's two: that something beats chance, and that one leads
POWER_TAIL = 0.2  # the rows that a finding asks for would miss a real effect this often
Kind = Literal["leads", "tied", "chance", "too_few"]


@dataclass(frozen=True)
class Nouns:
    """What a task calls its things, in the plural."""

    methods: str = "detectors"
    rows: str = "answers"
    wrong: str = "wrong"
    right: str = "right"
    groups: str = "passages or questions"

    @property
    def method(self) -> str:
        return self.methods.removesuffix("s")


@dataclass(frozen=True)
class ScoreTable:
    """Methods that scored the same rows. A higher score means more likely wrong."""

    dataset: str
    rule: str | None  # what the labels come from, where a task has several kinds
    scores: Mapping[str, Floats]  # by method, all finite
    wrong: Flags
    groups: GroupKeys
    baselines: Collection[str] = ()  # the trivial methods
    nouns: Nouns = Nouns()

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.wrong, self.groups)

    @cached_property
    def aurocs(self) -> dict[str, Auroc]:
        """There are none unless both classes have a row."""
        scores = self.scores if self.labels.has_both else {}
        return {method: Auroc(values, self.labels) for method, values in scores.items()}

    def on(self, rows: NDArray[np.integer]) -> Self:
        scores = {method: values[rows] for method, values in self.scores.items()}
        groups = [self.groups[at] for at in rows]
        return replace(self, scores=scores, wrong=self.wrong[rows], groups=groups)


@dataclass(frozen=True)
class Standing:
    method: str
    auroc: Estimate
    trivial: bool
    beats_chance: bool = False
    behind: bool = False  # whether it is clearly worse than the one with the highest AUROC


@dataclass(frozen=True)
class Finding:
    """An entry of `summary.json`."""

    dataset: str
    rule: str | None
    kind: Kind
    wrong: int
    right: int
    standings: tuple[Standing, ...]  # highest first; with too few rows, as they were given
    rows_needed: int | None = None  # about how many would settle what is open, if the figures hold
    nouns: Nouns = Nouns()

    @property
    def rows(self) -> int:
        return self.wrong + self.right

    @property
    def leader(self) -> str | None:
        """Only where one is clearly the best."""
        return self.standings[0].method if self.kind == "leads" else None

    @property
    def front(self) -> list[Standing]:
        """The highest, and those that cannot be told apart from it."""
        ranked = self.standings if self.kind in ("leads", "tied") else ()
        return [standing for standing in ranked if not standing.behind]


def rank(score_table: ScoreTable) -> Finding:
    labels = score_table.labels
    aurocs = score_table.aurocs
    if labels.are_enough and aurocs:
        order = sorted(aurocs, key=lambda method: -aurocs[method].value)
        kind, above_chance, behind, growth = _verdict({method: aurocs[method] for method in order})
    else:
        order = list(score_table.scores)
        kind, above_chance, behind, growth = "too_few", set(), set(), _growth_for_an_interval(labels)
    standings = tuple(
        Standing(
            method,
            aurocs[method].estimate() if aurocs else Estimate(),
            trivial=method in score_table.baselines,
            beats_chance=method in above_chance,
            behind=method in behind,
        )
        for method in order
    )
    needed = None if growth is None else about(growth * len(score_table.wrong))
    where = score_table.dataset, score_table.rule
    return Finding(*where, kind, labels.wrong, labels.right, standings, needed, score_table.nouns)


def _verdict(aurocs: Mapping[str, Auroc]) -> tuple[Kind, set[str], set[str], float | None]:
    """The kind, who beats chance, who is behind, and how many times the rows would settle more.

    The AUROCs come highest first.
    """
    (highest, top), *others = aurocs.items()
    tail = FALSE_CLAIMS / len(aurocs)  # the more methods, the higher the best gets by luck
    above_chance = {method for method, auroc in aurocs.items() if auroc.beats_chance(tail)}
    if not above_chance:
        margin = top.margin(0.5, tail) + top.margin(0.5, POWER_TAIL)
        return "chance", set(), set(), _growth(top.value - 0.5, margin)
    gaps = {method: Gap(top, auroc) for method, auroc in others}
    behind = _behind(gaps)
    if len(behind) < len(gaps):
        close = [gap for method, gap in gaps.items() if method not in behind]
        growths = [_growth(gap.value, gap.margin(FALSE_CLAIMS / 2) + gap.margin(POWER_TAIL)) for gap in close]
        growth = None if None in growths else max(filter(None, growths), default=None)
        return "tied", above_chance, behind, growth
    if highest in above_chance:
        return "leads", above_chance, behind, None
    # The highest is too unsteady to be set above one that does beat chance.
    return "tied", above_chance, behind - above_chance, None


def _behind(gaps: Mapping[str, Gap]) -> set[str]:
    """To lead, the highest must beat every other, so those tests need no correction for their number.

    To call only some of the others worse takes Bonferroni's.
    """
    if all(gap.value > gap.margin(FALSE_CLAIMS / 2) for gap in gaps.values()):
        return set(gaps)
    tail = FALSE_CLAIMS / 2 / len(gaps)
    return {method for method, gap in gaps.items() if gap.value > gap.margin(tail)}


def _growth(effect: float, margin: float) -> float | None:
    """How many times the rows bring the margin down to the effect."""
    return (margin / effect) ** 2 if effect > 1e-9 else None


def _growth_for_an_interval(labels: Labels) -> float | None:
    """A class with no row is counted as if it had one, which gives the least that could do."""
    if not labels.groups or labels.are_enough:
        return None
    rows = min(labels.wrong, labels.right)
    return max(LEAST_OF_EACH / max(rows, 1), LEAST_GROUPS / max(labels.scarcer_groups, 1))


def about(count: float) -> int:
    """Rounded up to two digits."""
    whole = math.ceil(round(count, 6))
    step = 10 ** max(len(str(whole)) - 2, 0)
    return math.ceil(whole / step) * step
