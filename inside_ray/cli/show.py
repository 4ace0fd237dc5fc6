"""What the terminal shows at the end of a run."""

from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inside_ray.cli.messages import plain
from inside_ray.config.text import redact
from inside_ray.detectors.registry import CLIPPED
from inside_ray.report.grid import Grid, Marks
from inside_ray.report.sections import main_grids, statements
from inside_ray.report.suites import suite_grids
from inside_ray.report.summary import metrics_of
from inside_ray.report.wording import figure, right_and_wrong
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import tasks_of, with_findings

_COLOURS = {"W": "red", "OB": "magenta", "C": "blue", "N": "yellow"}


def console() -> Console:
    made = Console(highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = 120
    return made


def show_grid(grid: Grid) -> None:
    console().print(f"\n{plain(grid.title)}", style="bold")
    if grid.rows:
        table = Table(*map(plain, grid.header), box=box.SIMPLE_HEAD, show_edge=False)
        table.columns[0].no_wrap = True
        for row in [*grid.rows, [], *grid.foot] if grid.foot else grid.rows:
            table.add_row(*map(plain, row))
        console().print(table)
    for note in grid.notes:
        console().print(plain(note))


def show_lines(*lines: str) -> None:
    console().print("\n".join(map(plain, lines)), soft_wrap=True)


def show_statements(said: Iterable[str]) -> None:
    for statement in said:
        console().print(f"\n{plain(statement)}", style="bold", soft_wrap=True)


def show_outcome(run: StoredRun, tracking: str) -> None:
    run = with_findings(run)
    summary = run.summary
    tasks = tasks_of(run)
    for grid in main_grids(summary):
        show_grid(grid)
    for task in tasks:
        for highlight in task.highlights(run):
            if isinstance(highlight, Grid):
                show_grid(highlight)
            else:
                _show_marks(highlight)
    show_statements(statements(summary))
    for grid in suite_grids(run):
        show_grid(grid)
    lines = [f"Note: {note}" for task in tasks for note in task.notes(run)]
    if verdicts := summary.get("verdicts"):
        lines.append(f"Flagged: {verdicts['flagged']} of {sum(verdicts.values())}")
    lines += [f"Note: {note}" for note in summary["notes"]]
    rows = "{read} read, {scored} scored, {unscored} unscored".format(**summary["rows"])
    lines.append(f"Rows: {rows}, in {summary['cost']['seconds']:.0f} s")
    lines += [f"  {count} unscored: {why}" for why, count in summary.get("unscored", {}).items()]
    _show_end(lines, tracking, run.folder)


def show_sweep(summary: dict[str, Any], tracking: str, folder: RunFolder) -> None:
    points = summary["points"]
    rows = []
    for point in points:
        about = [point["folder"], *map(str, point["values"].values())]
        wanted = "auroc", point["rule"], point["detector"]
        figures = [
            [entry.dataset, f"{entry.metric} of {entry.method}", figure(entry), right_and_wrong(entry)]
            for entry in metrics_of(point)
            if entry.metric == "rougeL" or (entry.metric, entry.rule, entry.method.removesuffix(CLIPPED)) == wanted
        ]
        rows += [about + row for row in figures or [["", "", "failed" if point["error"] else "", ""]]]
    header = ["run", *points[0]["values"], "data", "measure", "value [95% interval]", "right / wrong"]
    note = "The points are not ranked. `inside-ray report` on two of them says whether they clearly differ."
    show_grid(Grid("The sweep", header, rows, [note]))
    lines = [f"{point['folder']} failed: {point['error']}" for point in points if point["error"]]
    lines.append(f"Tokens forwarded: {summary['cost']['tokens_forwarded']:,}")
    _show_end(lines, tracking, folder)


def _show_end(lines: list[str], tracking: str, folder: RunFolder) -> None:
    show_lines("", *lines, redact(f"Results: {folder.path}"), redact(f"MLflow: {tracking}"))


def _show_marks(marks: Marks) -> None:
    console().print(f"\n{plain(marks.title)}", style="bold")
    for segments in marks.lines:
        line = Text()
        for text, tag in segments:
            if tag:
                named = f"/{tag}" if marks.has_tags else ""
                line.append(f"[{plain(text)}]{named}", f"bold {_COLOURS[tag]}")
            else:
                line.append(plain(text))
        console().print(line)
