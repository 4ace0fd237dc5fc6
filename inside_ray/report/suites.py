"""A suite's table: a run's figures beside the published ones, in percent."""

import re
from collections.abc import Iterator
from itertools import chain

from inside_ray.config.load import public_settings
from inside_ray.config.suites import suite_settings
from inside_ray.metrics.bootstrap import Estimate, Metric
from inside_ray.report.grid import Grid
from inside_ray.report.summary import findings_by_rule, grouped, metrics_of
from inside_ray.report.wording import figure, listed, right_and_wrong
from inside_ray.runs.stored import StoredRun

_PAPERS_RULES = ("similarity", "rouge_l")
_PAPERS_METHOD = "published: EigenScore, LLaMA-7B"
_PAPERS_FIGURES = {"coqa": "80.4 / 80.8"}  # the only ones that have been checked
# Sets with a measure of their own, and its published figures. FaithBench's is balanced accuracy,
# and so is HaluEval's accuracy, as half of its texts are made up.
_PUBLISHED = {
    "ragtruth": {
        "response_f1": "GPT-4-turbo 63.4, LettuceDetect large 79.2, RAG-HAT 83.9",
        "character_f1": "GPT-4-turbo 28.3, LettuceDetect large 58.9",
    },
    "llm-aggrefact": {"mean_task_balanced_accuracy": "Bespoke-MiniCheck-7B 77.4"},
}


def suite_grids(run: StoredRun) -> Iterator[Grid]:
    if run.config.suite == "inside":
        yield _inside_grid(run)
    elif run.config.suite == "faithfulness":
        yield _faithfulness_grid(run)


def _inside_grid(run: StoredRun) -> Grid:
    findings = {(finding.dataset, finding.rule): finding for finding in chain(*findings_by_rule(run.summary))}
    aurocs = {
        (standing.method, *key): standing.auroc for key, finding in findings.items() for standing in finding.standings
    }
    datasets = list(dict.fromkeys(dataset for dataset, _ in findings))
    published = dict.fromkeys(datasets, "-")
    for name, figures in _PAPERS_FIGURES.items():
        published |= dict.fromkeys([dataset for dataset in datasets if _is_of(dataset, name)] or [name], figures)

    def cell(method: str, dataset: str) -> str:
        values = (aurocs.get((method, dataset, rule), Estimate()).value for rule in _PAPERS_RULES)
        return " / ".join(_percent(Estimate(value)) for value in values)

    methods = sorted({method for method, _, _ in aurocs})
    rows = [[method, *(cell(method, dataset) for dataset in published)] for method in methods]
    rule = _PAPERS_RULES[-1]
    counts = [right_and_wrong(findings[name, rule]) if (name, rule) in findings else "" for name in published]
    foot = [[f"right / wrong by {rule}", *counts], [_PAPERS_METHOD, *published.values()]]
    notes = [
        "Each set's own table has the intervals, and says which differences are clear.",
        "The paper's EigenScore is eigenscore_clipped. Its figures for the other sets are in arXiv 2402.03744.",
        *_departures(run, "model.name"),
    ]
    title = f"INSIDE's table: AUROC in percent, by the rules {' / '.join(_PAPERS_RULES)}"
    return Grid(title, ["detector", *published], rows, notes, foot)


def _faithfulness_grid(run: StoredRun) -> Grid:
    by_dataset = grouped(metrics_of(run.summary), lambda metric: metric.dataset)
    rows = []
    for name, figures in _PUBLISHED.items():
        for dataset in [dataset for dataset in by_dataset if _is_of(dataset, name)] or [name]:
            metrics = by_dataset.pop(dataset, [])
            rows += [[dataset, *_measured(metrics, measure), figures[measure]] for measure in figures]
    for dataset, metrics in by_dataset.items():
        of_tasks = [metric.metric for metric in metrics if metric.metric.startswith("balanced_accuracy, ")]
        rows += [[dataset, *_measured(metrics, measure), "-"] for measure in of_tasks or ["balanced_accuracy"]]
    header = ["data", "measure", "this tagger", "faithful / faulty", "published"]
    notes = [
        "Published figures are their authors', on whole test splits.",
        *_flagging_everything(run),
        *_departures(run, "tagger.name"),
    ]
    return Grid("Faithfulness: each set's own measure, in percent", header, rows, notes)


def _flagging_everything(run: StoredRun) -> Iterator[str]:
    """F1 has no fixed level of chance."""
    for metric in metrics_of(run.summary):
        if metric.metric == "response_f1" and metric.wrong and _is_of(metric.dataset, "ragtruth"):
            f1 = 2 * metric.wrong / (2 * metric.wrong + (metric.right or 0))
            yield f"On {metric.dataset}, flagging every text gives a response_f1 of {100 * f1:.1f}."


def _measured(metrics: list[Metric], measure: str) -> list[str]:
    metric = next((metric for metric in metrics if metric.metric == measure), None)
    return [measure, _percent(metric), right_and_wrong(metric)] if metric else [measure, "-", ""]


def _is_of(dataset: str, name: str) -> bool:
    """A set's own file is known by its name, as in `coqa-dev-v1.0`."""
    return name.replace("-", "") in re.sub(r"[-_ ]", "", dataset.lower())


def _percent(estimate: Estimate | Metric) -> str:
    numbers = (estimate.value, estimate.low, estimate.high)
    return figure(Estimate(*(None if number is None else 100 * number for number in numbers)), ".1f")


def _departures(run: StoredRun, subject: str) -> Iterator[str]:
    """What was measured, and each way in which the run is not the whole suite."""
    settings = public_settings(run.config)
    usual = suite_settings(run.config.suite) | {"sample": None, "limit": None}
    changed = [
        key if isinstance(settings[key], list) else f"{key}={settings[key]}"
        for key, value in usual.items()
        if settings[key] != value
    ]
    yield f"This run is of {settings[subject]}."
    if changed:
        yield f"It differs from the suite in {listed(changed)}."
