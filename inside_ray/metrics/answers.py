"""What is measured on a table with `score_` and `correct_` columns: answers, or their sentences."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from inside_ray.metrics.bootstrap import Metric, Resampling, at_least_wilsons, estimate, mean, ratio
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.labels import Flags, Labels, are_many
from inside_ray.metrics.measure import Measure, auroc_measure
from inside_ray.metrics.score_tables import MODEL, score_metrics
from inside_ray.records import Floats
from inside_ray.text.words import WORD

BASELINES = {"answer_length": "answer", "distinct_answers": "samples"}  # and their columns


def numbers(rows: pa.Table, column: str) -> Floats:
    """NaN for null."""
    return rows[column].cast(pa.float64()).to_numpy()


def cells(rows: pa.Table, column: str) -> list[Any]:
    """All None where the table has no such column."""
    return rows[column].to_pylist() if column in rows.column_names else [None] * len(rows)


def named(columns: Sequence[str], prefix: str) -> list[str]:
    """The detectors, or the rules, that a table has columns for."""
    return [column.removeprefix(prefix) for column in columns if column.startswith(prefix)]


def questions_and_passages(rows: pa.Table) -> list[tuple[Hashable, ...]]:
    return list(zip(cells(rows, "question"), cells(rows, "passage"), strict=True))


def passage_groups(rows: pa.Table) -> list[Hashable]:
    """Questions on one passage depend on each other, and so do answers to one question."""
    asked = enumerate(questions_and_passages(rows))
    return [passage or question or at for at, (question, passage) in asked]


def labelled_scores(dataset: str, rows: pa.Table, methods: Sequence[str], rule: str) -> tuple[ScoreTable, np.ndarray]:
    """On the labelled rows that every method scored, whose places it also gives.

    A method that scored no row at all is left out, and so does not empty them.
    """
    scores = {method: numbers(rows, f"score_{method}") for method in methods}
    scores = {method: values for method, values in scores.items() if np.isfinite(values).any()}
    correct = numbers(rows, f"correct_{rule}")
    used = np.flatnonzero(np.isfinite([correct, *scores.values()]).all(axis=0))
    return ScoreTable(dataset, rule, scores, correct == 0, passage_groups(rows)).on(used), used


def answer_scores(dataset: str, rows: pa.Table, methods: Sequence[str], rule: str) -> tuple[ScoreTable, np.ndarray]:
    """The `labelled_scores`, and the trivial baselines that the run did not score."""
    score_table, used = labelled_scores(dataset, rows, methods, rule)
    scores = dict(score_table.scores)
    for name, column in BASELINES.items():
        if name in methods or column not in rows.column_names:
            continue
        stored = rows[column].take(used).to_pylist()
        if None not in stored:  # the table keeps no tokens, so a length is in words
            counted = map(WORD.findall if name == "answer_length" else set, stored)
            scores[name] = np.array(list(map(len, counted)), float)
    return replace(score_table, scores=scores, baselines=tuple(BASELINES)), used


def answer_metrics(
    dataset: str, rows: pa.Table, methods: Sequence[str], rules: Sequence[str], resampling: Resampling
) -> Iterator[Metric]:
    for rule in rules:
        score_table, used = answer_scores(dataset, rows, methods, rule)
        match = numbers(rows, f"match_{rule}")[used]
        absent = [method for method in methods if method not in score_table.scores]
        yield from score_metrics(score_table, resampling, match, absent)


def abstentions(rows: pa.Table) -> Flags:
    return np.array([cell is True for cell in cells(rows, "abstained")], bool)


def attempt_metrics(dataset: str, rows: pa.Table, rule: str, resampling: Resampling) -> Iterator[Metric]:
    """SimpleQA's (Wei et al., 2024), over the answers that were judged or that abstain.

    Its F-score is the harmonic mean of the shares right among all and among those attempted.
    """
    correct = numbers(rows, f"correct_{rule}")
    used = np.isfinite(correct) | abstentions(rows)
    groups = list(compress(passage_groups(rows), used))
    if "abstained" not in rows.column_names or not (np.isfinite(correct).any() or used.all()):
        return
    right = (correct[used] == 1) * 1.0
    attempted = np.isfinite(correct[used]) * 1.0
    statistics = {
        "abstained": mean(1 - attempted),
        "correct_of_all": mean(right),
        "f_score": ratio(2 * right, 1 + attempted),
    }
    resamples = resampling.resamples if are_many(np.ones(len(groups), bool), groups) else 0
    for name, figure in estimate(statistics, groups, resamples, resampling.seed).items():
        yield Metric(dataset, MODEL, rule, name, **vars(at_least_wilsons(figure, len(groups))), rows=len(groups))


def answer_measures(rows: pa.Table) -> dict[str, Measure]:
    """Those by which two runs are compared. Mean scores are given only where nothing is labelled."""
    groups = passage_groups(rows)
    scores = {name: numbers(rows, f"score_{name}") for name in named(rows.column_names, "score_")}
    rules = {name: numbers(rows, f"correct_{name}") for name in named(rows.column_names, "correct_")}

    def mean_of(values: Floats, labels: Labels | None = None) -> Measure:
        """One class is enough: a change from none right to all right is a sure one."""
        return Measure(mean(values), are_many(np.isfinite(values), groups), labels)

    measures = {}
    if "accepted" in rows.column_names:
        measures["share flagged"] = mean_of(1 - numbers(rows, "accepted"))
    if np.isnan(list(rules.values())).all():
        measures |= {f"mean {method}": mean_of(values) for method, values in scores.items()}
    for rule, correct in rules.items():
        measures[f"accuracy, {rule}"] = mean_of(correct, Labels.known(1 - correct, groups))
        for method, values in scores.items():
            measures[f"{method} AUROC, {rule}"] = auroc_measure(values, 1 - correct, groups)
    return measures
