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
from inside_ray.report.sections import main_grids, right_and_wrong, statements
from inside_ray.report.wording import figure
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
        for row in grid.rows:
            table.add_row(*map(plain, row))
        if grid.foot:
            table.add_row()
        for row in grid.foot:
            table.add_row(*map(plain, row))
        console().print(table)
    for note in grid.notes:
        console().print(plain(note))


def show_statements(said: Iterable[str]) -> None:
    for statement in said:
        console().print(f"\n{plain(statement)}", style="bold", soft_wrap=True)


def show_outcome(run: StoredRun, tracking: str) -> None:
    run = with_findings(run)
    summary, tasks = run.summary, tasks_of(run)
    for grid in main_grids(summary):
        show_grid(grid)
    for highlight in (one for task in tasks for one in task.highlights(run)):
        if isinstance(highlight, Grid):
            show_grid(highlight)
        else:
            _show_marks(highlight)
    show_statements(statements(summary))
    rows, cost = summary["rows"], summary["cost"]
    verdicts = summary.get("verdicts")
    lines = [
        *(f"Note: {note}" for task in tasks for note in task.notes(run)),
        *([f"Flagged: {verdicts['flagged']} of {sum(verdicts.values())}"] if verdicts else []),
        *(f"Note: {plain(note)}" for note in summary["notes"]),
        f"Rows: {rows['read']} read, {rows['scored']} scored, {rows['unscored']} unscored, in {cost['seconds']:.0f} s",
        *(f"  {count} unscored: {plain(why)}" for why, count in summary.get("unscored", {}).items()),
    ]
    _show_end(lines, tracking, run.folder)


def show_sweep(summary: dict[str, Any], tracking: str, folder: RunFolder) -> None:
    points, rows = summary["points"], []
    for point in points:
        own = [point["folder"], *map(str, point["values"].values())]
        leading = [
            entry
            for entry in point["metrics"]
            if entry["metric"] == "rougeL"
            or (entry["metric"], entry["rule"], entry["method"].removesuffix(CLIPPED))
            == ("auroc", point["rule"], point["detector"])
        ]
        for entry in leading:
            counts = right_and_wrong(entry.get("right"), entry.get("wrong"))
            rows.append([*own, entry["dataset"], f"{entry['metric']} of {entry['method']}", figure(entry), counts])
        rows += [] if leading else [[*own, "", "", "failed" if point["error"] else "", ""]]
    header = ["run", *points[0]["values"], "data", "measure", "value [95% interval]", "right / wrong"]
    notes = ["The points are not ranked. `inside-ray report` on two of them says whether they clearly differ."]
    show_grid(Grid("The sweep", header, rows, notes))
    failures = [f"{point['folder']} failed: {plain(point['error'])}" for point in points if point["error"]]
    _show_end([*failures, f"Tokens forwarded: {summary['cost']['tokens_forwarded']:,}"], tracking, folder)


def _show_end(lines: list[str], tracking: str, folder: RunFolder) -> None:
    places = [redact(f"Results: {folder.path}"), redact(f"MLflow: {tracking}")]
    console().print("\n".join(map(plain, ["", *lines, *places])), soft_wrap=True)


def _show_marks(marks: Marks) -> None:
    console().print(f"\n{plain(marks.title)}", style="bold")
    for segments in marks.lines:
        line = Text()
        for text, tag in segments:
            named = f"/{tag}" if marks.has_tags else ""
            line.append(f"[{plain(text)}]{named}" if tag else plain(text), f"bold {_COLOURS[tag]}" if tag else None)
        console().print(line)
