"""From stored runs to the columns of `inside-ray table`."""

from collections.abc import Sequence
from dataclasses import replace

from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.finding import rank
from inside_ray.report.about import differing_settings
from inside_ray.report.ranking import Entry, by_rule, findings_of
from inside_ray.report.table import AUROC, Column, Table, joined, measured_column, ranked_column
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import contests_of, with_findings

_SHOWN_ALREADY = ("data.sources", "detectors", "rules", "tagger.name")  # by the table's own heads


def table_of(runs: Sequence[StoredRun], metric: str = AUROC, rule: str | None = None) -> Table:
    """With no `rule`, each data set has its first."""
    runs = list(map(with_findings, runs))
    differing = {key: values for key, values in differing_settings(runs).items() if key not in _SHOWN_ALREADY}
    columns = [
        replace(column, settings={key: values[at] for key, values in differing.items()})
        for at, run in enumerate(runs)
        for column in (_ranked(run, rule) if metric == AUROC else _measured(run, metric, rule))
    ]
    return Table(metric, _taggers_together(columns, runs) if metric == AUROC else columns)


def _ranked(run: StoredRun, rule: str | None) -> list[Column]:
    each = [own for own in by_rule(findings_of(run.summary)) if own[0].wrong + own[0].right]
    if not each:
        raise InsideRayError(f"{run.name} has no labelled rows, so no AUROC. Leave it out, or choose another --metric")
    columns = []
    for findings in each:
        rules = {finding.rule: finding for finding in findings}
        if rule and rule not in rules and None not in rules:
            raise unknown(f"rule for {findings[0].dataset} in {run.name}:", rule, map(str, rules))
        columns.append(ranked_column(run.name, rules.get(rule, findings[0])))
    return columns


def _measured(run: StoredRun, metric: str, rule: str | None) -> list[Column]:
    measured = [entry for entry in run.summary["metrics"] if entry["value"] is not None or entry["rows"]]
    together: dict[str, dict[str | None, list[Entry]]] = {}
    for entry in measured:
        if entry["metric"].lower() == metric.lower():
            together.setdefault(entry["dataset"], {}).setdefault(entry["rule"], []).append(entry)
    if not together:
        raise unknown(f"metric for {run.name}:", metric, {entry["metric"] for entry in measured})
    for dataset, rules in together.items():
        if rule and rule not in rules and None not in rules:
            raise unknown(f"rule for {dataset} in {run.name}:", rule, map(str, rules))
    return [measured_column(run.name, rules.get(rule) or next(iter(rules.values()))) for rules in together.values()]


def _taggers_together(columns: list[Column], runs: Sequence[StoredRun]) -> list[Column]:
    """A run has one tagger. Runs of several on the same rows become one column, in which they are ranked."""
    by_name = {run.name: run for run in runs}
    for dataset in dict.fromkeys(column.dataset for column in columns if column.rule is None):
        own = [column for column in columns if (column.dataset, column.rule) == (dataset, None)]
        if len(own) < 2:
            continue
        contests = [one for column in own for one in contests_of(by_name[column.run])]
        if contest := joined([one for one in contests if (one.dataset, one.rule) == (dataset, None)]):
            shared = {k: v for k, v in own[0].settings.items() if all(column.settings[k] == v for column in own)}
            merged = replace(ranked_column(own[0].run, rank(contest)), settings=shared)
            columns = [merged if column is own[0] else column for column in columns if column not in own[1:]]
    return columns
