"""A table of answers as score tables, one for each rule."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from inside_ray.metrics.bootstrap import Metric, Resampling, Statistic, mean
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.labels import Basis, are_many, basis_of
from inside_ray.metrics.ranking import Ranking
from inside_ray.metrics.score_tables import score_metrics
from inside_ray.records import Floats
from inside_ray.text.words import WORD

BASELINES = ("answer_length", "distinct_answers")
BASELINE_COLUMNS = dict(zip(BASELINES, ("answer", "samples"), strict=True))  # what each is counted from


def numbers(rows: pa.Table, column: str) -> Floats:
    """NaN for null."""
    return rows[column].cast(pa.float64()).to_numpy()


def passage_groups(rows: pa.Table) -> list[Hashable]:
    """Questions on one passage depend on each other, and so do answers to one question."""
    questions = rows["question"].to_pylist() if "question" in rows.column_names else range(len(rows))
    pairs = enumerate(zip(rows["passage"].to_pylist(), questions, strict=True))
    return [passage or question or at for at, (passage, question) in pairs]  # given samples need no question


def named(columns: Sequence[str], prefix: str) -> list[str]:
    """The detectors, or the rules, that a table has columns for."""
    return [column.removeprefix(prefix) for column in columns if column.startswith(prefix)]


def answer_scores(dataset: str, rows: pa.Table, methods: Sequence[str], rule: str) -> ScoreTable:
    return _score_table_and_rows(dataset, rows, methods, rule)[0]


def _score_table_and_rows(
    dataset: str, rows: pa.Table, methods: Sequence[str], rule: str
) -> tuple[ScoreTable, np.ndarray]:
    """Detectors are compared on the same rows; one that has no score anywhere must not empty them."""
    scores = {method: numbers(rows, f"score_{method}") for method in methods}
    scores = {method: values for method, values in scores.items() if np.isfinite(values).any()}
    correct = numbers(rows, f"correct_{rule}")
    used = np.flatnonzero(np.isfinite([correct, *scores.values()]).all(axis=0))
    for name, column in BASELINE_COLUMNS.items():
        if name not in methods and column in rows.column_names:
            counts = np.array([_count(name, cell) for cell in rows[column].to_pylist()], float)
            scores |= {name: counts} if np.isfinite(counts[used]).all() else {}
    return ScoreTable(dataset, rule, scores, correct == 0, passage_groups(rows), BASELINES).on(used), used


def _count(baseline: str, cell: str | list[str] | None) -> int | None:
    """A baseline that the run did not score. The table keeps no tokens, so a length is in words."""
    if cell is None:
        return None
    return len(WORD.findall(str(cell))) if baseline == "answer_length" else len(set(cell))


def answer_metrics(
    dataset: str, rows: pa.Table, methods: Sequence[str], rules: Sequence[str], resampling: Resampling
) -> Iterator[Metric]:
    for rule in rules:
        score_table, used = _score_table_and_rows(dataset, rows, methods, rule)
        absent = [method for method in methods if method not in score_table.scores]
        yield from score_metrics(score_table, resampling, numbers(rows, f"match_{rule}")[used], absent)


def headline_statistics(rows: pa.Table) -> dict[str, Statistic]:
    """For comparing two runs: the share flagged, and under each rule the accuracy and each detector's AUROC."""
    statistics = {name: mean(values) for name, values in _without_labels(rows).items()}
    for rule in named(rows.column_names, "correct_"):
        correct = numbers(rows, f"correct_{rule}")
        statistics[f"accuracy, {rule}"] = mean(correct)
        for method in named(rows.column_names, "score_"):
            scores = numbers(rows, f"score_{method}")
            known = np.flatnonzero(np.isfinite(scores + correct))
            statistics[f"{method} AUROC, {rule}"] = Ranking(scores[known], correct[known] == 0, known).auroc
    return statistics


def _without_labels(rows: pa.Table) -> dict[str, Floats]:
    """By measure, each row's value. The scores' means are of interest only where nothing is labelled."""
    found = {}
    if "accepted" in rows.column_names:
        found["share flagged"] = 1 - numbers(rows, "accepted")
    labels = [rows[f"correct_{rule}"] for rule in named(rows.column_names, "correct_")]
    if all(column.null_count == len(rows) for column in labels):
        for method in named(rows.column_names, "score_"):
            found[f"mean {method}"] = numbers(rows, f"score_{method}")
    return found


def headline_bases(rows: pa.Table) -> Callable[[str], Basis]:
    """Of each of the `headline_statistics`."""
    groups = passage_groups(rows)
    unlabelled = _without_labels(rows)

    def basis(measure: str) -> Basis:
        if measure in unlabelled:
            return Basis(are_many(np.isfinite(unlabelled[measure]), groups))
        name, _, rule = measure.rpartition(", ")
        wrong = 1 - numbers(rows, f"correct_{rule}")
        if name == "accuracy":  # a change from none right to all right is no less sure for its empty classes
            return replace(basis_of(wrong, groups), is_enough=are_many(np.isfinite(wrong), groups))
        wrong[np.isnan(numbers(rows, f"score_{name.removesuffix(' AUROC')}"))] = np.nan
        return basis_of(wrong, groups)

    return basis
