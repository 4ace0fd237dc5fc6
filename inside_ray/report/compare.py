"""How one run differs from another on the rows that both scored, with intervals from the same resamples."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from inside_ray.metrics.bootstrap import Estimate, difference, estimate
from inside_ray.report.view import Pairing, View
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


def compare(base: StoredRun, other: StoredRun, views: Sequence[View]) -> Iterator[Comparison]:
    """One for each data set of `base` that shares rows with `other`, whatever their files were called."""
    resampling = base.config.scoring.resamples, base.config.seed
    for view in views:
        pairing, one, two = view.pairing, base.table(view.table), other.table(view.table)
        if one is None or two is None:
            continue
        theirs = _places(two, pairing)
        pairs = [(at, theirs[row]) for row, at in _places(one, pairing).items() if row in theirs]
        datasets = one["dataset"].to_pylist()
        for dataset in dict.fromkeys(datasets[at] for at, _ in pairs):
            indices = zip(*(pair for pair in pairs if datasets[pair[0]] == dataset), strict=True)
            left, right = (table.take(list(own)) for table, own in zip((one, two), indices, strict=True))
            ours, others = pairing.statistics(left), pairing.statistics(right)
            shared = [measure for measure in ours if measure in others]
            groups, cells = pairing.groups(left), pairing.cells(left)
            changes = estimate({m: difference(others[m], ours[m]) for m in shared}, groups, *resampling, cells)
            before, after = (estimate(side, groups, 0, 0) for side in (ours, others))
            found = [
                Difference(m, before[m].value or 0.0, after[m].value or 0.0, changes[m])
                for m in shared
                if changes[m].value is not None
            ]
            yield Comparison(base.name, other.name, dataset, len(left), found)


def _places(table: pa.Table, pairing: Pairing) -> dict[Hashable, int]:
    """Where each scored row is. Rows with the same key are told apart by their order."""
    seen: Counter[Hashable] = Counter()
    places: dict[Hashable, int] = {}
    wanted = [name for name in (*pairing.columns, "unscored") if name in table.schema.names]
    for at, row in enumerate(table.select(wanted).to_pylist()):
        seen[own := pairing.key(row)] += 1
        if not row["unscored"]:
            places[own, seen[own]] = at
    return places
