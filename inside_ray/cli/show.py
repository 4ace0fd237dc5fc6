"""What the terminal shows at the end of a run."""

import re
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inside_ray.config.schema import Config
from inside_ray.pipeline.run import Outcome
from inside_ray.runs.folder import SUMMARIES, RunFolder

SHOWN_SUMMARIES = 4
_COLOURS = {"W": "red", "OB": "magenta", "C": "blue", "N": "yellow"}
Entry = dict[str, Any]


def show_outcome(outcome: Outcome, folder: RunFolder, config: Config) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    metrics = outcome.summary["metrics"]
    for dataset in dict.fromkeys(entry["dataset"] for entry in metrics):
        entries = [entry for entry in metrics if entry["dataset"] == dataset]
        console.print(f"\n{_plain(dataset)}", style="bold")
        if any(entry["rule"] in config.rules for entry in entries):
            _show_detectors(console, entries, config.rules)
        else:
            _show_measures(console, entries)
    if folder.parts(SUMMARIES):
        _show_summaries(console, folder)
    rows, cost = outcome.summary["rows"], outcome.summary["cost"]
    lines = [
        *(f"Note: {_plain(note)}" for note in outcome.summary["notes"]),
        f"Rows: {rows['read']} read, {rows['scored']} scored, {rows['unscored']} unscored, in {cost['seconds']:.0f} s",
        *(f"  {count} unscored: {_plain(why)}" for why, count in outcome.summary.get("unscored", {}).items()),
        f"Results: {folder.path}",
        f"MLflow: {outcome.tracking}",
    ]
    console.print("\n" + "\n".join(lines), soft_wrap=True)


def _plain(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _figure(entry: Entry) -> str:
    if entry["value"] is None:
        return "-"
    interval = "" if entry["low"] is None else f" [{entry['low']:.3f}, {entry['high']:.3f}]"
    return f"{entry['value']:.3f}{interval}"


def _show_detectors(console: Console, entries: list[Entry], rules: tuple[str, ...]) -> None:
    aurocs = {(entry["method"], entry["rule"]): entry for entry in entries if entry["metric"] == "auroc"}
    methods = sorted(dict.fromkeys(method for method, _ in aurocs), key=lambda m: -(aurocs[m, rules[0]]["value"] or 0))
    table = Table("detector", *(f"AUROC, {rule}" for rule in rules), "rows", box=box.SIMPLE_HEAD, show_edge=False)
    for method in methods:
        table.add_row(method, *(_figure(aurocs[method, rule]) for rule in rules), str(aurocs[method, rules[0]]["rows"]))
    table.add_section()
    table.add_row("(share of right answers)", *(_figure(entry) for entry in entries if entry["method"] == "model"))
    console.print(table)
    for reason in dict.fromkeys(entry["reason"] for entry in aurocs.values() if entry["reason"]):
        console.print(f"No AUROC where {reason}.")


def _show_measures(console: Console, entries: list[Entry]) -> None:
    table = Table("method", "measure", "value [95% interval]", box=box.SIMPLE_HEAD, show_edge=False)
    for entry in entries:
        if entry["value"] is not None:
            table.add_row(_plain(entry["method"]), entry["metric"], _figure(entry))
    console.print(table)


def _show_summaries(console: Console, folder: RunFolder) -> None:
    rows = folder.read(SUMMARIES, ["id", "summary", "spans", "risk"]).sort_by([("risk", "descending")])
    marked = [row for row in rows.slice(0, SHOWN_SUMMARIES).to_pylist() if row["spans"]]
    if marked:
        console.print("\nThe riskiest summaries (W person, OB object, C circumstance, N other)", style="bold")
    for row in marked:
        summary, at = _plain(row["summary"]), 0
        line = Text(f"{_plain(row['id'])} (risk {row['risk']:.2f}): ")
        for span in row["spans"]:
            line.append(summary[at : span["start"]])
            line.append(f"[{summary[span['start'] : span['end']]}]/{span['tag']}", f"bold {_COLOURS[span['tag']]}")
            at = span["end"]
        console.print(line.append(summary[at:]))
