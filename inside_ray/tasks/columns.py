"""From stored runs to the columns of `inside-ray table`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.finding import rank
from inside_ray.report.about import differing_settings
from inside_ray.report.ranking import Entry, by_rule, findings_of
from inside_ray.report.table import AUROC, Column, Table, joined, measured_column, ranked_column
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import score_tables_of, with_findings

Found = TypeVar("Found")
_SHOWN_ALREADY = ("data.sources", "detectors", "rules", "tagger.name")  # by the table's own heads


def table_of(runs: Sequence[StoredRun], metric: str, rule: str | None, warn: Callable[[str], None]) -> Table:
    """With no `rule`, each data set has its first. A run that lacks the measure is left out, with a warning."""
    runs = list(map(with_findings, runs))
    each = {run.name: _ranked(run, rule) if metric == AUROC else _measured(run, metric, rule) for run in runs}
    if not any(each.values()):
        if metric == AUROC:
            raise InsideRayError("no run has labelled rows, so there is no AUROC. Choose another --metric")
        raise unknown("metric", metric, {entry["metric"] for run in runs for entry in run.summary["metrics"]})
    for name in (name for name, own in each.items() if not own):
        warn(f"{name} has no {metric}, and is left out")
    runs = [run for run in runs if each[run.name]]
    differing = {key: values for key, values in differing_settings(runs).items() if key not in _SHOWN_ALREADY}
    columns = [
        replace(column, settings={key: values[at] for key, values in differing.items()})
        for at, run in enumerate(runs)
        for column in each[run.name]
    ]
    return Table(metric, _taggers_together(columns, runs) if metric == AUROC else columns)


def _ranked(run: StoredRun, rule: str | None) -> list[Column]:
    each = [own for own in by_rule(findings_of(run.summary)) if own[0].wrong + own[0].right]
    return [ranked_column(run.name, _by(rule, {one.rule: one for one in own}, run)) for own in each]


def _measured(run: StoredRun, metric: str, rule: str | None) -> list[Column]:
    together: dict[str, dict[str | None, list[Entry]]] = {}
    for entry in run.summary["metrics"]:
        if entry["metric"].lower() == metric and (entry["value"] is not None or entry["rows"]):
            together.setdefault(entry["dataset"], {}).setdefault(entry["rule"], []).append(entry)
    return [measured_column(run.name, _by(rule, rules, run)) for rules in together.values()]


def _by(rule: str | None, found: Mapping[str | None, Found], run: StoredRun) -> Found:
    """A tagger's figures belong to no rule, and serve for any."""
    if rule is None or None in found:
        return next(iter(found.values()))
    if rule not in found:
        raise unknown(f"rule for {run.name}:", rule, map(str, found))
    return found[rule]


def _taggers_together(columns: list[Column], runs: Sequence[StoredRun]) -> list[Column]:
    """A run has one tagger. Runs of several on the same rows become one column, in which they are ranked."""
    by_name = {run.name: run for run in runs}
    for dataset in dict.fromkeys(column.dataset for column in columns if column.rule is None):
        own = [column for column in columns if (column.dataset, column.rule) == (dataset, None)]
        if len(own) < 2:
            continue
        score_tables = [one for column in own for one in score_tables_of(by_name[column.run])]
        if score_table := joined([one for one in score_tables if (one.dataset, one.rule) == (dataset, None)]):
            shared = {k: v for k, v in own[0].settings.items() if all(column.settings[k] == v for column in own)}
            merged = replace(ranked_column(own[0].run, rank(score_table)), settings=shared)
            columns = [merged if column is own[0] else column for column in columns if column not in own[1:]]
    return columns
