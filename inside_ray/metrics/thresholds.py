"""Thresholds that aim at a figure and promise nothing, and what a threshold does to labelled rows.

A row is flagged at or above a threshold, and accepted below it. Where the rows were not all as
likely to be labelled, `weights` says how many each stands for.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.bootstrap import Estimate, Resampling, at_least_wilsons, estimate, ratio
from inside_ray.metrics.labels import LEAST_OF_EACH, Flags, GroupKeys, Labels
from inside_ray.records import Floats

FOLDS = 5
STEPS = 10
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Aim:
    goal: Literal["f1", "recall", "flag"]
    target: float | None = None  # the least recall, or the largest share to flag


@dataclass(frozen=True)
class Effect:
    """Of flagging some rows."""

    flagged: Estimate
    recall: Estimate  # the share of wrong rows that are flagged
    precision: Estimate  # the share of flagged rows that are wrong
    f1: Estimate
    error: Estimate  # the share of accepted rows that are wrong


@dataclass(frozen=True)
class Aimed:
    aim: Aim
    threshold: float
    accepted: float  # the share of the rows that it was chosen on
    cross_validated: Effect


@dataclass(frozen=True)
class Step:
    threshold: float | None  # None accepts all
    accepted: int
    errors: int  # among those
    effect: Effect


def aim_at(
    aim: Aim, scores: Floats, wrong: Flags, groups: GroupKeys, resampling: Resampling, weights: Floats | None = None
) -> Aimed:
    """Each row is measured by a threshold chosen without its group. The one kept has seen all."""
    weights = _or_ones(weights, wrong)
    folds = balanced_folds(Labels(wrong, groups), resampling.seed)
    flagged = np.zeros(len(scores), bool)
    for fold in np.unique(folds):
        held = folds == fold
        flagged[held] = scores[held] >= threshold_for(aim, scores[~held], wrong[~held], weights[~held])
    threshold = threshold_for(aim, scores, wrong, weights)
    effect = effect_of(flagged, wrong, groups, resampling, weights)
    return Aimed(aim, threshold, float(np.average(scores < threshold, weights=weights)), effect)


def threshold_for(aim: Aim, scores: Floats, wrong: Flags, weights: Floats | None = None) -> float:
    """Halfway between two scores, so that rounding turns no row."""
    weights = _or_ones(weights, wrong)
    values, places = np.unique(scores, return_inverse=True)
    cuts = np.concatenate([values[:1], (values[:-1] + values[1:]) / 2, np.nextafter(values[-1:], np.inf)])
    flagged = np.append(np.bincount(places, weights)[::-1].cumsum()[::-1], 0)
    caught = np.append(np.bincount(places, wrong * weights)[::-1].cumsum()[::-1], 0)
    if aim.target is None:
        return float(cuts[np.argmax(caught / np.maximum(flagged + caught[0], 1))])
    if aim.goal == "recall":
        return float(cuts[caught >= aim.target * caught[0] - _ROUNDING][-1])
    return float(cuts[flagged <= aim.target * flagged[0] + _ROUNDING][0])


def balanced_folds(labels: Labels, seed: int) -> NDArray[np.integer]:
    """Groups are dealt out by their share of wrong rows, so each fold gets some of a rare class."""
    shares = np.bincount(labels.group_of, labels.is_wrong) / np.bincount(labels.group_of)
    order = np.lexsort((np.random.default_rng(seed).random(labels.groups), shares))
    return (np.argsort(order) % FOLDS)[labels.group_of]


def effect_of(
    flagged: Flags, wrong: Flags, groups: GroupKeys, resampling: Resampling, weights: Floats | None = None
) -> Effect:
    weights = _or_ones(weights, wrong)
    shares = {
        "flagged": (flagged, np.ones(len(wrong), bool)),
        "recall": (flagged & wrong, wrong),
        "precision": (flagged & wrong, flagged),
        "error": (~flagged & wrong, ~flagged),
    }
    statistics = {name: ratio(weights * part, weights * whole) for name, (part, whole) in shares.items()}
    statistics["f1"] = ratio(2 * weights * (flagged & wrong), weights * flagged + weights * wrong)
    resamples = resampling.resamples if Labels(wrong, groups).are_enough else 0
    figures = estimate(statistics, groups, resamples, resampling.seed)
    for name, (_, whole) in shares.items():
        if whole.sum() < LEAST_OF_EACH:
            figures[name] = Estimate(figures[name].value)
        else:
            effective_rows = weights[whole].sum() ** 2 / (weights[whole] ** 2).sum()  # Kish's
            figures[name] = at_least_wilsons(figures[name], round(effective_rows))
    return Effect(**figures)


def _or_ones(weights: Floats | None, rows: Flags) -> Floats:
    return np.ones(len(rows)) if weights is None else weights


def coverage(
    scores: Floats, wrong: Flags, groups: GroupKeys, resampling: Resampling, weights: Floats | None = None
) -> list[Step]:
    """At each tenth of the rows. These thresholds saw no labels, so they need no held-out rows."""
    steps = []
    for cut, accepted in even_cuts(scores, STEPS):
        effect = effect_of(~accepted, wrong, groups, resampling, weights)
        steps.append(Step(cut, int(accepted.sum()), int(wrong[accepted].sum()), effect))
    return steps


def even_cuts(scores: Floats, count: int) -> list[tuple[float | None, Flags]]:
    """Thresholds that accept ever more rows, each with those rows. The last, None, accepts all."""
    cuts = np.unique(np.sort(scores)[len(scores) * np.arange(1, count) // count]).tolist()
    return [(cut, scores < cut) for cut in cuts if cut > scores.min()] + [(None, scores < np.inf)]
