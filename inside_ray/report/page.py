"""report.html: one file that works offline."""

import base64
from collections.abc import Sequence
from typing import Any

import jinja2

from inside_ray.report.about import facts, settings_grid
from inside_ray.report.compare import Comparison
from inside_ray.report.contrast import comparison_grids, comparison_statements, worsened_grid
from inside_ray.report.glossary import COMMON_TERMS, used_terms
from inside_ray.report.plots import loss_curves
from inside_ray.report.sections import detail_grids, flagged_in_words, main_grids, statements
from inside_ray.report.suites import suite_grids
from inside_ray.report.view import View
from inside_ray.runs.stored import StoredRun

MOST_WORSENED = 1000
_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("inside_ray", "report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_PAGES.filters["base64"] = lambda data: base64.b64encode(data).decode()


def render_page(runs: Sequence[StoredRun], views: Sequence[View], comparisons: Sequence[Comparison] = ()) -> str:
    sections: list[dict[str, Any]] = []
    listings, grids = [], []
    terms = dict(COMMON_TERMS)
    for run in runs:
        shown = [view for view in views if view.is_in(run)]
        section: dict[str, Any] = {
            "run": run,
            "notes": [note for view in shown for note in view.notes(run)] + run.summary["notes"],
            "grids": [*suite_grids(run), *main_grids(run.summary)],
            "plots": [plot for view in shown for plot in view.plots(run)],
            "details": list(detail_grids(run.summary)),
        }
        sections.append(section)
        grids += section["grids"] + section["details"]
        for view in shown:
            terms |= view.terms(run)
            listings.append(view.listing(run, shared_by=len(runs) * len(shown)))

    histories = {run.name: run.summary["history"] for run in runs if "history" in run.summary}
    plots = [loss_curves(histories)] if histories else []
    for view in views:
        plots += view.shared_plots([run for run in runs if view.is_in(run)])
    return _PAGES.get_template("page.html").render(
        title=", ".join(run.name for run in runs),
        facts=facts(runs, views),
        settings=settings_grid(runs) if len(runs) > 1 else None,
        findings=all_statements(runs, comparisons),
        terms=used_terms(terms, grids),
        flagged={run.name: words for run in runs if (words := flagged_in_words(run.summary))},
        comparisons=[grid for comparison in comparisons for grid in comparison_grids(comparison)],
        worsened=[grid for comparison in comparisons if (grid := worsened_grid(comparison, MOST_WORSENED))],
        plots=plots,
        sections=sections,
        listings=listings,
    )


def all_statements(runs: Sequence[StoredRun], comparisons: Sequence[Comparison] = ()) -> list[str]:
    """The page's findings, which the terminal prints too."""
    if len(runs) == 1:
        return statements(runs[0].summary)
    of_each = [f"{run.name}: {said}" for run in runs for said in statements(run.summary)]
    return comparison_statements(runs, comparisons) + of_each
