"""Plots as SVG. Dashes, markers and hatching see to it that colour is never the only cue."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from inside_ray.metrics.finding import Finding, ScoreTable
from inside_ray.metrics.sample_counts import SampleCounts
from inside_ray.records import ERROR_TAGS, Floats
from inside_ray.report.wording import printable

MOST_CURVES = 5
MOST_POINTS = 400  # of a curve
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 4)))
_HATCHES = ("", "///", "...", "xxx", "\\\\\\")
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "0", "text.parse_math": False, "font.size": 9}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
Curves = dict[str, tuple[Floats, Floats]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


def _axes(height: float = 3.4) -> Any:
    return Figure((5.2, height), layout="constrained").subplots()


def _plot(title: str, axes: Any) -> Plot:
    file = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    axes.figure.savefig(file, format="svg", metadata=no_metadata)
    return Plot(title, file.getvalue())


def _short(name: str) -> str:
    name = printable(name).lstrip("_")
    return name if len(name) <= 32 else f"{name[:15]}…{name[-16:]}"


@rc_context(_STYLE)
def _lines(title: str, curves: Curves, x: str, y: str, *, over_steps: bool = False) -> Plot:
    """Curves `over_steps` leave no corner free for a legend, and a short one shows its points."""
    axes = _axes()
    for (name, (across, up)), colour, dash in zip(curves.items(), cycle(_COLOURS), cycle(_DASHES)):
        marker = "o" if over_steps and len(across) < 12 else ""
        kept = np.unique(np.linspace(0, len(across) - 1, MOST_POINTS).astype(int))
        points = (across, up) if over_steps else (across[kept], up[kept])
        axes.plot(*points, color=colour, linestyle=dash, marker=marker, label=_short(name))
    axes.set(xlabel=x, ylabel=y)
    if over_steps:
        axes.figure.legend(loc="outside upper center", ncols=2, handlelength=3)
    else:
        axes.legend(handlelength=3)
    return _plot(title, axes)


def _shares_flagged(finding: Finding, table: ScoreTable) -> Curves:
    """For the highest methods, the shares of right and of wrong rows, as the threshold falls."""
    from sklearn.metrics import roc_curve  # it takes seconds to import

    methods = [standing.method for standing in finding.standings[:MOST_CURVES]]
    return {name: roc_curve(table.wrong, table.scores[name], drop_intermediate=False)[:2] for name in methods}


def roc(finding: Finding, table: ScoreTable) -> Plot:
    nouns = finding.nouns
    curves = _shares_flagged(finding, table)
    curves["chance"] = np.arange(2.0), np.arange(2.0)
    x, y = (f"share of {kind} {nouns.rows} flagged" for kind in (nouns.right, nouns.wrong))
    return _lines(f"Errors caught against false alarms (ROC), {finding.dataset}", curves, x, y)


def rejection(finding: Finding, table: ScoreTable) -> Plot:
    curves: Curves = {}
    for method, (of_right, of_wrong) in _shares_flagged(finding, table).items():
        right_left = table.labels.right * (1 - of_right[:-1])
        left = right_left + table.labels.wrong * (1 - of_wrong[:-1])
        curves[method] = 1 - left / len(table.wrong), right_left / left
    title = f"What rejecting answers gains, {finding.dataset}"
    return _lines(title, curves, "share rejected, riskiest first", "share right among the rest")


@rc_context(_STYLE)
def quality_against_cost(finding: Finding, seconds: Mapping[str, float], fewer: SampleCounts | None) -> Plot:
    """Named in a legend, highest first: many detectors cost the same, so labels would collide."""
    aurocs = {standing.method: standing.auroc for standing in finding.standings if standing.method in seconds}
    axes = _axes(max(3.4, 0.19 * len(aurocs) + 0.7))
    thin = {"markersize": 3, "linewidth": 0.7}
    for (name, auroc), colour, marker in zip(aurocs.items(), cycle(_COLOURS), cycle("os^vDP*X<>ph+")):
        axes.plot([seconds[name]] * 2, [auroc.low, auroc.high], color=colour, alpha=0.4, linewidth=1)
        axes.plot(seconds[name], auroc.value, marker, color=colour, label=_short(name))
        if fewer and (points := [p for p in fewer.points if p.method == name and p.k]):
            axes.plot([p.seconds for p in points], [p.auroc for p in points], ".-", color=colour, **thin)
    if fewer:
        axes.plot([], [], ".-", color="grey", label="with 1, 2, … samples", **thin)
    if fewer and (chosen := fewer.cheapest):
        ring = {"markersize": 13, "fillstyle": "none", "color": "black", "clip_on": False}
        axes.plot(chosen.seconds, chosen.auroc, "o", label="cheapest as good", **ring)
    axes.axhline(0.5, color="grey", linestyle=":", label="chance")
    axes.set(xlabel="seconds per question", ylabel="AUROC, with its 95% interval")
    axes.set_xlim(0, 1.1 * max(seconds[name] for name in aurocs) or 1)
    axes.figure.legend(loc="outside right upper", fontsize=8)
    return _plot(f"Quality against cost, {finding.dataset}", axes)


def loss_curves(histories: Mapping[str, list[dict[str, float]]]) -> Plot:
    curves: dict[str, Any] = {}
    for name, history in histories.items():
        width = max(1, len(history) // 15)
        smooth = np.convolve([point["loss"] for point in history], np.ones(width) / width, "valid")
        curves[f"{name}, training"] = np.arange(len(smooth)) + (width + 1) / 2, smooth
        held_out = [(0.0, p["held_out_loss_before"]) for p in history[:1] if "held_out_loss_before" in p]
        held_out += [(p["step"], p["held_out_loss"]) for p in history if "held_out_loss" in p]
        if held_out:
            curves[f"{name}, held out"] = tuple(zip(*held_out, strict=True))
    return _lines("Loss (training: a running mean)", curves, "step", "loss", over_steps=True)


@rc_context(_STYLE)
def tags_per_summariser(counts: Mapping[str, Counter[str]]) -> Plot:
    """For each summariser, the share of its words with each tag."""
    axes = _axes(1.3 + 0.3 * len(counts))
    left = np.zeros(len(counts))
    for tag, colour, hatch in zip(ERROR_TAGS, _COLOURS, _HATCHES, strict=False):
        widths = 100 * np.array([tags[tag] / max(tags.total(), 1) for tags in counts.values()])
        style = {"color": colour, "hatch": hatch, "edgecolor": "white"}
        axes.barh(range(len(counts)), widths, left=left, label=tag, **style)
        left = left + widths
    axes.set_yticks(range(len(counts)), list(map(_short, counts)))
    axes.set(xlabel="% of words", xlim=(0, max(left.max(), 1) * 1.05))
    axes.invert_yaxis()
    axes.figure.legend(loc="outside upper center", ncols=4)
    return _plot("Words tagged wrong, by summariser", axes)


@rc_context(_STYLE)
def confusion(title: str, tags: Sequence[str], counts: Sequence[Sequence[int]]) -> Plot:
    """Shaded by each row's shares."""
    axes = _axes()
    cells = np.array(counts)
    shares = cells / np.maximum(cells.sum(1, keepdims=True), 1)
    axes.pcolormesh(*[np.arange(len(tags) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(cells):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, count, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(tags)), tags)
    axes.set_yticks(range(len(tags)), tags)
    axes.set(xlabel="predicted", ylabel="gold")
    axes.invert_yaxis()
    return _plot(title, axes)
