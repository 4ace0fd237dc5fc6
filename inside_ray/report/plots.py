"""Plots as SVG. Lines differ in dash and marker, and bars in hatching, so colour is never the only cue."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.sample_counts import SampleCounts
from inside_ray.records import Floats

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 4)))
_HATCHES = ("", "///", "...", "xxx", "\\\\\\")
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "0", "text.parse_math": False, "font.size": 9}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
Curves = Mapping[str, tuple[Sequence[float] | Floats, Sequence[float] | Floats]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


def _axes(height: float = 3.4) -> Any:
    return Figure((5.2, height), layout="constrained").subplots()


def _plot(title: str, axes: Any) -> Plot:
    axes.figure.savefig(
        file := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return Plot(title, file.getvalue())


def _short(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name).lstrip("_")
    return printable if len(printable) <= 32 else f"{printable[:15]}…{printable[-16:]}"


@rc_context(_STYLE)
def lines(title: str, curves: Curves, x: str, y: str, *, over_steps: bool = False) -> Plot:
    """Curves `over_steps` leave no corner free for a legend, and one of few measurements shows each of them."""
    axes = _axes()
    for (name, (across, up)), colour, dash in zip(curves.items(), cycle(_COLOURS), cycle(_DASHES)):
        marker = "o" if over_steps and len(across) < 12 else ""
        axes.plot(across, up, color=colour, linestyle=dash, marker=marker, label=_short(name))
    axes.set(xlabel=x, ylabel=y)
    if over_steps:
        axes.figure.legend(loc="outside upper center", ncols=2, handlelength=3)
    else:
        axes.legend(handlelength=3)
    return _plot(title, axes)


@rc_context(_STYLE)
def quality_against_cost(
    title: str, points: Mapping[str, tuple[float, Estimate]], fewer: SampleCounts | None = None
) -> Plot:
    """Named in a legend, highest first: many detectors cost the same, and their labels would collide."""
    axes = _axes(max(3.4, 0.19 * len(points) + 0.7))
    for (name, (seconds, auroc)), colour, marker in zip(points.items(), cycle(_COLOURS), cycle("os^vDP*X<>ph+")):
        axes.plot([seconds] * 2, [auroc.low, auroc.high], color=colour, alpha=0.4, linewidth=1)
        axes.plot(seconds, auroc.value, marker, color=colour, label=_short(name))
        if own := [(one.seconds, one.auroc) for one in (fewer.points if fewer else ()) if one.method == name and one.k]:
            axes.plot(*zip(*own, strict=True), ".-", color=colour, markersize=3, linewidth=0.7)
    if fewer:
        axes.plot([], [], ".-", color="grey", markersize=3, linewidth=0.7, label="with 1, 2, … samples")
    if fewer and (chosen := fewer.cheapest):
        ring = {"markersize": 13, "fillstyle": "none", "color": "black", "clip_on": False}
        axes.plot(chosen.seconds, chosen.auroc, "o", label="cheapest as good", **ring)
    axes.axhline(0.5, color="grey", linestyle=":", label="chance")
    axes.set(
        xlabel="seconds per question",
        ylabel="AUROC, with its 95% interval",
        xlim=(0, 1.1 * max(s for s, _ in points.values()) or 1),
    )
    axes.figure.legend(loc="outside right upper", fontsize=8)
    return _plot(title, axes)


def loss_curves(histories: Mapping[str, list[dict[str, float]]]) -> Plot:
    curves: dict[str, Any] = {}
    for name, history in histories.items():
        width = max(1, len(history) // 15)
        smooth = np.convolve([point["loss"] for point in history], np.ones(width) / width, "valid")
        curves[f"{name}, training"] = np.arange(len(smooth)) + (width + 1) / 2, smooth
        held_out = [(0.0, p["held_out_loss_before"]) for p in history[:1] if "held_out_loss_before" in p]
        if held_out := held_out + [(p["step"], p["held_out_loss"]) for p in history if "held_out_loss" in p]:
            curves[f"{name}, held out"] = tuple(zip(*held_out, strict=True))
    return lines("Loss (training: a running mean)", curves, "step", "loss", over_steps=True)


@rc_context(_STYLE)
def tags_per_summariser(shares: Mapping[str, Mapping[str, float]]) -> Plot:
    """For each summariser, the share of its words with each tag."""
    axes, left = _axes(1.3 + 0.3 * len(shares)), np.zeros(len(shares))
    for tag, colour, hatch in zip(next(iter(shares.values())), _COLOURS, _HATCHES, strict=False):
        widths = np.array([100 * own[tag] for own in shares.values()])
        axes.barh(range(len(shares)), widths, left=left, color=colour, hatch=hatch, edgecolor="white", label=tag)
        left = left + widths
    axes.set_yticks(range(len(shares)), list(map(_short, shares)))
    axes.set(xlabel="% of words", xlim=(0, max(left.max(), 1) * 1.05))
    axes.invert_yaxis()
    axes.figure.legend(loc="outside upper center", ncols=4)
    return _plot("Words tagged wrong, by summariser", axes)


@rc_context(_STYLE)
def confusion(title: str, tags: Sequence[str], counts: Sequence[Sequence[int]]) -> Plot:
    """Shaded by each row's shares."""
    axes, cells = _axes(), np.array(counts)
    shares = cells / np.maximum(cells.sum(1, keepdims=True), 1)
    axes.pcolormesh(*[np.arange(len(tags) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(cells):
        axes.text(
            column, row, count, ha="center", va="center", color="white" if shares[row, column] > 0.55 else "black"
        )
    axes.set_xticks(range(len(tags)), tags)
    axes.set_yticks(range(len(tags)), tags)
    axes.set(xlabel="predicted", ylabel="gold")
    axes.invert_yaxis()
    return _plot(title, axes)
