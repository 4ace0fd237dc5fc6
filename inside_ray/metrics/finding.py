"""What a set of labelled rows can say about the methods that scored them, and no more.

A task gives a `ScoreTable`: plain scores, labels and groups. `rank` makes a `Finding` of it, from which the terminal,
the report and `inside-ray table` take their words and their marks.
"""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.auroc import Auroc, Gap
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH, Labels
from inside_ray.records import Floats

# A finding makes two claims, and each may be false 2.5% of the time: that something beats chance, and that one leads.
FALSE_CLAIMS = 0.025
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


@dataclass(frozen=True)
class ScoreTable:
    """Methods that scored the same rows. A higher score means more likely wrong."""

    dataset: str
    rule: str | None  # what the labels come from, where a task has several kinds
    scores: Mapping[str, Floats]  # by method, all finite
    wrong: NDArray[np.bool_]
    groups: Sequence[Hashable]  # rows that share one are not independent
    baselines: Collection[str] = ()  # the trivial methods
    nouns: Nouns = Nouns()

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.wrong, self.groups)

    @cached_property
    def aurocs(self) -> dict[str, Auroc]:
        """There are none unless both classes have a row."""
        return {method: Auroc(own, self.labels) for method, own in self.scores.items() if self.labels.has_both}

    def on(self, rows: NDArray[np.integer]) -> Self:
        scores = {method: own[rows] for method, own in self.scores.items()}
        return replace(self, scores=scores, wrong=self.wrong[rows], groups=[self.groups[at] for at in rows])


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
    standings: tuple[Standing, ...]  # highest first; with too few rows, in the order that they were given in
    rows_needed: int | None = None  # about how many would settle what is open, if the figures so far hold
    nouns: Nouns = Nouns()

    @property
    def leader(self) -> str | None:
        """Only where one is clearly the best."""
        return self.standings[0].method if self.kind == "leads" else None

    @property
    def front(self) -> list[Standing]:
        """The highest, and those that cannot be told apart from it."""
        return [one for one in self.standings if not one.behind] if self.kind in ("leads", "tied") else []


def rank(score_table: ScoreTable) -> Finding:
    labels, aurocs = score_table.labels, score_table.aurocs

    def finding(kind: Kind, standings: Sequence[Standing], growth: float | None) -> Finding:
        needed = None if growth is None else about(growth * len(score_table.wrong))
        counts = labels.wrong, labels.right
        return Finding(
            score_table.dataset, score_table.rule, kind, *counts, tuple(standings), needed, score_table.nouns
        )

    def standing(method: str, beats_chance: bool = False, behind: bool = False) -> Standing:
        auroc = aurocs[method].estimate() if aurocs else Estimate()
        return Standing(method, auroc, method in score_table.baselines, beats_chance, behind)

    if not (labels.are_enough and aurocs):
        return finding("too_few", list(map(standing, score_table.scores)), _growth_for_an_interval(labels))
    top, *others = order = sorted(aurocs, key=lambda method: -aurocs[method].value)
    chance_tail = FALSE_CLAIMS / len(order)  # the more methods, the higher the best of them gets by luck
    above_chance = {method for method, own in aurocs.items() if own.value - 0.5 > own.margin(0.5, chance_tail)}
    gaps = {method: Gap(aurocs[top], aurocs[method]) for method in others}
    behind = _behind(gaps) if above_chance else set()
    standings = [standing(method, method in above_chance, method in behind) for method in order]
    if not above_chance:
        margin = aurocs[top].margin(0.5, chance_tail) + aurocs[top].margin(0.5, POWER_TAIL)
        return finding("chance", standings, _growth(aurocs[top].value - 0.5, margin))
    if top in above_chance and len(behind) == len(others):
        return finding("leads", standings, None)
    if len(behind) == len(others):  # the highest is too unsteady to be set above one that does beat chance
        return finding("tied", [replace(one, behind=one.behind and not one.beats_chance) for one in standings], None)
    growths = [
        _growth(gap.value, gap.margin(FALSE_CLAIMS / 2) + gap.margin(POWER_TAIL))
        for method, gap in gaps.items()
        if method not in behind
    ]
    return finding("tied", standings, None if None in growths else max(filter(None, growths), default=None))


def _behind(gaps: Mapping[str, Gap]) -> set[str]:
    """To lead, the highest must beat every other, so those tests need no correction for their number.

    To call only some of the others worse takes Bonferroni's.
    """
    if all(gap.value > gap.margin(FALSE_CLAIMS / 2) for gap in gaps.values()):
        return set(gaps)
    return {method for method, gap in gaps.items() if gap.value > gap.margin(FALSE_CLAIMS / 2 / len(gaps))}


def _growth(effect: float, margin: float) -> float | None:
    """How many times the rows bring the margin down to the effect."""
    return (margin / effect) ** 2 if effect > 1e-9 else None


def _growth_for_an_interval(labels: Labels) -> float | None:
    """A class with no row is counted as if it had one, which gives the least that could do."""
    if not labels.groups or labels.are_enough:
        return None
    rows, groups = min(labels.wrong, labels.right), labels.scarcer_groups
    return max(LEAST_OF_EACH / max(rows, 1), LEAST_GROUPS / max(groups, 1))


def about(count: float) -> int:
    """Rounded up to two digits."""
    whole = math.ceil(round(count, 6))
    step = 10 ** max(len(str(whole)) - 2, 0)
    return math.ceil(whole / step) * step
