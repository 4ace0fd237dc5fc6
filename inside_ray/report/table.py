"""A table for a paper, as CSV, Markdown or LaTeX. Names are the users' own, and stay text in each.

The best method is marked only where the rows show that it is.
"""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from inside_ray.metrics.bootstrap import Estimate, Metric
from inside_ray.metrics.finding import Finding, Nouns
from inside_ray.report.wording import IN_SHORT, figure, listed, printable

AUROC = "auroc"
_NAMES = {AUROC: "AUROC", "auprc": "AUPRC", "prr": "Prediction-rejection ratio", "ece": "Calibration error"}
_LATEX = {letter: f"\\{letter}" for letter in "_%&#${}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"[": "{[}", "*": "{*}"}  # at the start of a row, these would belong to the \\ before it
Rows = list[list[str]]


@dataclass(frozen=True)
class Column:
    """One measure on one data set of one run."""

    run: str
    dataset: str
    rule: str | None
    metric: str
    figures: Mapping[str, Estimate | Metric]  # by method
    wrong: int | None
    right: int | None
    finding: Finding | None = None  # only AUROCs are ranked
    settings: Mapping[str, str] = field(default_factory=dict)  # those in which the runs differ
    against: str | None = None  # the method or run, where the figures are differences from it

    @property
    def measure(self) -> str:
        return f"{self.metric} minus {self.against}" if self.against else self.metric

    @property
    def best(self) -> str | None:
        return self.finding.leader if self.finding else None

    @property
    def chance(self) -> float | None:
        if self.metric != "auprc" or not self.wrong or self.right is None:
            return None
        return self.wrong / (self.wrong + self.right)


def as_csv(columns: Sequence[Column], transposed: bool) -> str:
    """With each number in a cell of its own. Transposed, it has a line for each figure."""
    measures = {column.measure for column in columns}
    are_several = len(measures) > 1
    names = ["value" if are_several else columns[0].measure, "low", "high", "best", "right", "wrong"]
    names += ["chance"] if "auprc" in measures else []

    def values(column: Column, method: str) -> Sequence[object]:
        if (cell := column.figures.get(method)) is None:
            return [None] * len(names)
        counts = column.right, column.wrong, column.chance
        return [cell.value, cell.low, cell.high, column.best == method, *counts][: len(names)]

    methods = _methods(columns)
    lines: list[list[object]]
    if transposed:
        keys = list(columns[0].settings)
        lines = [["run", "data", "rule", *keys, *["metric"] * are_several, "method", *names]]
        for column in columns:
            about = [column.run, column.dataset, column.rule, *map(column.settings.get, keys)]
            about += [column.measure] * are_several
            lines += [[*about, name, *values(column, name)] for name in methods if name in column.figures]
    else:
        lines = [["method", *(f"{title} {name}" for title in _titles(columns) for name in names)]]
        for method in methods:
            lines.append([method, *(cell for column in columns for cell in values(column, method))])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_no_formula, line) for line in lines)
    return text.getvalue()


def as_markdown(columns: Sequence[Column], transposed: bool) -> str:
    (head,), body, foot = _cells(columns, transposed, _markdown, "**%s**")
    widths = [max(3, *map(len, column)) for column in zip(head, *body, *foot, strict=True)]
    rule = ["-" * width for width in widths]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (head, rule, *body, *foot)]
    return "\n".join([*lines, "", _markdown(_caption(columns)), ""])


def as_latex(columns: Sequence[Column], transposed: bool) -> str:
    """It needs no package."""
    head, body, foot = _cells(columns, transposed, _latex, r"\textbf{%s}")
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(_caption(columns))}}}"]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(head[0]) - 1)}}}", r"\hline"]
    for rows in filter(None, (head, body, foot)):
        lines += [*(" & ".join(row) + r" \\" for row in rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


FORMATS = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}


def _no_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-+=@]", cell) else cell


