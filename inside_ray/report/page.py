"""report.html: one file that works offline."""

import base64
from collections.abc import Iterator, Sequence
from importlib.resources import files

import jinja2

from inside_ray.report import plots
from inside_ray.report.compare import Comparison
from inside_ray.report.sections import (
    by_dataset,
    comparison_finding,
    comparison_grid,
    finding,
    main_grid,
)
from inside_ray.report.view import View
from inside_ray.runs.stored import StoredRun


def render_page(runs: Sequence[StoredRun], views: Sequence[View], comparisons: Sequence[Comparison] = ()) -> str:
    several = len(runs) > 1
    shown = [(run, [view for view in views if run.folder.parts(view.table)]) for run in runs]
    findings = list(map(comparison_finding, comparisons)) or [
        f"{run.name}: " * several + finding(*dataset) for run in runs for dataset in by_dataset(run.summary)
    ]
    parts = [
        {
            "run": run,
            "grids": [main_grid(*dataset) for dataset in by_dataset(run.summary)],
            "plots": [plot for view in own for plot in view.plots(run)],
            "details": [grid for view in own for grid in view.details(run)],
        }
        for run, own in shown
    ]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.from_string((files("inside_ray.report") / "page.html").read_text("utf-8")).render(
        title=", ".join(run.name for run in runs),
        findings=findings,
        comparisons=list(map(comparison_grid, comparisons)),
        plots=list(_shared_plots(runs, views)),
        parts=parts,
        listings=[view.listing(run, len(runs) * len(own)) for run, own in shown for view in own],
    )


def _shared_plots(runs: Sequence[StoredRun], views: Sequence[View]) -> Iterator[plots.Plot]:
    if histories := {run.name: run.summary["history"] for run in runs if "history" in run.summary}:
        yield plots.loss_curves(histories)
    for view in views:
        if own := [run for run in runs if run.folder.parts(view.table)]:
            yield from view.shared_plots(own)
