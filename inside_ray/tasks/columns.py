"""From stored runs to the columns of `inside-ray table`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.finding import Finding, ScoreTable, rank
from inside_ray.report.about import differing_settings
from inside_ray.report.summary import findings_by_rule, grouped, metrics_of
from inside_ray.report.table import AUROC, Column
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.differences import with_differences
from inside_ray.tasks.registry import score_tables_of, with_findings

_SHOWN_ALREADY = ("data.sources", "detectors", "rules", "tagger.name")  # by the table's own heads


def columns_of(
    runs: Sequence[StoredRun],
    metrics: Sequence[str],
    rule: str | None,
    against: str | None,
    warn: Callable[[str], None],
) -> list[Column]:
    """With no `rule`, each data set has its first. A run without a measure is left out of it."""
    runs = list(map(with_findings, runs))
    columns = [column for metric in metrics for column in _of_every_run(runs, metric, rule, warn)]
    by_run = grouped(columns, lambda column: column.run)
    runs = [run for run in runs if run.name in by_run]
    differing = differing_settings(runs)
    columns = []
    for at, run in enumerate(runs):
        settings = {key: values[at] for key, values in differing.items() if key not in _SHOWN_ALREADY}
        for same in grouped(by_run[run.name], lambda column: column.dataset).values():
            columns += [replace(column, settings=settings) for column in same]
    if against:
        columns = with_differences(columns, runs, against, warn)
    return _taggers_together(columns, {run.name: run for run in runs})


def _of_every_run(
    runs: Sequence[StoredRun], metric: str, rule: str | None, warn: Callable[[str], None]
) -> list[Column]:
    by_run = {run.name: _columns(run, metric, rule) for run in runs}
    if not any(by_run.values()):
        if metric == AUROC:
            raise InsideRayError("no run has labelled rows, so there is no AUROC. Choose another --metric")
        raise unknown("metric", metric, {entry.metric for run in runs for entry in metrics_of(run.summary)})
    for name, columns in by_run.items():
        if not columns:
            warn(f"{name} has no {metric}, and is left out")
    return list(chain(*by_run.values()))


def _columns(run: StoredRun, metric: str, rule: str | None) -> list[Column]:
    if metric == AUROC:
        labelled = [findings for findings in findings_by_rule(run.summary) if findings[0].rows]
        datasets = [[_ranked(run.name, finding) for finding in findings] for findings in labelled]
    else:
        datasets = list(grouped(_measured(run, metric), lambda column: column.dataset).values())
    chosen = []
    for columns in datasets:
        by_rule = {column.rule: column for column in columns}
        if rule is None or None in by_rule:  # a tagger's figures serve for any rule
            chosen.append(columns[0])
        elif rule in by_rule:
            chosen.append(by_rule[rule])
        else:
            raise unknown(f"rule for {run.name}:", rule, map(str, by_rule))
    return chosen


def _ranked(run: str, finding: Finding) -> Column:
    figures = {standing.method: standing.auroc for standing in finding.standings}
    return Column(run, finding.dataset, finding.rule, AUROC, figures, finding.wrong, finding.right, finding)


def _measured(run: StoredRun, metric: str) -> list[Column]:
    entries = [entry for entry in metrics_of(run.summary) if entry.metric.lower() == metric]
    entries = [entry for entry in entries if entry.value is not None or entry.rows]
    return [
        Column(run.name, *key, metric, {entry.method: entry for entry in same}, same[0].wrong, same[0].right)
        for key, same in grouped(entries, lambda entry: (entry.dataset, entry.rule)).items()
    ]


def _taggers_together(columns: list[Column], runs: Mapping[str, StoredRun]) -> list[Column]:
    """A run has one tagger. Runs of several on the same rows share their columns, and are ranked."""
    for (dataset, rule), same in grouped(columns, lambda column: (column.dataset, column.rule)).items():
        names = dict.fromkeys(column.run for column in same)
        if rule is not None or len(names) == 1:
            continue
        tables = [table for name in names for table in score_tables_of(runs[name])]
        if joined := _joined([table for table in tables if (table.dataset, table.rule) == (dataset, None)]):
            at = columns.index(same[0])
            columns = [*columns[:at], *_merged(same, joined), *(other for other in columns[at:] if other not in same)]
    return columns


def _merged(columns: Sequence[Column], joined: ScoreTable) -> Iterator[Column]:
    first = columns[0]
    shared = {
        key: value for key, value in first.settings.items() if all(column.settings[key] == value for column in columns)
    }
    for of_metric in grouped(columns, lambda column: column.metric).values():
        for same in grouped(of_metric, lambda column: column.against).values():
            figures = {method: figure for column in same for method, figure in column.figures.items()}
            merged = _ranked(first.run, rank(joined)) if same[0].finding else replace(same[0], figures=figures)
            yield replace(merged, run=first.run, settings=shared)


def _joined(tables: Sequence[ScoreTable]) -> ScoreTable | None:
    """None unless each has its own methods, on the same labelled rows."""
    methods = Counter(name for table in tables for name in table.scores if name not in table.baselines)
    if set(methods.values()) != {1} or not all(_same_rows(tables[0], table) for table in tables):
        return None
    scores = {name: values for table in tables for name, values in table.scores.items()}
    return replace(tables[0], scores=scores)


def _same_rows(first: ScoreTable, second: ScoreTable) -> bool:
    """The baselines are counted from the texts, so they tell two sets on the same sources apart."""
    baselines = first.scores.keys() & second.scores.keys() & set(first.baselines)
    return (
        np.array_equal(first.labels.group_of, second.labels.group_of)
        and np.array_equal(first.wrong, second.wrong)
        and all(np.array_equal(first.scores[name], second.scores[name]) for name in baselines)
    )
