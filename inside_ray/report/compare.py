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
from inside_ray.report.partners import Pair, find_partners, identities
from inside_ray.report.split import check_groups, column_of, split_values
from inside_ray.report.summary import grouped
from inside_ray.report.view import Pairing, View
from inside_ray.report.wording import listed, right_and_wrong, rows_in_words
from inside_ray.runs.scores_only import GROUP, stored_scores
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
    pairing: str  # what became of all the rows of the two runs' tables
    is_paired: bool
    failure: str  # what a row that fails is called
    judged_apart: str | None  # how the runs' taggers or thresholds differ
    dataset: str = ""
    rows: int = 0  # that are paired
    change: Change | None = None  # in the share of rows that fail
    splits: dict[str, Change] = field(default_factory=dict)  # the same, for each value of `--by`
    differences: list[Difference] = field(default_factory=list)
    worsened: tuple[pa.Table, pa.Table] | None = None  # the rows that fail only in the other run
    text: str = ""  # their column with the answer
    same_texts: bool = False  # so that only the checker can have changed
    # How many tests share the 2.5% that luck gets, among data sets and among splits.
    tests: int = 1
    split_tests: int = 1
    is_alone: bool = True  # whether the runs have no other data set in common

    @property
    def of_dataset(self) -> str:
        """A log is named after its file, as its run often is. So it is named only among others."""
        return "" if self.is_alone else f" of {self.dataset}"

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
            found = [f"all rows{self.of_dataset}", *found]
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

    def values(self, view: View, by: str) -> list[str]:
        table = self.run.folder.read(view.table) if self.has_texts else self.table
        if column_of(table.column_names, by) is None:
            cause = "" if self.has_texts else ": its store has no texts. Name its folder"
            raise InsideRayError(f"{self.run.name} has no column {by!r} to split by{cause}")
        values = split_values(table, by)
        check_groups(by, len(set(values)))
        return values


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
    return [replace(comparison, tests=tests, split_tests=split_tests, is_alone=len(found) == 1) for comparison in found]


def _side(run: StoredRun, view: View) -> _Side | None:
    if view.is_in(run):
        return _Side(run, view.rows(run), has_texts=True)
    scores = stored_scores(run.folder, view.table)
    return _Side(run, scores, has_texts=False) if scores and view.outcomes(run, scores) else None


def _compare_tables(ours: _Side, theirs: _Side, view: View, by: str | None) -> Iterator[Comparison]:
    failures = failures_of(view, ours.run, theirs.run, ours.table, theirs.table)
    pairs, pairing = _pairs(ours, theirs, view.pairing, failures)
    about = Comparison(ours.run.name, theirs.run.name, pairing, bool(pairs), failures.name, failures.judged_apart)
    if not pairs:
        yield _unpaired(about, ours, theirs, view, failures, by)
        return

    groups = ours.groups(view.pairing)
    values = ours.values(view, by) if by else []  # a pair goes by the first run's
    datasets = cells(ours.table, "dataset")
    resampling = Resampling(ours.run.config.scoring.resamples, ours.run.config.seed)
    for dataset, kept in grouped(pairs, lambda pair: datasets[pair[0]]).items():
        places, partners = np.array(kept).T
        left, right = ours.table.take(places), theirs.table.take(partners)
        worse = (failures.before[places] == 0) & (failures.after[partners] == 1)
        scored = left["unscored"].is_null().to_numpy() & right["unscored"].is_null().to_numpy()
        differences = _differences(view.pairing, left.filter(scored), right.filter(scored), resampling, failures.covers)
        parts = grouped(kept, lambda pair: values[pair[0]]) if by else {}
        splits = {value: _paired_change(failures, parts[value], groups) for value in sorted(parts)}
        yield replace(
            about,
            dataset=dataset,
            rows=len(kept),
            change=_paired_change(failures, kept, groups),
            splits={value: split for value, split in splits.items() if split},
            differences=list(differences),
            worsened=(left.filter(worse), right.filter(worse)),
            text=view.pairing.text,
            same_texts=_have_same_texts(left, right, view.pairing.text),
        )


def _paired_change(failures: Failures, pairs: Sequence[Pair], groups: GroupKeys) -> Change | None:
    places, partners = np.array(pairs).T
    before, after = failures.before[places], failures.after[partners]
    if not (known := np.isfinite(before + after)).any():
        return None
    return paired_change(before[known] == 1, after[known] == 1, [groups[at] for at in places[known]])


def _unpaired(
    about: Comparison, ours: _Side, theirs: _Side, view: View, failures: Failures, by: str | None
) -> Comparison:
    our_groups, their_groups = ours.groups(view.pairing), theirs.groups(view.pairing)

    def change(left: list[int], right: list[int]) -> Change | None:
        if not (left and right):
            return None
        groups = [our_groups[at] for at in left], [their_groups[at] for at in right]
        return unpaired_change(failures.before[left] == 1, failures.after[right] == 1, *groups)

    left, right = (np.flatnonzero(np.isfinite(side)).tolist() for side in (failures.before, failures.after))
    lefts = grouped(left, ours.values(view, by).__getitem__) if by else {}
    rights = grouped(right, theirs.values(view, by).__getitem__) if by else {}
    splits = {value: split for value in sorted(lefts) if (split := change(lefts[value], rights.get(value, [])))}
    datasets = dict.fromkeys(cells(ours.table, "dataset") + cells(theirs.table, "dataset"))
    return replace(about, dataset=listed(list(datasets)), change=change(left, right), splits=splits)


def _have_same_texts(left: pa.Table, right: pa.Table, text: str) -> bool:
    """And the same labels for them, wherever both have one."""
    labels = [name for name in left.column_names if name == "gold_faulty" or name.startswith("correct_")]
    pairs = (pair for name in (text, *labels) for pair in zip(cells(left, name), cells(right, name), strict=True))
    return all(ours == theirs or None in (ours, theirs) for ours, theirs in pairs)


def _pairs(ours: _Side, theirs: _Side, pairing: Pairing, failures: Failures) -> tuple[list[Pair], str]:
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
