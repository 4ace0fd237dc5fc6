"""`report` and `compare`: commands that read finished runs, and need neither Ray nor a model."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from inside_ray.cli.messages import Messages
from inside_ray.cli.places import base_folder, writing
from inside_ray.cli.show import show_grid, show_lines, show_statements
from inside_ray.config.schema import Config, Tracking
from inside_ray.data.record import column_key
from inside_ray.errors import InsideRayError
from inside_ray.report.about import settings_grid
from inside_ray.report.compare import Comparison, compare
from inside_ray.report.contrast import comparison_grids, comparison_statements, worsened_grid
from inside_ray.report.page import MOST_WORSENED, all_statements, render_page
from inside_ray.report.sections import main_grids
from inside_ray.report.suites import suite_grids
from inside_ray.report.summary import TRUE_RATE
from inside_ray.report.wording import listed
from inside_ray.runs.folder import REPORT
from inside_ray.runs.lookup import TrackedRuns, named_apart
from inside_ray.runs.store import tracking_uri
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import is_empty_file, located, write_whole
from inside_ray.tasks.registry import TASKS, measure, with_findings

SHOWN_WORSENED = 10
_OUR_PAGE = b"<title>inside-ray: "


def report(arguments: Namespace, config: Config) -> None:
    runs = list(map(with_findings, _named_by_path(list(map(StoredRun.open, config.data.sources)))))
    by = arguments.by and column_key(arguments.by)
    if by:
        runs = [replace(run, summary=run.summary | {TRUE_RATE: {}} | measure(run, by)) for run in runs]
    is_own_page = len(runs) == 1 and not by
    path = located(arguments.out or (runs[0].folder.path / REPORT if is_own_page else REPORT))
    path = path if path.suffix.lower() in (".html", ".htm") else path / REPORT
    comparisons = _against_the_first(runs, by)
    with writing(path):
        if path.exists() and not is_empty_file(path) and _OUR_PAGE not in path.read_bytes():
            raise InsideRayError(f"{path} is there already, and is no report of ours. Choose another --out")
        page = render_page(runs, TASKS, comparisons)
        write_whole(path, lambda draft: draft.write_text(page, encoding="utf-8"))
    if len(runs) > 1:
        show_grid(settings_grid(runs))
    _show_grids(comparisons)
    for run in runs if by or not comparisons else ():
        for grid in (*main_grids(run.summary), *suite_grids(run)):
            show_grid(replace(grid, title=f"{run.name}: {grid.title}") if len(runs) > 1 else grid)
    show_statements(all_statements(runs, comparisons))
    show_lines("", f"Report: {path}")


def compare_runs(arguments: Namespace, config: Config) -> int:
    """The exit status."""
    if len(config.data.sources) != 2:
        raise InsideRayError("compare takes two runs: the one to beat, and the new one. See inside-ray compare --help")
    with tracked_runs(config.tracking) as tracked:
        runs = []
        for name in config.data.sources:
            if len(found := tracked.find(name, warn)) > 1:
                raise InsideRayError(f"{name} holds {len(found)} runs. Name one of them")
            runs += found
        runs = _named_by_path(runs) if all(map(os.path.isdir, config.data.sources)) else named_apart(runs)
        show_grid(settings_grid(runs))
        comparisons = show_comparisons(runs, arguments.by and column_key(arguments.by))
    return _gate(comparisons) if arguments.fail_on_regression else 0


def show_comparisons(runs: Sequence[StoredRun], by: str | None = None) -> list[Comparison]:
    comparisons = _against_the_first(runs, by)
    _show_grids(comparisons)
    show_statements(comparison_statements(runs, comparisons))
    return comparisons


@contextmanager
def tracked_runs(tracking: Tracking) -> Iterator[TrackedRuns]:
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    uri = tracking_uri(tracking, base_folder() / "runs")
    with tempfile.TemporaryDirectory() as scratch:
        yield TrackedRuns(uri, tracking.experiment, Path(scratch))


def warn(warning: str) -> None:
    Messages().say([f"Warning: {warning}"])


def _named_by_path(runs: list[StoredRun]) -> list[StoredRun]:
    """Where their folders' own names are the same."""
    if len({run.name for run in runs}) == len(runs):
        return runs
    return named_apart([replace(run, name=str(run.folder.path)) for run in runs])


def _against_the_first(runs: Sequence[StoredRun], by: str | None) -> list[Comparison]:
    return [comparison for run in runs[1:] for comparison in compare(runs[0], run, TASKS, by)]


def _show_grids(comparisons: Sequence[Comparison]) -> None:
    for comparison in comparisons:
        for grid in comparison_grids(comparison):
            show_grid(grid)
        if worsened := worsened_grid(comparison, SHOWN_WORSENED):
            more = f"The page of `inside-ray report` on both runs lists up to {MOST_WORSENED:,}."
            show_grid(replace(worsened, notes=[f"{note} {more}" for note in worsened.notes]))


def _gate(comparisons: Sequence[Comparison]) -> int:
    """What could not be compared has not passed."""
    for comparison in comparisons:
        if comparison.judged_apart and not comparison.has_verdict:
            raise InsideRayError(
                f"--fail-on-regression needs runs that were judged in the same way, but {comparison.judged_apart}. "
                "Make one of them again with the other's settings"
            )
    if not any(comparison.has_verdict for comparison in comparisons):
        raise InsideRayError(
            "--fail-on-regression found nothing to judge by. It needs flags, references or scores in both runs"
        )
    base, other = comparisons[0].base, comparisons[0].other
    if worse := [name for comparison in comparisons for name in comparison.regressions]:
        show_lines("", f"Failed: {other} is clearly worse than {base}, on {listed(worse)}.")
        return 1
    too_few = any(each.change and each.change.rows_needed > each.change.rows for each in comparisons)
    caveat = ", but the rows are too few to show a small regression" if too_few else ""
    show_lines("", f"Passed: {other} is not clearly worse than {base}{caveat}.")
    return 0
