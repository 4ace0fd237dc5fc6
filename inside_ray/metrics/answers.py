"""How well each detector picks out the wrong answers of one data set."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from inside_ray.metrics.bootstrap import Estimate, Metric, Resampling, Statistic, difference, estimate, mean, remembered
from inside_ray.metrics.logistic import platt
from inside_ray.metrics.ranking import Ranking, pearson
from inside_ray.records import Floats

_NAMES = ("auroc", "auprc", "prr", "pearson", "gmean_threshold", "gmean_accuracy")
BASELINES = ("answer_length", "distinct_answers")
CALIBRATION_FOLDS, CALIBRATION_BINS = 5, 10


def numbers(rows: pa.Table, column: str) -> Floats:
    """NaN for null."""
    return rows[column].cast(pa.float64()).to_numpy()


def passage_groups(rows: pa.Table) -> list[Hashable]:
    return [passage or at for at, passage in enumerate(rows["passage"].to_pylist())]


def headline_statistics(rows: pa.Table) -> dict[str, Statistic]:
    """The model's accuracy and each detector's AUROC, under each rule, for comparing two runs."""
    statistics: dict[str, Statistic] = {}
    rules, methods = (
        [c.removeprefix(kind) for c in rows.schema.names if c.startswith(kind)] for kind in ("correct_", "score_")
    )
    for rule in rules:
        correct = numbers(rows, f"correct_{rule}")
        statistics[f"accuracy, {rule}"] = mean(correct)
        for method in methods:
            scores = numbers(rows, f"score_{method}")
            known = np.flatnonzero(np.isfinite(scores + correct))
            statistics[f"{method} AUROC, {rule}"] = Ranking(scores[known], correct[known] == 0, known).auroc
    return statistics


def answer_metrics(
    dataset: str, rows: pa.Table, methods: Sequence[str], rules: Sequence[str], resampling: Resampling
) -> Iterator[Metric]:
    scores = {method: numbers(rows, f"score_{method}") for method in methods}
    # Detectors are compared on the same rows; one that has no score anywhere must not empty them.
    scores = {method: values for method, values in scores.items() if np.isfinite(values).any()}
    common = np.isfinite([np.zeros(len(rows)), *scores.values()]).all(axis=0)
    passages = passage_groups(rows)
    for rule in rules:
        correct = numbers(rows, f"correct_{rule}")
        used = np.flatnonzero(common & np.isfinite(correct))
        wrong, match = correct[used] == 0, numbers(rows, f"match_{rule}")[used]
        statistics: dict[tuple[str, str], Statistic] = {("model", "accuracy"): mean(correct[used])}
        for method, values in scores.items() if len(used) else ():
            ranking = Ranking(values[used], wrong)
            own = (
                *(remembered(ranking.auroc), _if_both(ranking.average_precision, wrong), ranking.prediction_rejection),
                *(pearson(values[used], match), ranking.gmean_threshold, ranking.gmean_accuracy),
            )
            statistics |= {(method, name): statistic for name, statistic in zip(_NAMES, own, strict=True)}
        paired = _paired({m: statistics[m, "auroc"] for m in scores}, len(used)) if len(set(wrong)) == 2 else {}
        groups = [passages[row] for row in used]
        estimates = estimate(statistics | paired, groups, resampling.resamples, resampling.seed)
        for method, values in scores.items() if paired else ():
            estimates[method, "ece"] = Estimate(calibration_error(values[used], wrong, groups))
        named = [(method, name) for method in methods for name in (*_NAMES, "ece")]
        for method, name in [("model", "accuracy"), *named, *paired]:
            found = estimates.get((method, name), Estimate())
            reason = _why_none(wrong, method in scores) if found.value is None else None
            yield Metric(dataset, method, rule, name, found.value, found.low, found.high, len(used), reason)


def _if_both(statistic: Statistic, wrong: np.ndarray) -> Statistic:
    return statistic if len(set(wrong)) == 2 else lambda weights: np.full(len(weights), np.nan)


def _paired(aurocs: dict[str, Statistic], rows: int) -> dict[tuple[str, str], Statistic]:
    """Each detector's AUROC less the best one's, and less each trivial baseline's."""
    whole = np.ones((1, rows))
    others = {"best": max(aurocs.values(), key=lambda auroc: auroc(whole)[0])} if aurocs else {}
    others |= {name: aurocs[name] for name in BASELINES if name in aurocs}
    return {
        (m, f"auroc_vs_{name}"): difference(own, other) for m, own in aurocs.items() for name, other in others.items()
    }


def calibration_error(scores: Floats, wrong: np.ndarray, groups: Sequence[Hashable]) -> float | None:
    """Expected calibration error of the score's Platt scaling, each row scaled by a fit without its passage."""
    order = {group: at for at, group in enumerate(dict.fromkeys(groups))}
    if len(order) < 2:
        return None
    folds, chances = np.array([order[group] % CALIBRATION_FOLDS for group in groups]), np.zeros(len(scores))
    for fold in np.unique(folds):
        chances[folds == fold] = platt(scores[folds != fold], wrong[folds != fold])(scores[folds == fold])
    bins = np.minimum((chances * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, chances - wrong)).sum() / len(scores))


def _why_none(wrong: np.ndarray, has_scores: bool) -> str:
    if not len(wrong):
        return "no scored row has a reference or a label"
    if not has_scores:
        return "the detector scored no row"
    if wrong.all() or not wrong.any():
        return f"every answer is {'wrong' if wrong.any() else 'right'}"
    return "the score is the same on every row, or all rows share one passage"
