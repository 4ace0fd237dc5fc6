"""How one run differs from another on the rows that both scored, with intervals from the same resamples."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from inside_ray.data.splits import dialogue_key
from inside_ray.metrics.answers import headline_statistics, passage_groups
from inside_ray.metrics.bootstrap import Estimate, difference, estimate
from inside_ray.metrics.tags import dialogue_groups, tag_statistics, words_in
from inside_ray.runs.folder import ANSWERS, SUMMARIES
from inside_ray.runs.stored import StoredRun


@dataclass(frozen=True)
class Difference:
    measure: str
    base: float
    other: float
    change: Estimate

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.change.low is not None and self.change.high is not None and self.change.low * self.change.high > 0


@dataclass(frozen=True)
class Comparison:
    base: str
    other: str
    dataset: str
    rows: int
    differences: list[Difference]


def compare(base: StoredRun, other: StoredRun) -> Iterator[Comparison]:
    """One for each data set of `base` that shares rows with `other`, whatever their files were called."""
    resampling = base.config.scoring.resamples, base.config.seed
    for name, key in ((ANSWERS, _question), (SUMMARIES, _dialogue)):
        one, two = base.table(name), other.table(name)
        if one is None or two is None:
            continue
        theirs = _places(two, key)
        pairs = [(at, theirs[row]) for row, at in _places(one, key).items() if row in theirs]
        datasets = one["dataset"].to_pylist()
        for dataset in dict.fromkeys(datasets[at] for at, _ in pairs):
            indices = zip(*(pair for pair in pairs if datasets[pair[0]] == dataset), strict=True)
            left, right = (table.take(list(own)) for table, own in zip((one, two), indices, strict=True))
            measure, groups = (
                (headline_statistics, passage_groups) if name == ANSWERS else (tag_statistics, dialogue_groups)
            )
            ours, others = measure(left), measure(right)
            shared = [measure for measure in ours if measure in others]
            cells = words_in(left) if name == SUMMARIES else 0
            changes = estimate({m: difference(others[m], ours[m]) for m in shared}, groups(left), *resampling, cells)
            before, after = (estimate(side, groups(left), 0, 0) for side in (ours, others))
            found = [
                Difference(m, before[m].value or 0.0, after[m].value or 0.0, changes[m])
                for m in shared
                if changes[m].value is not None
            ]
            yield Comparison(base.name, other.name, dataset, len(left), found)


def _question(row: dict[str, Any]) -> Hashable:
    return row["question"], row["passage"]


def _dialogue(row: dict[str, Any]) -> Hashable:
    """Summaries that the runs wrote meet by their dialogue; ones that they were given must be the same."""
    return dialogue_key(row["dialogue"]), None if "output" in row else row["summary"]


def _places(table: pa.Table, key: Callable[[dict[str, Any]], Hashable]) -> dict[Hashable, int]:
    """Where each scored row is. Rows with the same key are told apart by their order."""
    seen: Counter[Hashable] = Counter()
    places: dict[Hashable, int] = {}
    wanted = [
        name
        for name in ("question", "passage", "dialogue", "summary", "output", "unscored")
        if name in table.schema.names
    ]
    for at, row in enumerate(table.select(wanted).to_pylist()):
        seen[own := key(row)] += 1
        if not row["unscored"]:
            places[own, seen[own]] = at
    return places
