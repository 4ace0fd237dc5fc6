"""`table --against`: each figure less that of one method or one run, on the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from inside_ray.errors import unknown
from inside_ray.metrics.auroc import Gap
from inside_ray.metrics.bootstrap import Estimate, Resampling, difference, estimate
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.ranking import Ranking
from inside_ray.report.compare import Comparison, compare
from inside_ray.report.table import AUROC, Column
from inside_ray.report.wording import listed
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import TASKS, score_tables_of

_RESAMPLED = {"auprc": "average_precision", "prr": "prediction_rejection"}  # and their names in `Ranking`


def with_differences(
    columns: Sequence[Column], runs: Sequence[StoredRun], against: str, warn: Callable[[str], None]
) -> list[Column]:
    """Each column, and after it its differences."""
    methods = {method for column in columns for method in column.figures}
    base = _run_called(against, runs, columns)
    if base is None and against not in methods:
        raise unknown("method or run", against, sorted(methods) + [run.name for run in runs if len(runs) > 1])
    extended = []
    for run in runs:
        own = [column for column in columns if column.run == run.name]
        if run is base:
            extended += own
            continue
        if base:
            comparisons = compare(base, run, TASKS)
            is_alone = len({column.dataset for column in own}) == 1  # its file may have another name
            gaps = [_from_run(column, comparisons, is_alone) for column in own]
        else:
            tables = {(table.dataset, table.rule): table for table in score_tables_of(run)}
            resampling = Resampling(run.config.scoring.resamples, run.config.seed)
            gaps = [
                _from_method(column, tables.get((column.dataset, column.rule)), against, resampling) for column in own
            ]
        lacking = []
        for column, figures in zip(own, gaps, strict=True):
            extended.append(column)
            if figures:
                extended.append(replace(column, figures=figures, against=against, finding=None, wrong=None, right=None))
            else:
                lacking.append(f"{column.metric} on {column.dataset}")
        if lacking:
            warn(f"{run.name} has no paired difference from {against} in {listed(lacking)}")
    return extended


def _run_called(name: str, runs: Sequence[StoredRun], columns: Sequence[Column]) -> StoredRun | None:
    """By its own name, or by its tagger's, if no other run has that."""
    owners = {column.run for column in columns if name in column.figures and column.rule is None}
    named = [run for run in runs if run.name == name or owners == {run.name}]
    return named[0] if named and len(runs) > 1 else None


def _from_method(column: Column, table: ScoreTable | None, base: str, resampling: Resampling) -> dict[str, Estimate]:
    if table is None or base not in table.aurocs:
        return {}
    others = [method for method in column.figures if method != base and method in table.aurocs]
    if column.metric == AUROC:
        return {method: Gap(table.aurocs[method], table.aurocs[base]).estimate() for method in others}
    if column.metric not in _RESAMPLED:
        return {}
    statistics = {
        method: getattr(Ranking(scores, table.wrong), _RESAMPLED[column.metric])
        for method, scores in table.scores.items()
    }
    gaps = {method: difference(statistics[method], statistics[base]) for method in others}
    return estimate(gaps, table.groups, resampling.resamples if table.labels.are_enough else 0, resampling.seed)


def _from_run(column: Column, comparisons: Sequence[Comparison], is_alone: bool) -> dict[str, Estimate]:
    """They are those of `inside-ray compare`."""
    changes = {
        row.measure.lower(): row.change
        for comparison in comparisons
        if comparison.dataset == column.dataset or (is_alone and comparison.is_alone)
        for row in comparison.differences
    }
    if column.rule:
        names = {method: f"{method} {column.metric}, {column.rule}".lower() for method in column.figures}
    else:  # the run's tagger, and none of the baselines beside it
        trivial = (
            [standing.method for standing in column.finding.standings if standing.trivial] if column.finding else []
        )
        names = {method: column.metric for method in column.figures if method not in trivial}
    return {method: changes[name] for method, name in names.items() if name in changes}
