"""A table as CSV, Markdown or LaTeX. Names are the users' own, and stay text in each."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from inside_ray.report.table import AUROC, Column, Table
from inside_ray.report.wording import IN_SHORT, figure

_LATEX = {letter: f"\\{letter}" for letter in "_%&#${}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"[": "{[}", "*": "{*}"}  # at the start of a row, these would belong to the \\ before it
_NAMES = {AUROC: "AUROC", "auprc": "AUPRC", "prr": "Prediction-rejection ratio", "ece": "Calibration error"}


@dataclass(frozen=True)
class Cell:
    text: str
    best: bool = False


Rows = list[list[Cell]]


def as_csv(table: Table, transposed: bool = False) -> str:
    """With each number in a cell of its own. Transposed, it has a line for each figure."""
    parts = ("low", "high", "best", "right", "wrong", *(["chance"] if table.metric == "auprc" else []))

    def values(column: Column, method: str) -> Sequence[object]:
        if (own := column.figures.get(method)) is None:
            return [None] * (1 + len(parts))
        found = [own.value, own.low, own.high, column.best == method, column.right, column.wrong, _chance(column)]
        return found[: 1 + len(parts)]

    titled = list(zip(table.titles, table.columns, strict=True))
    lines: list[list[object]]
    if transposed:
        keys = list(table.columns[0].settings)
        lines = [["run", "data", "rule", *keys, "method", table.metric, *parts]]
        for one in table.columns:
            about = [one.run, one.dataset, one.rule, *(one.settings.get(key) for key in keys)]
            lines += [[*about, method, *values(one, method)] for method in table.methods if method in one.figures]
    else:
        lines = [["method", *(f"{title} {part}" for title, _ in titled for part in (table.metric, *parts))]]
        lines += [[method, *(cell for _, one in titled for cell in values(one, method))] for method in table.methods]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_no_formula, line) for line in lines)
    return text.getvalue()


def _no_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-+=@]", cell) else cell


def as_markdown(table: Table, transposed: bool = False) -> str:
    def written(cell: Cell) -> str:
        return f"**{_markdown(cell.text)}**" if cell.best else _markdown(cell.text)

    head, *rows = (list(map(written, row)) for part in _cells(table, transposed) for row in part)
    widths = [max(3, *map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    padded = (" | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) for line in lines)
    return "".join(f"| {line} |\n" for line in padded) + f"\n{_markdown(_caption(table))}\n"


def _markdown(text: str) -> str:
    """An underscore inside a word, and brackets that no address follows, are text already."""
    return re.sub(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(", r"\\\g<0>", _one_line(text))


def as_latex(table: Table, transposed: bool = False) -> str:
    """It needs no package."""

    def written(cell: Cell) -> str:
        return rf"\textbf{{{_latex(cell.text)}}}" if cell.best else _latex(cell.text)

    parts = _cells(table, transposed)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(_caption(table))}}}"]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(parts[0][0]) - 1)}}}", r"\hline"]
    for part in filter(None, parts):
        lines += [*(" & ".join(map(written, row)) + r" \\" for row in part), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(letter, letter) for letter in _one_line(text))
    return re.sub(r"(?<=\d )\{\[\}", "[", escaped)  # an interval's bracket starts no row


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _cells(table: Table, transposed: bool) -> tuple[Rows, Rows, Rows]:
    """The head, the figures, and the rows about the columns."""
    columns, nouns = table.columns, table.nouns
    head = [Cell("" if transposed else nouns.methods.removesuffix("s")), *map(Cell, table.titles)]
    body = [[Cell(method), *(_figure(one, method) for one in columns)] for method in table.methods]
    about: dict[str, list[str]] = {}
    if table.metric == "auprc":
        about["chance"] = [figure({"value": _chance(one), "low": None}) for one in columns]
    about[f"{nouns.right} / {nouns.wrong}"] = [
        "" if one.right is None else f"{one.right} / {one.wrong}" for one in columns
    ]
    about["finding"] = [IN_SHORT.get(one.finding.kind, "one leads") if one.finding else "" for one in columns]
    if len({one.rule for one in columns}) > 1:
        about["rule"] = [one.rule or "" for one in columns]
    for key in dict.fromkeys(key for one in columns for key in one.settings):
        about[key] = [one.settings.get(key, "") for one in columns]
    foot = [[Cell(name), *map(Cell, texts)] for name, texts in about.items() if any(texts)]
    if not transposed:
        return [head], body, foot
    head, *body = map(list, zip(head, *body, *foot, strict=True))
    return [head], body, []


def _figure(column: Column, method: str) -> Cell:
    return Cell(figure(asdict(column.figures[method])) if method in column.figures else "-", column.best == method)


def _chance(column: Column) -> float | None:
    """Of AUPRC."""
    return column.wrong / (column.wrong + column.right) if column.wrong and column.right is not None else None


def _caption(table: Table) -> str:
    rules = {column.rule for column in table.columns}
    rule = rules.pop() if len(rules) == 1 else None
    judged = {None: "", "given": ", against the data's own labels"}.get(
        rule, f", with answers judged by the rule {rule}"
    )
    said = [f"{_NAMES.get(table.metric, table.metric)}{judged}. Brackets hold 95% intervals."]
    figures = [own for column in table.columns for own in column.figures.values() if own.value is not None]
    if table.metric != "ece" and any(own.low is None for own in figures):
        said.append("A figure without them rests on too few rows.")
    if table.metric == AUROC:
        said.append("A finding allows for the number of methods, so it is stricter than one interval.")
        is_marked = any(column.best for column in table.columns)
        said.append(
            "Bold is clearly above chance and the others on its data." if is_marked else "None is clearly best."
        )
    return " ".join(said)


FORMATS: dict[str, Callable[[Table, bool], str]] = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
