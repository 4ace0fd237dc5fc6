"""Every measure of how well each method of a score table picks out its wrong rows."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.auroc import Gap
from inside_ray.metrics.bootstrap import Estimate, Metric, Resampling, Statistic, at_least_wilsons, estimate, mean
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.labels import Labels
from inside_ray.metrics.logistic import rising_platt
from inside_ray.metrics.ranking import Ranking, pearson
from inside_ray.metrics.thresholds import FOLDS, balanced_folds
from inside_ray.records import Floats

MODEL = "model"  # in place of a method, where a figure is of whatever wrote the rows
_NAMES = ("auroc", "auprc", "prr", "pearson", "gmean_threshold", "gmean_accuracy", "ece")
CALIBRATION_FOLDS, CALIBRATION_BINS = 5, 10
Key = tuple[str, str]  # a method and a measure


def score_metrics(
    score_table: ScoreTable, resampling: Resampling, match: Floats | None = None, absent: Sequence[str] = ()
) -> Iterator[Metric]:
    """`match` is how right each row is, where that has degrees. The `absent` methods scored no row."""
    labels = score_table.labels
    resamples = resampling.resamples if labels.are_enough else 0
    found = estimate(_statistics(score_table, match, resampling.seed), score_table.groups, resamples, resampling.seed)
    for key in [key for key in found if key[1] in ("accuracy", "gmean_accuracy")]:
        found[key] = at_least_wilsons(found[key], len(score_table.wrong))
    for method, auroc in score_table.aurocs.items():
        found[method, "auroc"] = auroc.estimate()
        found[method, "ece"] = Estimate(
            calibration_error(score_table.scores[method], score_table.wrong, score_table.groups)
        )
    names = [name for name in _NAMES if name != "pearson" or match is not None]
    paired = _paired(score_table)
    keys = [
        (MODEL, "accuracy"),
        *((method, name) for method in (*score_table.scores, *absent) for name in names),
        *paired,
    ]
    found |= paired
    for method, name in keys:
        own = found.get((method, name), Estimate())
        reason = _why_none(score_table, name, method in absent) if own.value is None else None
        figures = own.value, own.low, own.high, len(score_table.wrong), reason, labels.wrong, labels.right
        yield Metric(score_table.dataset, method, score_table.rule, name, *figures)


def _statistics(score_table: ScoreTable, match: Floats | None, seed: int) -> dict[Key, Statistic]:
    statistics = {(MODEL, "accuracy"): mean(1.0 - score_table.wrong)}
    for method, scores in score_table.scores.items() if len(score_table.wrong) else ():
        if match is not None:
            statistics[method, "pearson"] = pearson(scores, match)
        if score_table.labels.has_both:
            ranking = Ranking(scores, score_table.wrong)
            statistics[method, "auprc"] = ranking.average_precision
            statistics[method, "prr"] = ranking.prediction_rejection
            statistics[method, "gmean_threshold"] = ranking.gmean_threshold
            if score_table.labels.scarcer_groups > 1:
                right = _judged_rightly(ranking, scores, score_table.labels, seed)
                statistics[method, "gmean_accuracy"] = mean(right)
    return statistics


def _judged_rightly(ranking: Ranking, scores: Floats, labels: Labels, seed: int) -> Floats:
    """1 or 0 for each row, by a G-mean threshold that was chosen without its group; NaN if there is none."""
    folds = balanced_folds(labels, seed)
    others = folds != np.arange(FOLDS)[:, None]  # [folds, rows]
    thresholds = ranking.gmean_threshold(others.astype(float))[folds]
    return np.where(np.isnan(thresholds), np.nan, (scores >= thresholds) == labels.is_wrong)


def _paired(score_table: ScoreTable) -> Mapping[Key, Estimate]:
    """Each method's AUROC less the highest, and less each trivial baseline's."""
    if not (aurocs := score_table.aurocs):
        return {}
    others = {"best": max(aurocs.values(), key=lambda auroc: auroc.value)}
    others |= {name: aurocs[name] for name in score_table.baselines if name in aurocs}
    return {
        (method, f"auroc_vs_{name}"): Gap(own, other).estimate()
        for method, own in aurocs.items()
        for name, other in others.items()
    }


def calibration_error(scores: Floats, wrong: NDArray[np.bool_], groups: Sequence[Hashable]) -> float | None:
    """Expected calibration error of the score's Platt scaling, each row scaled by a fit without its group."""
    order = {group: at for at, group in enumerate(dict.fromkeys(groups))}
    if len(order) < 2:
        return None
    folds, chances = np.array([order[group] % CALIBRATION_FOLDS for group in groups]), np.zeros(len(scores))
    for fold in np.unique(folds):
        chances[folds == fold] = rising_platt(scores[folds != fold], wrong[folds != fold])(scores[folds == fold])
    return binned_error(chances, wrong)


def binned_error(chances: Floats, wrong: NDArray[np.bool_]) -> float:
    """Expected calibration error: how far the chances are from the rate of errors among rows with like chances."""
    bins = np.minimum((chances * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, chances - wrong)).sum() / len(chances))


def _why_none(score_table: ScoreTable, measure: str, is_absent: bool) -> str:
    labels, nouns = score_table.labels, score_table.nouns
    if not len(score_table.wrong):
        return "no scored row has a reference or a label"
    if is_absent:
        return "the detector scored no row"
    if not labels.has_both:
        return f"every one of the {nouns.rows} is {nouns.wrong if labels.wrong else nouns.right}"
    if measure == "gmean_accuracy":
        return "there are too few rows to choose a threshold on some and measure it on others"
    return "the score is the same on every row, or all rows share one passage"
