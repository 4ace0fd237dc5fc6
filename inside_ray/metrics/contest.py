"""Every measure of how well each method of a contest picks out its wrong rows."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from inside_ray.metrics.auroc import Gap
from inside_ray.metrics.bootstrap import Estimate, Metric, Resampling, Statistic, at_least_wilsons, estimate, mean
from inside_ray.metrics.finding import Contest
from inside_ray.metrics.labels import Labels
from inside_ray.metrics.logistic import rising_platt
from inside_ray.metrics.ranking import Ranking, pearson
from inside_ray.metrics.thresholds import FOLDS, balanced_folds
from inside_ray.records import Floats

MODEL = "model"  # in place of a method, where a figure is of whatever wrote the rows
_NAMES = ("auroc", "auprc", "prr", "pearson", "gmean_threshold", "gmean_accuracy", "ece")
CALIBRATION_FOLDS, CALIBRATION_BINS = 5, 10
Key = tuple[str, str]  # a method and a measure


def contest_metrics(
    contest: Contest, resampling: Resampling, match: Floats | None = None, absent: Sequence[str] = ()
) -> Iterator[Metric]:
    """`match` is how right each row is, where that has degrees. The `absent` methods scored no row."""
    labels = contest.labels
    resamples = resampling.resamples if labels.are_enough else 0
    found = estimate(_statistics(contest, match, resampling.seed), contest.groups, resamples, resampling.seed)
    for key in [key for key in found if key[1] in ("accuracy", "gmean_accuracy")]:
        found[key] = at_least_wilsons(found[key], len(contest.wrong))
    for method, auroc in contest.aurocs.items():
        found[method, "auroc"] = auroc.estimate()
        found[method, "ece"] = Estimate(calibration_error(contest.scores[method], contest.wrong, contest.groups))
    names = [name for name in _NAMES if name != "pearson" or match is not None]
    paired = _paired(contest)
    keys = [(MODEL, "accuracy"), *((method, name) for method in (*contest.scores, *absent) for name in names), *paired]
    found |= paired
    for method, name in keys:
        own = found.get((method, name), Estimate())
        reason = _why_none(contest, name, method in absent) if own.value is None else None
        figures = own.value, own.low, own.high, len(contest.wrong), reason, labels.wrong, labels.right
        yield Metric(contest.dataset, method, contest.rule, name, *figures)


def _statistics(contest: Contest, match: Floats | None, seed: int) -> dict[Key, Statistic]:
    statistics = {(MODEL, "accuracy"): mean(1.0 - contest.wrong)}
    for method, scores in contest.scores.items() if len(contest.wrong) else ():
        if match is not None:
            statistics[method, "pearson"] = pearson(scores, match)
        if contest.labels.has_both:
            ranking = Ranking(scores, contest.wrong)
            statistics[method, "auprc"] = ranking.average_precision
            statistics[method, "prr"] = ranking.prediction_rejection
            statistics[method, "gmean_threshold"] = ranking.gmean_threshold
            if contest.labels.scarcer_groups > 1:
                right = _judged_rightly(ranking, scores, contest.labels, seed)
                statistics[method, "gmean_accuracy"] = mean(right)
    return statistics


def _judged_rightly(ranking: Ranking, scores: Floats, labels: Labels, seed: int) -> Floats:
    """1 or 0 for each row, by a G-mean threshold that was chosen without its group; NaN if there is none."""
    folds = balanced_folds(labels, seed)
    others = folds != np.arange(FOLDS)[:, None]  # [folds, rows]
    thresholds = ranking.gmean_threshold(others.astype(float))[folds]
    return np.where(np.isnan(thresholds), np.nan, (scores >= thresholds) == labels.is_wrong)


def _paired(contest: Contest) -> Mapping[Key, Estimate]:
    """Each method's AUROC less the highest, and less each trivial baseline's."""
    if not (aurocs := contest.aurocs):
        return {}
    others = {"best": max(aurocs.values(), key=lambda auroc: auroc.value)}
    others |= {name: aurocs[name] for name in contest.baselines if name in aurocs}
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


def _why_none(contest: Contest, measure: str, is_absent: bool) -> str:
    labels, nouns = contest.labels, contest.nouns
    if not len(contest.wrong):
        return "no scored row has a reference or a label"
    if is_absent:
        return "the detector scored no row"
    if not labels.has_both:
        return f"every one of the {nouns.rows} is {nouns.wrong if labels.wrong else nouns.right}"
    if measure == "gmean_accuracy":
        return "there are too few rows to choose a threshold on some and measure it on others"
    return "the score is the same on every row, or all rows share one passage"
