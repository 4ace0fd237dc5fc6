"""How many samples are enough: AUROC and cost with fewer, and the cheapest choice that will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from inside_ray.metrics.auroc import Auroc, Gap
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.finding import FALSE_CLAIMS
from inside_ray.metrics.labels import Labels
from inside_ray.records import Floats


class Option(NamedTuple):
    method: str
    k: int  # 0 for a detector that reads no samples
    seconds: float  # for each row of the data
    scores: Floats


@dataclass(frozen=True)
class Point:
    method: str
    k: int
    seconds: float
    auroc: float


@dataclass(frozen=True)
class SampleCounts:
    """An entry of `summary.json`."""

    rows: int
    points: tuple[Point, ...]
    best: Point
    cheapest: Point | None  # of those that beat chance and are not clearly worse than the best
    gap: Estimate  # its AUROC less the best's


def sample_counts(options: Sequence[Option], labels: Labels) -> SampleCounts:
    """The labels must be enough for an interval."""
    aurocs = [Auroc(option.scores, labels) for option in options]
    points = [Point(*option[:3], auroc.value) for option, auroc in zip(options, aurocs, strict=True)]
    by_cost = sorted(range(len(points)), key=lambda at: (points[at].seconds, -points[at].auroc))
    best = max(by_cost, key=lambda at: points[at].auroc)
    tail = FALSE_CLAIMS / len(options)  # the more options, the likelier that one looks good by luck
    counts = SampleCounts(len(labels.is_wrong), tuple(points), points[best], None, Estimate())
    for at in by_cost:
        gap = Gap(aurocs[at], aurocs[best]).estimate()
        if (gap.high or 0) >= 0 and aurocs[at].beats_chance(tail):
            return replace(counts, cheapest=points[at], gap=gap)
    return counts
