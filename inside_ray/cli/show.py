"""What the terminal shows at the end of a run."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inside_ray.cli.messages import plain
from inside_ray.config.text import redact
from inside_ray.detectors.registry import CLIPPED
from inside_ray.report.grid import Grid, Marks
from inside_ray.report.sections import by_dataset, figure, main_grid
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.registry import tasks_of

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
        console().print(table)
    for note in grid.notes:
        console().print(plain(note))


def show_outcome(run: StoredRun, tracking: str) -> None:
    summary, tasks = run.summary, tasks_of(run)
    for dataset in by_dataset(summary):
        show_grid(main_grid(*dataset))
    for highlight in (one for task in tasks for one in task.highlights(run)):
        if isinstance(highlight, Grid):
            show_grid(highlight)
        else:
            _show_marks(highlight)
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
        rows += [[*own, e["dataset"], f"{e['metric']} of {e['method']}", figure(e)] for e in leading]
        rows += [] if leading else [[*own, "", "", "failed" if point["error"] else ""]]
    show_grid(Grid("The sweep", ["run", *points[0]["values"], "data", "measure", "value [95% interval]"], rows, []))
    failures = [f"{point['folder']} failed: {plain(point['error'])}" for point in points if point["error"]]
    _show_end([*failures, f"Tokens forwarded: {summary['cost']['tokens_forwarded']:,}"], tracking, folder)


def _show_end(lines: list[str], tracking: str, folder: RunFolder) -> None:
    places = redact(f"Results: {folder.path}\nMLflow: {tracking}")
    console().print("\n".join(["", *lines, places]), soft_wrap=True)


def _show_marks(marks: Marks) -> None:
    console().print(f"\n{marks.title}", style="bold")
    for segments in marks.lines:
        line = Text()
        for text, tag in segments:
            line.append(f"[{plain(text)}]/{tag}" if tag else plain(text), f"bold {_COLOURS[tag]}" if tag else None)
        console().print(line)