def _markdown(text: str) -> str:
    """An underscore inside a word, and brackets that no address follows, are text already."""
    return re.sub(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    escaped = printable(text).translate(str.maketrans(_LATEX))
    return re.sub(r"(?<=\d )\{\[\}", "[", escaped)  # an interval's bracket starts no row


def _methods(columns: Sequence[Column]) -> list[str]:
    """Highest first, by their mean where they were ranked; what was not ranked keeps its order."""
    ranked = [column for column in columns if column.finding and column.finding.kind != "too_few"]

    def mean(method: str) -> float:
        values = [column.figures[method].value or 0.0 for column in ranked if method in column.figures]
        return fmean(values or [-1.0])

    methods = dict.fromkeys(method for column in columns for method in column.figures)
    return sorted(methods, key=mean, reverse=True)


def _titles(columns: Sequence[Column]) -> list[str]:
    """The data set, the run or both, whichever tells the columns apart; and the measure, among several."""
    places = {(column.run, column.dataset) for column in columns}
    if len({dataset for _, dataset in places}) == len(places):
        titles = [column.dataset for column in columns]
    elif len({run for run, _ in places}) == len(places):
        titles = [column.run for column in columns]
    else:
        titles = [f"{column.run}: {column.dataset}" for column in columns]
    if len({column.measure for column in columns}) == 1:
        return titles
    return [f"{title} {column.measure}" for title, column in zip(titles, columns, strict=True)]


def _cells(
    columns: Sequence[Column], transposed: bool, escape: Callable[[str], str], bold: str
) -> tuple[Rows, Rows, Rows]:
    """The head, the figures, and the rows about the columns."""

    def cell(column: Column, method: str) -> str:
        text = escape(figure(column.figures.get(method, Estimate()), "+.3f" if column.against else ".3f"))
        return bold % text if column.best == method else text

    tasks = {column.finding.nouns for column in columns if column.finding}
    nouns = tasks.pop() if len(tasks) == 1 else Nouns(methods="methods")
    head = list(map(escape, ["" if transposed else nouns.method, *_titles(columns)]))
    body = [[escape(name), *(cell(column, name) for column in columns)] for name in _methods(columns)]

    keys = dict.fromkeys(key for column in columns for key in column.settings)
    rules_differ = len({column.rule for column in columns}) > 1
    about = [["chance", f"{nouns.right} / {nouns.wrong}", "finding", "rule", *keys]]
    for column in columns:
        chance = figure(Estimate(column.chance)) if column.chance else ""
        counts = "" if column.right is None else f"{column.right} / {column.wrong}"
        finding = IN_SHORT[column.finding.kind] if column.finding else ""
        rule = column.rule if column.rule and rules_differ else ""
        about.append([chance, counts, finding, rule, *(column.settings.get(key, "") for key in keys)])
    foot = [list(map(escape, row)) for row in zip(*about, strict=True) if any(row[1:])]
    if not transposed:
        return [head], body, foot
    head, *body = map(list, zip(head, *body, *foot, strict=True))
    return [head], body, []


def _caption(columns: Sequence[Column]) -> str:
    metrics = list(dict.fromkeys(column.metric for column in columns))
    caption = listed([_NAMES.get(metric, metric) for metric in metrics])
    rules = {column.rule for column in columns}
    if rules == {"given"}:
        caption += ", against the data's own labels"
    elif len(rules) == 1 and None not in rules:
        caption += f", with answers judged by the rule {rules.pop()}"
    caption += ". Brackets hold 95% intervals."
    if any(column.against for column in columns):
        caption += " Differences are paired, on the rows that both scored; each interval holds for itself alone."
    figures = [cell for column in columns if column.metric != "ece" for cell in column.figures.values()]
    if any(cell.value is not None and cell.low is None for cell in figures):
        caption += " A figure without them rests on too few rows."
    if AUROC in metrics:
        caption += " A finding allows for the number of methods, so it is stricter than one interval."
        if any(column.best for column in columns):
            return f"{caption} Bold is clearly above chance and the others on its data."
        return f"{caption} None is clearly best."
    return caption
