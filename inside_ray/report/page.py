"""report.html: one file that works offline."""

import base64
from collections.abc import Iterator, Sequence
from importlib.resources import files

import jinja2

from inside_ray.report import plots
from inside_ray.report.about import facts, settings_grid
from inside_ray.report.compare import Comparison
from inside_ray.report.glossary import COMMON_TERMS, used_terms
from inside_ray.report.grid import Grid
from inside_ray.report.ranking import by_rule, detail_grids, findings_of
from inside_ray.report.sections import (
    comparison_finding,
    comparison_grid,
    main_grids,
    no_pairs_statement,
    pairing_statement,
    statements,
)
from inside_ray.report.view import View
from inside_ray.runs.stored import StoredRun


def render_page(runs: Sequence[StoredRun], views: Sequence[View], comparisons: Sequence[Comparison] = ()) -> str:
    shown = [(run, [view for view in views if view.is_in(run)]) for run in runs]
    grids = [list(main_grids(run.summary)) for run in runs]
    details = [list(_details(run, own)) for run, own in shown]
    parts = [
        {
            "run": run,
            "notes": [*(note for view in own for note in view.notes(run)), *run.summary["notes"]],
            "grids": main,
            "plots": [plot for view in own for plot in view.plots(run)],
            "details": more,
        }
        for (run, own), main, more in zip(shown, grids, details, strict=True)
    ]
    terms = COMMON_TERMS | {term: text for run, own in shown for view in own for term, text in view.terms(run).items()}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.from_string((files("inside_ray.report") / "page.html").read_text("utf-8")).render(
        title=", ".join(run.name for run in runs),
        facts=_facts(runs, views),
        settings=settings_grid(runs) if len(runs) > 1 else None,
        findings=all_statements(runs, comparisons),
        terms=used_terms(terms, [grid for own in (*grids, *details) for grid in own]),
        comparisons=list(map(comparison_grid, comparisons)),
        plots=list(_shared_plots(runs, views)),
        parts=parts,
        listings=[view.listing(run, len(runs) * len(own)) for run, own in shown for view in own],
    )


def all_statements(runs: Sequence[StoredRun], comparisons: Sequence[Comparison] = ()) -> list[str]:
    """The page's findings, which the terminal prints too."""
    own = [f"{run.name}: " * (len(runs) > 1) + said for run in runs for said in statements(run.summary)]
    compared = {comparison.other for comparison in comparisons}
    pairings = list(dict.fromkeys(map(pairing_statement, comparisons)))
    pairings += [
        no_pairs_statement(runs[0], run)
        for run in runs[1:]
        if run.name not in compared and "history" not in run.summary  # training has no rows to pair
    ]
    return [*map(comparison_finding, comparisons), *pairings, *own]


def _facts(runs: Sequence[StoredRun], views: Sequence[View]) -> dict[str, list[str]]:
    """What all the runs share stands once."""
    each, found = [facts(run, views) for run in runs], {}
    for name in dict.fromkeys(name for own in each for name in own):
        if len({own.get(name) for own in each}) == 1:
            found[name] = [each[0][name]]
        else:
            found[name] = [f"{run.name}: {own[name]}" for run, own in zip(runs, each, strict=True) if name in own]
    return found


def _details(run: StoredRun, views: Sequence[View]) -> Iterator[Grid]:
    for findings in by_rule(findings_of(run.summary)):
        costs = run.summary.get(findings[0].nouns.methods.replace(" ", "_"), {})
        yield from detail_grids(findings, run.summary["metrics"], costs)
    for view in views:
        yield from view.details(run)


def _shared_plots(runs: Sequence[StoredRun], views: Sequence[View]) -> Iterator[plots.Plot]:
    if histories := {run.name: run.summary["history"] for run in runs if "history" in run.summary}:
        yield plots.loss_curves(histories)
    for view in views:
        if own := [run for run in runs if view.is_in(run)]:
            yield from view.shared_plots(own)
