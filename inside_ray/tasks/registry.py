"""Every task, and what is made of them together: a run's metrics and its report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pyarrow as pa

from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.finding import ScoreTable, rank
from inside_ray.report.split import check_groups, split_values
from inside_ray.report.summary import TRUE_RATE
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.task import Answers
from inside_ray.tasks.base import Task
from inside_ray.tasks.sentences import Sentences
from inside_ray.tasks.tagging.rate import with_reviews
from inside_ray.tasks.tagging.task import Tagging
from inside_ray.tasks.tagging.unfair import tagger_chose

TASKS: list[Task] = [Sentences(), Answers(), Tagging()]  # summaries that a run writes go into the table of `Tagging`


def tasks_of(run: StoredRun) -> list[Task]:
    return [task for task in TASKS if task.is_in(run)]


def measure(run: StoredRun, by: str | None = None) -> dict[str, Any]:
    """From the Parquet tables alone, so a resumed run reports as an unbroken one does.

    `by` names a column, each of whose values is measured apart.
    """
    resampling = Resampling(run.config.scoring.resamples, run.config.seed)
    measured = [task.measure(run, partial(_groups, by=by), resampling, by) for task in tasks_of(run)]
    reasons = [reason for task in measured for reason in task.reasons]
    causes = Counter(reason.partition(":")[0] for reason in reasons if reason)
    results = {
        "rows": {"read": len(reasons), "scored": len(reasons) - causes.total(), "unscored": causes.total()},
        "unscored": dict(causes),
        "metrics": [asdict(metric) for task in measured for metric in task.metrics],
        "findings": [asdict(rank(score_table)) for score_table in score_tables_of(run, by)],
    }
    for key, entries in (item for task in measured for item in task.more.items()):
        results[key] = results.get(key, {}) | entries  # type: ignore[operator]
    if flags := [flag for task in measured for flag in task.flags]:
        results["verdicts"] = {
            "flagged": flags.count(True),
            "passed": flags.count(False),
            "unscored": flags.count(None),
        }
    return results


def score_tables_of(run: StoredRun, by: str | None = None) -> list[ScoreTable]:
    if run.score_tables is not None:  # it comes from a store without its texts
        return list(run.score_tables)
    return [
        score_table for task in tasks_of(run) for score_table in task.score_tables(run, partial(_groups, by=by), by)
    ]


def with_findings(run: StoredRun) -> StoredRun:
    """Some runs of earlier releases are measured again, in memory.

    They stored no findings, and intervals that can be too narrow; or the flags of a tagger that chose.
    Any run gets the true rate by the labels of its review.
    """
    run = with_reviews(run)
    is_current = "findings" in run.summary and not ("verdicts" in run.summary and tagger_chose(run))
    if is_current or not tasks_of(run):
        return run
    measured = measure(run)
    return replace(
        run, summary=run.summary | {key: measured[key] for key in ("metrics", "findings", TRUE_RATE) if key in measured}
    )


def _groups(rows: pa.Table, by: str | None) -> Iterator[tuple[str, pa.Table]]:
    names = rows["dataset"].to_pylist()
    if by:
        names = [f"{name}, {value}" for name, value in zip(names, split_values(rows, by), strict=True)]
        check_groups(by, len(set(names)))
    for name in sorted(set(names)):
        yield name, rows.filter([group == name for group in names])
