"""How one run differs from another on the rows that both scored, by resampling those together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
from scipy.special import ndtri, stdtrit

from inside_ray.metrics.auroc import TAIL
from inside_ray.metrics.bootstrap import Estimate, Resampling, difference, estimate
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH
from inside_ray.report.grid import Grid
from inside_ray.report.partners import find_partners, identities
from inside_ray.report.summary import grouped
from inside_ray.report.view import Pairing, View
from inside_ray.report.wording import MOST_NAMED, NO_INTERVAL, figure, right_and_wrong, rows_in_words
from inside_ray.runs.stored import StoredRun


@dataclass(frozen=True)
class Difference:
    measure: str
    base: float
    other: float
    change: Estimate
    clear: bool  # whether luck is ruled out, among all the measures that were compared
    counts: str  # of the right and wrong rows that it rests on


@dataclass(frozen=True)
class Comparison:
    base: str
    other: str
    dataset: str
    rows: int
    differences: list[Difference]
    pairing: str  # what became of all the rows of the two runs' tables

    def grid(self) -> Grid:
        title = f"{self.other} against {self.base}, on {self.rows} rows of {self.dataset}"
        header = ["measure", self.base, self.other, "difference [95% paired interval]", "right / wrong rows"]
        rows = []
        for row in self.differences:
            change = figure(row.change, "+.3f") + (" *" if row.clear else "")
            rows.append([row.measure, f"{row.base:.3f}", f"{row.other:.3f}", change, row.counts])
        notes = ["* A clear difference: too large for luck, even among this many measures."]
        if any(row.change.low is None for row in self.differences):
            notes.append(NO_INTERVAL)
        return Grid(title, header, rows, notes)

    def sentence(self) -> str:
        where = f"On {self.rows} rows of {self.dataset}"
        if not self.differences:
            return f"{where}, {self.other} and {self.base} have no measure in common."
        if all(row.change.low is None for row in self.differences):
            return (
                f"{where}, there are too few rows to compare {self.other} with {self.base}. That takes "
                f"{LEAST_OF_EACH} of each kind, on {LEAST_GROUPS} different sources or questions."
            )
        clear = [f"{row.measure} {row.change.value:+.3f}" for row in self.differences if row.clear]
        if not clear:
            return f"{where}, {self.other} and {self.base} can't be told apart."
        named = "; ".join(clear[:MOST_NAMED]) + (" and more" if len(clear) > MOST_NAMED else "")
        return f"{where}, {self.other} clearly differs from {self.base}: {named}."


def compare(base: StoredRun, other: StoredRun, views: Sequence[View]) -> Iterator[Comparison]:
    """One for each data set of `base` that shares rows with `other`, whatever their files' names."""
    for view in views:
        if view.is_in(base) and view.is_in(other):
            yield from _compare_tables(base, other, view)


def comparison_statements(runs: Sequence[StoredRun], comparisons: Sequence[Comparison]) -> list[str]:
    """Of each later run against the first."""
    base, *others = runs
    said = [comparison.sentence() for comparison in comparisons]
    said += dict.fromkeys(comparison.pairing for comparison in comparisons)
    compared = {comparison.other for comparison in comparisons}
    for other in others:
        if other.name not in compared and "history" not in other.summary:  # training has no rows
            ours, theirs = base.summary["rows"]["read"], other.summary["rows"]["read"]
            said.append(
                f"Nothing is compared: {rows_in_words(ours)} of {base.name} and {theirs:,} of "
                f"{other.name} found no partner with a score. "
                "Rows are paired by their id, or else by their question and source."
            )
    return said


def _compare_tables(base: StoredRun, other: StoredRun, view: View) -> Iterator[Comparison]:
    ours, theirs = view.rows(base), view.rows(other)
    by_id, by_question = find_partners(
        identities(ours, view.pairing, _roles(base)),
        identities(theirs, view.pairing, _roles(other)),
    )
    pairs = sorted(by_id + by_question)
    our_reasons, their_reasons = ours["unscored"].to_pylist(), theirs["unscored"].to_pylist()
    scored = [(our, their) for our, their in pairs if not (our_reasons[our] or their_reasons[their])]

    ways = {"by id": len(by_id), "by question and source": len(by_question)}
    paired = " and ".join(f"{count:,} {way}" for way, count in ways.items() if count)
    said = f"Rows of {other.name} paired with those of {base.name}: {paired}. "
    if len(ours) == len(theirs) == len(pairs):
        said += "Every row found a partner."
    else:
        said += f"{rows_in_words(len(ours) - len(pairs))} of {base.name} and "
        said += f"{len(theirs) - len(pairs):,} of {other.name} found no partner, and are left out."
    if unscored := len(pairs) - len(scored):
        said += f" Pairs that are left out for an unscored row: {unscored:,}."

    resampling = Resampling(base.config.scoring.resamples, base.config.seed)
    datasets = ours["dataset"].to_pylist()
    for dataset, kept in grouped(scored, lambda pair: datasets[pair[0]]).items():
        left = ours.take([our for our, _ in kept])
        right = theirs.take([their for _, their in kept])
        differences = list(_differences(view.pairing, left, right, resampling))
        yield Comparison(base.name, other.name, dataset, len(kept), differences, said)


def _roles(run: StoredRun) -> list[str]:
    manifest = run.folder.manifest()
    return list(manifest.columns) if manifest else []


def _differences(pairing: Pairing, left: pa.Table, right: pa.Table, resampling: Resampling) -> Iterator[Difference]:
    ours, theirs = pairing.measures(left), pairing.measures(right)
    groups = pairing.groups(left)
    shared = [name for name in ours if name in theirs]
    before = estimate({name: ours[name].statistic for name in shared}, groups, 0, 0)
    after = estimate({name: theirs[name].statistic for name in shared}, groups, 0, 0)
    gaps = {name: difference(theirs[name].statistic, ours[name].statistic) for name in shared}
    changes = estimate(gaps, groups, *resampling, pairing.cells(left))
    changes = {name: change for name, change in changes.items() if change.value is not None}
    for name, change in changes.items():
        sides = ours[name], theirs[name]
        if not all(side.is_enough for side in sides):
            change = Estimate(change.value)
        counts = dict.fromkeys(right_and_wrong(side.labels) for side in sides if side.labels)
        is_clear = _is_clear(change, len(changes), len(set(groups)))
        values = before[name].value or 0.0, after[name].value or 0.0
        yield Difference(name, *values, change, is_clear, ", then ".join(counts))


def _is_clear(change: Estimate, measures: int, groups: int) -> bool:
    """Whether the interval leaves out zero once it is widened for so many measures, by Bonferroni."""
    value, low, high = change.value, change.low, change.high
    if value is None or low is None or high is None or low * high <= 0:
        return False
    margin = abs(value - (low if value > 0 else high))
    return bool(abs(value) > margin * stdtrit(groups - 1, 1 - TAIL / measures) / ndtri(1 - TAIL))
