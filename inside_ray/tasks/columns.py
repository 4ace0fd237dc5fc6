"""From stored runs to the columns of `inside-ray table`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.finding import Finding, ScoreTable, rank
from inside_ray.report.about import differing_settings
from inside_ray.report.summary import findings_by_rule, grouped, metrics_of
from inside_ray.report.table import AUROC, Column
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import score_tables_of, with_findings

_SHOWN_ALREADY = ("data.sources", "detectors", "rules", "tagger.name")  # by the table's own heads


def columns_of(runs: Sequence[StoredRun], metric: str, rule: str | None, warn: Callable[[str], None]) -> list[Column]:
    """With no `rule`, each data set has its first. A run without the measure is left out."""
    runs = list(map(with_findings, runs))
    by_run = {run.name: _columns(run, metric, rule) for run in runs}
    if not any(by_run.values()):
        if metric == AUROC:
            raise InsideRayError("no run has labelled rows, so there is no AUROC. Choose another --metric")
        raise unknown("metric", metric, {entry.metric for run in runs for entry in metrics_of(run.summary)})
    for run in runs:
        if not by_run[run.name]:
            warn(f"{run.name} has no {metric}, and is left out")
    runs = [run for run in runs if by_run[run.name]]
    differing = differing_settings(runs)
    columns = []
    for at, run in enumerate(runs):
        settings = {key: values[at] for key, values in differing.items() if key not in _SHOWN_ALREADY}
        columns += [replace(column, settings=settings) for column in by_run[run.name]]
    return _taggers_together(columns, {run.name: run for run in runs}) if metric == AUROC else columns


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
    return Column(run, finding.dataset, finding.rule, figures, finding.wrong, finding.right, finding)


def _measured(run: StoredRun, metric: str) -> list[Column]:
    entries = [entry for entry in metrics_of(run.summary) if entry.metric.lower() == metric]
    entries = [entry for entry in entries if entry.value is not None or entry.rows]
    return [
        Column(run.name, *key, {entry.method: entry for entry in same}, same[0].wrong, same[0].right)
        for key, same in grouped(entries, lambda entry: (entry.dataset, entry.rule)).items()
    ]


def _taggers_together(columns: list[Column], runs: Mapping[str, StoredRun]) -> list[Column]:
    """A run has one tagger. Runs of several on the same rows become one column, and are ranked."""
    by_dataset = grouped(columns, lambda column: (column.dataset, column.rule))
    for (dataset, rule), (first, *others) in by_dataset.items():
        if rule is not None or not others:
            continue
        tables = [table for column in (first, *others) for table in score_tables_of(runs[column.run])]
        if joined := _joined([table for table in tables if (table.dataset, table.rule) == (dataset, None)]):
            shared = {
                key: value
                for key, value in first.settings.items()
                if all(column.settings[key] == value for column in others)
            }
            merged = replace(_ranked(first.run, rank(joined)), settings=shared)
            columns = [merged if column is first else column for column in columns if column not in others]
    return columns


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
