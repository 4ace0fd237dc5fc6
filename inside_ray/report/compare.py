"""How one run differs from another on the rows that both scored, with intervals from the same resamples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from scipy.special import ndtri, stdtrit

from inside_ray.metrics.auroc import TAIL
from inside_ray.metrics.bootstrap import Estimate, difference, estimate
from inside_ray.metrics.labels import Basis
from inside_ray.report.partners import Identity, find_partners, identities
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
class PairCounts:
    """What became of all the rows of two runs' tables."""

    by_id: int
    by_question: int
    base_alone: int
    other_alone: int
    unscored: int  # pairs that are left out, as one of their rows has no score


@dataclass(frozen=True)
class Comparison:
    base: str
    other: str
    dataset: str
    rows: int
    differences: list[Difference]
    counts: PairCounts


def compare(base: StoredRun, other: StoredRun, views: Sequence[View]) -> Iterator[Comparison]:
    """One for each data set of `base` that shares rows with `other`, whatever their files were called."""
    resampling = base.config.scoring.resamples, base.config.seed
    for view in views:
        ours = view.rows(base)
        theirs = view.rows(other)
        if ours is None or theirs is None:
            continue
        pairing = view.pairing
        partners = find_partners(_identities(base, ours, pairing), _identities(other, theirs, pairing))
        pairs = partners.pairs
        our_reasons = ours["unscored"].to_pylist()
        their_reasons = theirs["unscored"].to_pylist()
        scored = [pair for pair in pairs if not (our_reasons[pair[0]] or their_reasons[pair[1]])]
        counts = PairCounts(
            by_id=len(partners.by_id),
            by_question=len(partners.by_question),
            base_alone=len(ours) - len(pairs),
            other_alone=len(theirs) - len(pairs),
            unscored=len(pairs) - len(scored),
        )
        datasets = ours["dataset"].to_pylist()
        for dataset in dict.fromkeys(datasets[at] for at, _ in scored):
            own = [pair for pair in scored if datasets[pair[0]] == dataset]
            left = ours.take([at for at, _ in own])
            right = theirs.take([at for _, at in own])
            differences = _differences(pairing, left, right, resampling)
            yield Comparison(base.name, other.name, dataset, len(own), differences, counts)


def _identities(run: StoredRun, table: pa.Table, pairing: Pairing) -> list[Identity]:
    manifest = run.folder.manifest()
    return identities(table, pairing, manifest.columns if manifest else ())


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
