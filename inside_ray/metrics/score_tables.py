"""Every measure of how well each method of a score table picks out its wrong rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from inside_ray.metrics.auroc import Gap
from inside_ray.metrics.bootstrap import Estimate, Metric, Resampling, Statistic, at_least_wilsons, estimate, mean
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.labels import Flags, GroupKeys, Labels, group_numbers
from inside_ray.metrics.logistic import rising_platt
from inside_ray.metrics.ranking import Ranking, pearson
from inside_ray.metrics.thresholds import FOLDS, balanced_folds
from inside_ray.records import Floats

MODEL = "model"  # in place of a method, where a figure is of whatever wrote the rows
_MEASURES = ("auroc", "auprc", "prr", "pearson", "gmean_threshold", "gmean_accuracy", "ece")
CALIBRATION_FOLDS = 5
CALIBRATION_BINS = 10
Key = tuple[str, str]  # a method and a measure


def score_metrics(
    table: ScoreTable, resampling: Resampling, match: Floats | None = None, absent: Sequence[str] = ()
) -> Iterator[Metric]:
    """`match` is how right each row is, where that has degrees. `absent` methods scored no row."""
    labels = table.labels
    rows = len(table.wrong)
    resamples = resampling.resamples if labels.are_enough else 0
    statistics = _statistics(table, match, resampling.seed)
    figures = estimate(statistics, table.groups, resamples, resampling.seed)
    for method, auroc in table.aurocs.items():
        error = calibration_error(table.scores[method], table.wrong, table.groups)
        figures |= {(method, "auroc"): auroc.estimate(), (method, "ece"): Estimate(error)}
    gaps = _gaps(table)
    figures |= gaps

    names = [name for name in _MEASURES if name != "pearson" or match is not None]
    for method, name in [(MODEL, "accuracy"), *product([*table.scores, *absent], names), *gaps]:
        figure = figures.get((method, name), Estimate())
        if name in ("accuracy", "gmean_accuracy"):
            figure = at_least_wilsons(figure, rows)
        reason = _why_none(table, name, method in absent) if figure.value is None else None
        metric = Metric(table.dataset, method, table.rule, name, **vars(figure))
        yield replace(metric, rows=rows, reason=reason, wrong=labels.wrong, right=labels.right)


def _statistics(table: ScoreTable, match: Floats | None, seed: int) -> dict[Key, Statistic]:
    statistics = {(MODEL, "accuracy"): mean(1.0 - table.wrong)}
    for method, scores in table.scores.items():
        if match is not None and len(match):
            statistics[method, "pearson"] = pearson(scores, match)
        if table.labels.has_both:
            ranking = Ranking(scores, table.wrong)
            statistics[method, "auprc"] = ranking.average_precision
            statistics[method, "prr"] = ranking.prediction_rejection
            statistics[method, "gmean_threshold"] = ranking.gmean_threshold
            if table.labels.scarcer_groups > 1:
                right = _judged_rightly(ranking, scores, table.labels, seed)
                statistics[method, "gmean_accuracy"] = mean(right)
    return statistics


def _judged_rightly(ranking: Ranking, scores: Floats, labels: Labels, seed: int) -> Floats:
    """1 or 0 for each row, by a G-mean threshold chosen without its group; NaN if there is none."""
    folds = balanced_folds(labels, seed)
    others = folds != np.arange(FOLDS)[:, None]  # [folds, rows]
    thresholds = ranking.gmean_threshold(others.astype(float))[folds]
    return np.where(np.isnan(thresholds), np.nan, (scores >= thresholds) == labels.is_wrong)


def _gaps(table: ScoreTable) -> dict[Key, Estimate]:
    """Each method's AUROC less the highest, and less each trivial baseline's."""
    if not (aurocs := table.aurocs):
        return {}
    others = {"best": max(aurocs.values(), key=lambda auroc: auroc.value)}
    others |= {name: aurocs[name] for name in table.baselines if name in aurocs}
    return {
        (method, f"auroc_vs_{name}"): Gap(aurocs[method], others[name]).estimate()
        for method, name in product(aurocs, others)
    }


def calibration_error(scores: Floats, wrong: Flags, groups: GroupKeys) -> float | None:
    """Of the score's Platt scaling, each row scaled by a fit without its group."""
    folds = group_numbers(groups) % CALIBRATION_FOLDS
    if not folds.any():
        return None
    chances = np.zeros(len(scores))
    for fold in np.unique(folds):
        held = folds == fold
        chances[held] = rising_platt(scores[~held], wrong[~held])(scores[held])
    return binned_error(chances, wrong)


def binned_error(chances: Floats, wrong: Flags) -> float:
    """Expected calibration error: how far like chances are from their rows' rate of errors."""
    bins = np.minimum((chances * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, chances - wrong)).sum() / len(chances))


def _why_none(table: ScoreTable, measure: str, is_absent: bool) -> str:
    labels, nouns = table.labels, table.nouns
    if not len(table.wrong):
        return "no scored row has a reference or a label"
    if is_absent:
        return "the detector scored no row"
    if not labels.has_both:
        return f"every one of the {nouns.rows} is {nouns.wrong if labels.wrong else nouns.right}"
    if measure == "gmean_accuracy":
        return "there are too few rows to choose a threshold on some and measure it on others"
    return "the score is the same on every row, or all rows share one passage"
