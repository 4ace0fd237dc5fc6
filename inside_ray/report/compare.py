"""How one run differs from another: in the share of rows that fail, and in every other measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from scipy.special import ndtri, stdtrit

from inside_ray.errors import InsideRayError
from inside_ray.metrics.answers import cells
from inside_ray.metrics.auroc import TAIL
from inside_ray.metrics.bootstrap import Estimate, Resampling, difference, estimate
from inside_ray.metrics.change import Change, paired_change, unpaired_change
from inside_ray.metrics.groups import independent_groups
from inside_ray.metrics.labels import GroupKeys
from inside_ray.report.failures import Failures, failures_of
from inside_ray.report.partners import find_partners, identities
from inside_ray.report.split import check_groups, column_of, split_values
from inside_ray.report.summary import grouped
from inside_ray.report.view import Pairing, View
from inside_ray.report.wording import right_and_wrong, rows_in_words
from inside_ray.runs.scores_only import GROUP, stored_scores
from inside_ray.runs.stored import StoredRun

Places = Sequence[int]  # in a run's table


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
    rows: int  # of the other run
    pairing: str  # what became of all the rows of the two runs' tables
    is_paired: bool
    failure: str  # what a row that fails is called
    judged_apart: str | None  # how the runs' taggers or thresholds differ
    change: Change | None  # in the share of rows that fail
    splits: dict[str, Change]  # the same, for each value of `--by`
    differences: list[Difference] = field(default_factory=list)
    worsened: tuple[pa.Table, pa.Table] | None = None  # the rows that fail only in the other run
    text: str = ""  # their column with the answer
    same_texts: bool = False  # so that only the checker can have changed
    # How many tests share the 2.5% that luck gets, among data sets and among splits.
    tests: int = 1
    split_tests: int = 1

    @property
    def checker_measures(self) -> list[Difference]:
        """With the same texts, those by which labels tell two checkers apart. Higher is better."""
        ranked = (row for row in self.differences if "auroc" in row.measure.lower() or row.measure == "response_f1")
        return [row for row in ranked if self.same_texts and row.change.low is not None]

    @property
    def has_verdict(self) -> bool:
        return bool(self.checker_measures) or not (self.change is None or self.judged_apart)

    @property
    def regressions(self) -> list[str]:
        """Where the other run is clearly worse."""
        found = [name for name, split in self.splits.items() if split.value > 0 and split.is_clear(self.split_tests)]
        if self.change and self.change.value > 0 and self.change.is_clear(self.tests):
            found = [self.dataset, *found]
        return found + [row.measure for row in self.checker_measures if row.clear and row.other < row.base]


@dataclass(frozen=True)
class _Side:
    run: StoredRun
    table: pa.Table
    has_texts: bool

    def groups(self, pairing: Pairing) -> GroupKeys:
        if not self.has_texts:
            return self.table[GROUP].to_pylist()
        return independent_groups(self.table, pairing.groups(self.table))


def compare(base: StoredRun, other: StoredRun, views: Sequence[View], by: str | None = None) -> list[Comparison]:
    """One for each data set of `base` that shares rows with `other`, whatever their files' names.

    Runs that share few rows are compared whole, unpaired.
    """
    found: list[Comparison] = []
    for view in views:
        if (ours := _side(base, view)) and (theirs := _side(other, view)):
            found += _compare_tables(ours, theirs, view, by)
    tests = sum(comparison.change is not None for comparison in found)
    split_tests = sum(len(comparison.splits) for comparison in found)
    return [replace(comparison, tests=tests, split_tests=split_tests) for comparison in found]


def _side(run: StoredRun, view: View) -> _Side | None:
    if view.is_in(run):
        return _Side(run, view.rows(run), has_texts=True)
    scores = stored_scores(run.folder, view.table)
    return _Side(run, scores, has_texts=False) if scores and view.outcomes(run, scores) else None


def _compare_tables(ours: _Side, theirs: _Side, view: View, by: str | None) -> Iterator[Comparison]:
    failures = failures_of(view, ours.run, theirs.run, ours.table, theirs.table)
    pairs, pairing = _pairs(ours, theirs, view.pairing, failures)
    our_groups = ours.groups(view.pairing)
    our_values, their_values = _split(ours, theirs, view, by, is_paired=bool(pairs))

    def change_of(left: Places, right: Places) -> Change | None:
        before, after = failures.before[left], failures.after[right]
        if pairs:
            known = np.isfinite(before + after)
            groups = [our_groups[at] for at in np.compress(known, left)]
            return paired_change(before[known] == 1, after[known] == 1, groups) if groups else None
        left, right = np.compress(np.isfinite(before), left).tolist(), np.compress(np.isfinite(after), right).tolist()
        if not (left and right):
            return None
        sides = [our_groups[at] for at in left], [their_groups[at] for at in right]
        return unpaired_change(failures.before[left] == 1, failures.after[right] == 1, *sides)

    def comparison_of(dataset: str, left: Places, right: Places) -> Comparison:
        lefts = grouped(left, our_values.__getitem__) if by else {}
        rights = grouped(right, their_values.__getitem__) if by and not pairs else {}
        if by and pairs:
            rights = {value: [partner[at] for at in places] for value, places in lefts.items()}
        splits = {value: change_of(lefts[value], rights.get(value, [])) for value in sorted(lefts)}
        return Comparison(
            *(ours.run.name, theirs.run.name, dataset, len(right), pairing, bool(pairs)),
            failure=failures.name,
            judged_apart=failures.judged_apart,
            change=change_of(left, right),
            splits={value: split for value, split in splits.items() if split},
        )

    datasets = cells(ours.table, "dataset")
    partner = dict(pairs)
    if not pairs:
        their_groups = theirs.groups(view.pairing)
        name = " and ".join(dict.fromkeys(datasets + cells(theirs.table, "dataset")))
        yield comparison_of(name, list(range(len(ours.table))), list(range(len(theirs.table))))
    resampling = Resampling(ours.run.config.scoring.resamples, ours.run.config.seed)
    for dataset, places in grouped(partner, datasets.__getitem__).items():
        partners = [partner[at] for at in places]
        left, right = ours.table.take(places), theirs.table.take(partners)
        worse = (failures.before[places] == 0) & (failures.after[partners] == 1)
        scored = left["unscored"].is_null().to_numpy() & right["unscored"].is_null().to_numpy()
        differences = _differences(view.pairing, left.filter(scored), right.filter(scored), resampling, failures.covers)
        yield replace(
            comparison_of(dataset, places, partners),
            differences=list(differences),
            worsened=(left.filter(worse), right.filter(worse)),
            text=view.pairing.text,
            same_texts=cells(left, view.pairing.text) == cells(right, view.pairing.text),
        )


def _pairs(ours: _Side, theirs: _Side, pairing: Pairing, failures: Failures) -> tuple[list[tuple[int, int]], str]:
    """None where they would leave out most rows. Also what to say of them."""
    base, other = ours.run.name, theirs.run.name
    if bare := [side.run.name for side in (ours, theirs) if not side.has_texts]:
        advice = "For a paired comparison, which needs fewer rows, name its folder, or log with tracking.texts=true."
        return [], f"The store has no ids or texts of {bare[0]}, so the runs are compared unpaired. {advice}"
    by_id, by_question = find_partners(
        identities(ours.table, pairing, _roles(ours.run)),
        identities(theirs.table, pairing, _roles(theirs.run)),
    )
    pairs = sorted(by_id + by_question)
    our_rows, their_rows = len(ours.table), len(theirs.table)
    if 2 * len(pairs) < min(our_rows, their_rows):
        return [], (
            f"{base} ({rows_in_words(our_rows)}) and {other} ({their_rows:,}) have {len(pairs):,} in common, so they "
            "are compared unpaired, and a difference may come from what was asked. "
            "Rows are paired by their id, or else by their question and source."
        )
    ways = {"by id": len(by_id), "by question and source": len(by_question)}
    paired = " and ".join(f"{count:,} {way}" for way, count in ways.items() if count)
    said = f"Rows of {other} paired with those of {base}: {paired}. "
    if our_rows == their_rows == len(pairs):
        return pairs, said + "Every row found a partner."
    said += f"{rows_in_words(our_rows - len(pairs))} of {base} and "
    said += f"{their_rows - len(pairs):,} of {other} found no partner, and are left out."
    if failed := int(np.nansum(np.delete(failures.after, [their for _, their in pairs]))):
        said += f" Of those of {other}, {failures.name}: {failed:,}."
    return pairs, said


def _split(ours: _Side, theirs: _Side, view: View, by: str | None, *, is_paired: bool) -> tuple[list[str], list[str]]:
    """Each row's value of `by`. A pair goes by the first run's."""
    values: list[list[str]] = [[], []]
    for at, side in enumerate((ours,) if is_paired else (ours, theirs)) if by else ():
        table = side.run.folder.read(view.table) if side.has_texts else side.table
        if column_of(table.column_names, str(by)) is None:
            raise InsideRayError(f"{side.run.name} has no column {by!r} to split by")
        values[at] = split_values(table, str(by))
        check_groups(str(by), len(set(values[at])))
    return values[0], values[1]


def _roles(run: StoredRun) -> list[str]:
    manifest = run.folder.manifest()
    return list(manifest.columns) if manifest else []


def _differences(
    pairing: Pairing, left: pa.Table, right: pa.Table, resampling: Resampling, covered: Sequence[str]
) -> Iterator[Difference]:
    """On pairs that both runs scored, by resampling those together."""
    if not len(left):
        return
    ours, theirs = pairing.measures(left), pairing.measures(right)
    groups = pairing.groups(left)
    shared = [name for name in ours if name in theirs and name not in covered]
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
