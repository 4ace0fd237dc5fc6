"""What is said and tabled of a run or a comparison, before it is laid out: for the page and for the terminal alike."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH, Basis
from inside_ray.report.compare import Comparison
from inside_ray.report.grid import Grid
from inside_ray.report.ranking import Entry, by_rule, findings_of, ranking_grid
from inside_ray.report.sample_counts import cheapest_statements
from inside_ray.report.wording import figure, sentence
from inside_ray.runs.stored import StoredRun

# The measures of a run that ranks nothing, or ranks by one of them only, that are put into words.
_HEADLINES = {
    "response_f1": "F1 of the flag",
    "faithful_flagged": "share of faithful texts flagged",
    "f1_without_m": "word F1",
    "rougeL": "ROUGE-L",
    "flagged_summaries": "share of texts flagged",
    "loss": "loss",
    "word_f1": "word F1",
    "auroc": "AUROC of the risk",
}
_NO_INTERVAL = (
    f"A figure without brackets rests on too few rows for an interval, such as under {LEAST_OF_EACH} of a kind."
)
MOST_NAMED = 4


def statements(summary: Mapping[str, Any]) -> list[str]:
    """What a run found, in a sentence or two for each data set."""
    findings = [own[0] for own in by_rule(findings_of(summary))]
    said = list(map(sentence, findings))
    for finding in (one for one in findings if one.front):
        said += cheapest_statements(summary, finding.dataset)
    for dataset, entries in _unranked(summary):
        measured = {entry["metric"]: entry for entry in entries}
        if any(finding.dataset == dataset for finding in findings):
            measured.pop("auroc", None)
        figures = [f"{words} {figure(measured[name])}" for name, words in _HEADLINES.items() if name in measured]
        rows = max(entry["rows"] or 0 for entry in entries)
        where = f"{dataset} ({_rows(rows)})" if rows else dataset
        said += [f"On {where}: {'; '.join(figures)}."] if figures else []
    return said or ["Nothing could be measured."]


def main_grids(summary: Mapping[str, Any]) -> Iterator[Grid]:
    for findings in by_rule(findings_of(summary)):
        if findings[0].wrong + findings[0].right:
            yield ranking_grid(findings, summary["metrics"])
    for dataset, entries in _unranked(summary):
        yield _measures_grid(dataset, entries)


def _unranked(summary: Mapping[str, Any]) -> Iterator[tuple[str, list[Entry]]]:
    """By data set, the measures that have a value and belong to no rule."""
    entries = [entry for entry in summary["metrics"] if not entry["rule"] and entry["value"] is not None]
    for dataset in dict.fromkeys(entry["dataset"] for entry in entries):
        yield dataset, [entry for entry in entries if entry["dataset"] == dataset]


def _measures_grid(dataset: str, entries: list[Entry]) -> Grid:
    header = ["method", "measure", "value [95% interval]"]
    rows = [[entry["method"], entry["metric"], figure(entry)] for entry in entries]
    if any(entry.get("wrong") is not None for entry in entries):
        header.append("texts without / with such an error")
        for row, entry in zip(rows, entries, strict=True):
            row.append(right_and_wrong(entry.get("right"), entry.get("wrong")))
    few = any(entry["low"] is None and entry["rows"] for entry in entries)
    return Grid(f"{dataset}: all measures", header, rows, [_NO_INTERVAL] if few else [])


def right_and_wrong(right: int | None, wrong: int | None) -> str:
    return "" if right is None else f"{right:,} / {wrong:,}"


def comparison_grid(comparison: Comparison) -> Grid:
    def counted(*bases: Basis) -> str:
        return ", then ".join(dict.fromkeys(right_and_wrong(basis.right, basis.wrong) for basis in bases))

    rows = [
        [
            one.measure,
            f"{one.base:.3f}",
            f"{one.other:.3f}",
            figure(asdict(one.change), signed=True) + " *" * one.clear,
            counted(*one.bases),
        ]
        for one in comparison.differences
    ]
    title = f"{comparison.other} against {comparison.base}, on {comparison.rows} rows of {comparison.dataset}"
    header = ["measure", comparison.base, comparison.other, "difference [95% paired interval]", "right / wrong rows"]
    notes = ["* A clear difference: too large for luck, even among this many measures."]
    notes += [_NO_INTERVAL] if any(one.change.low is None for one in comparison.differences) else []
    return Grid(title, header, rows, notes)


def comparison_finding(comparison: Comparison) -> str:
    clear = [f"{one.measure} {one.change.value:+.3f}" for one in comparison.differences if one.clear]
    where = f"On {comparison.rows} rows of {comparison.dataset}"
    if not comparison.differences:
        return f"{where}, {comparison.other} and {comparison.base} have no measure in common."
    if all(one.change.low is None for one in comparison.differences):
        return (
            f"{where}, there are too few rows to compare {comparison.other} with {comparison.base}. "
            f"That takes {LEAST_OF_EACH} of each kind, on {LEAST_GROUPS} different sources or questions."
        )
    if not clear:
        return f"{where}, {comparison.other} and {comparison.base} can't be told apart."
    more = " and more" * (len(clear) > MOST_NAMED)
    return f"{where}, {comparison.other} clearly differs from {comparison.base}: {'; '.join(clear[:MOST_NAMED])}{more}."


def pairing_statement(comparison: Comparison) -> str:
    """Of all the data sets of its two runs."""
    counts = comparison.counts
    ways = {"by id": counts.by_id, "by question and source": counts.by_question}
    paired = " and ".join(f"{count:,} {way}" for way, count in ways.items() if count)
    said = [f"Rows of {comparison.other} paired with those of {comparison.base}: {paired}."]
    if counts.base_alone or counts.other_alone:
        alone = f"{_rows(counts.base_alone)} of {comparison.base} and {counts.other_alone:,} of {comparison.other}"
        said.append(f"{alone} found no partner, and are left out.")
    else:
        said.append("Every row found a partner.")
    if counts.unscored:
        said.append(f"Pairs that are left out for an unscored row: {counts.unscored:,}.")
    return " ".join(said)


def no_pairs_statement(base: StoredRun, other: StoredRun) -> str:
    ours, theirs = (run.summary["rows"]["read"] for run in (base, other))
    return (
        f"Nothing is compared: {_rows(ours)} of {base.name} and {theirs:,} of {other.name} found no partner "
        "with a score. Rows are paired by their id, or else by their question and source."
    )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
