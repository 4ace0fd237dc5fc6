"""How one run differs from another on the rows that both scored, with intervals from the same resamples."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from scipy.special import ndtri, stdtrit

from inside_ray.metrics.auroc import TAIL
from inside_ray.metrics.bootstrap import Estimate, difference, estimate
from inside_ray.metrics.labels import Basis
from inside_ray.report.view import Pairing, View
from inside_ray.runs.stored import StoredRun


@dataclass(frozen=True)
class Difference:
    measure: str
    base: float
    other: float
    change: Estimate
    clear: bool  # whether luck is ruled out, among all the measures that were compared
    bases: tuple[Basis, Basis]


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
        pairing, one, two = view.pairing, view.rows(base), view.rows(other)
        if one is None or two is None:
            continue
        theirs = _places(two, pairing)
        pairs = [(at, theirs[row]) for row, at in _places(one, pairing).items() if row in theirs]
        datasets = one["dataset"].to_pylist()
        for dataset in dict.fromkeys(datasets[at] for at, _ in pairs):
            indices = zip(*(pair for pair in pairs if datasets[pair[0]] == dataset), strict=True)
            left, right = (table.take(list(own)) for table, own in zip((one, two), indices, strict=True))
            yield Comparison(base.name, other.name, dataset, len(left), _differences(pairing, left, right, resampling))


def _differences(pairing: Pairing, left: pa.Table, right: pa.Table, resampling: tuple[int, int]) -> list[Difference]:
    ours, others = pairing.statistics(left), pairing.statistics(right)
    groups, cells = pairing.groups(left), pairing.cells(left)
    paired = {measure: difference(others[measure], ours[measure]) for measure in ours if measure in others}
    changes = {m: one for m, one in estimate(paired, groups, *resampling, cells).items() if one.value is not None}
    before, after = (estimate(side, groups, 0, 0) for side in (ours, others))
    sides, found = (pairing.bases(left), pairing.bases(right)), []
    for measure, change in changes.items():
        bases = sides[0](measure), sides[1](measure)
        if not all(basis.is_enough for basis in bases):
            change = Estimate(change.value)
        values = before[measure].value or 0.0, after[measure].value or 0.0
        found.append(Difference(measure, *values, change, _is_clear(change, len(changes), len(set(groups))), bases))
    return found


def _is_clear(change: Estimate, measures: int, groups: int) -> bool:
    """Whether the interval still leaves out zero once it is widened for the number of measures, by Bonferroni."""
    if change.value is None or change.low is None or change.high is None or change.low * change.high <= 0:
        return False
    margin = abs(change.value - (change.low if change.value > 0 else change.high))
    return bool(abs(change.value) > margin * stdtrit(groups - 1, 1 - TAIL / measures) / ndtri(1 - TAIL))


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
