"""report.html: one file that works offline."""

import base64
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files

import jinja2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.metrics.answers import numbers
from inside_ray.metrics.ranking import Ranking
from inside_ray.records import ERROR_TAGS
from inside_ray.report import plots
from inside_ray.report.compare import Comparison
from inside_ray.report.listing import Listing, answers_listing, summaries_listing
from inside_ray.report.sections import (
    Grid,
    by_dataset,
    comparison_finding,
    comparison_grid,
    detail_grids,
    finding,
    main_grid,
    ranked,
    rules_of,
)
from inside_ray.runs.folder import ANSWERS, SUMMARIES
from inside_ray.runs.stored import StoredRun

MOST_CURVES, MOST_SUMMARISERS = 5, 20


def render_page(runs: Sequence[StoredRun], comparisons: Sequence[Comparison] = ()) -> str:
    several = len(runs) > 1
    findings = list(map(comparison_finding, comparisons)) or [
        f"{run.name}: " * several + finding(*dataset) for run in runs for dataset in by_dataset(run.summary)
    ]
    parts = [
        {
            "run": run,
            "grids": [main_grid(*dataset) for dataset in by_dataset(run.summary)],
            "plots": [*_answer_plots(run), *_confusions(run)],
            "details": list(_details(run)),
        }
        for run in runs
    ]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.from_string((files("inside_ray.report") / "page.html").read_text("utf-8")).render(
        title=", ".join(run.name for run in runs),
        findings=findings,
        comparisons=list(map(comparison_grid, comparisons)),
        plots=list(_shared_plots(runs)),
        parts=parts,
        listings=[listing for run in runs for listing in _listings(run, len(runs))],
    )


def _details(run: StoredRun) -> Iterator[Grid]:
    for dataset, entries in by_dataset(run.summary):
        if rules_of(entries):
            yield from detail_grids(dataset, entries, run.summary.get("detectors", {}))


def _shared_plots(runs: Sequence[StoredRun]) -> Iterator[plots.Plot]:
    if histories := {run.name: run.summary["history"] for run in runs if "history" in run.summary}:
        yield plots.loss_curves(histories)
    counts: dict[str, Counter[str]] = {}
    for run in runs:
        table = run.table(SUMMARIES)
        for row in (
            table.select([c for c in ("tags", "summariser") if c in table.schema.names]).to_pylist() if table else ()
        ):
            name = ": ".join(filter(None, [run.name if len(runs) > 1 else None, row.get("summariser")])) or run.name
            counts.setdefault(name, Counter()).update((row["tags"] or ())[:-1])
    if 0 < len(counts) <= MOST_SUMMARISERS:
        yield plots.tags_per_summariser(
            {name: {tag: own[tag] / max(own.total(), 1) for tag in ERROR_TAGS} for name, own in counts.items()}
        )


def _confusions(run: StoredRun) -> Iterator[plots.Plot]:
    for dataset, matrix in run.summary.get("confusion", {}).items():
        if np.any(matrix["gold_by_predicted"]):
            yield plots.confusion(f"Confusion of tags, {dataset}", matrix["tags"], matrix["gold_by_predicted"])


def _answer_plots(run: StoredRun) -> Iterator[plots.Plot]:
    table = run.table(ANSWERS)
    for dataset, entries in by_dataset(run.summary):
        if table is None or not (rules := rules_of(entries)):
            continue
        best = [entry["method"] for entry in ranked(entries, rules[0]) if entry["value"] is not None][:MOST_CURVES]
        rows = table.filter(pc.field("dataset") == dataset)
        if len(rows) and (rankings := {method: _ranking(rows, method, rules[0]) for method in best}):
            roc = {method: ranking.roc_curve() for method, ranking in rankings.items()}
            roc["chance"] = np.array([0.0, 1.0]), np.array([0.0, 1.0])
            yield plots.lines(
                f"ROC of the best detectors, {dataset}", roc, "right answers flagged", "wrong answers flagged"
            )
            rejection = {method: ranking.rejection_curve() for method, ranking in rankings.items()}
            yield plots.lines(f"Rejection curves, {dataset}", rejection, "share rejected", "accuracy of the rest")
            if costs := run.summary.get("detectors"):
                points = {
                    e["method"]: (costs[e["method"]]["seconds"], e["value"])
                    for e in ranked(entries, rules[0])
                    if e["value"] is not None
                }
                yield plots.quality_against_cost(f"Quality against cost, {dataset}", points)


def _ranking(rows: pa.Table, method: str, rule: str) -> Ranking:
    scores, correct = numbers(rows, f"score_{method}"), numbers(rows, f"correct_{rule}")
    known = np.isfinite(scores + correct)
    return Ranking(scores[known], correct[known] == 0)


def _listings(run: StoredRun, runs: int) -> Iterator[Listing]:
    answers, summaries = run.table(ANSWERS), run.table(SUMMARIES)
    shared_by = runs * (bool(answers) + bool(summaries))
    if answers:
        yield answers_listing(
            f"Answers of {run.name}", answers, run.config.detectors[0], run.config.rules[0], shared_by
        )
    if summaries:
        yield summaries_listing(f"Summaries of {run.name}", summaries, shared_by)
