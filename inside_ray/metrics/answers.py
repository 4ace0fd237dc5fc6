"""How well each detector picks out the wrong answers of one data set."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from inside_ray.config.schema import Config
from inside_ray.metrics.bootstrap import Estimate, Metric, Statistic, estimate, mean
from inside_ray.metrics.ranking import Ranking, pearson
from inside_ray.records import Floats

_NAMES = ("auroc", "pearson", "gmean_threshold", "gmean_accuracy")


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


def answer_metrics(dataset: str, rows: pa.Table, methods: Sequence[str], config: Config) -> Iterator[Metric]:
    scores = {method: numbers(rows, f"score_{method}") for method in methods}
    # Detectors are compared on the same rows; one that has no score anywhere must not empty them.
    scores = {method: values for method, values in scores.items() if np.isfinite(values).any()}
    common = np.isfinite([np.zeros(len(rows)), *scores.values()]).all(axis=0)
    passages = passage_groups(rows)
    for rule in config.rules:
        correct = numbers(rows, f"correct_{rule}")
        used = np.flatnonzero(common & np.isfinite(correct))
        wrong, match = correct[used] == 0, numbers(rows, f"match_{rule}")[used]
        statistics: dict[tuple[str, str], Statistic] = {("model", "accuracy"): mean(correct[used])}
        for method, values in scores.items() if len(used) else ():
            ranking = Ranking(values[used], wrong)
            own = (
                ranking.auroc,
                pearson(values[used], match),
                ranking.gmean_threshold,
                ranking.gmean_accuracy,
            )
            statistics |= {(method, name): statistic for name, statistic in zip(_NAMES, own, strict=True)}
        groups = [passages[row] for row in used]
        estimates = estimate(statistics, groups, config.scoring.resamples, config.seed)
        for method, name in [
            ("model", "accuracy"),
            *((method, name) for method in methods for name in _NAMES),
        ]:
            found = estimates.get((method, name), Estimate())
            reason = _why_none(wrong, method in scores) if found.value is None else None
            yield Metric(dataset, method, rule, name, found.value, found.low, found.high, len(used), reason)


def _why_none(wrong: np.ndarray, has_scores: bool) -> str:
    if not len(wrong):
        return "no scored row has a reference"
    if not has_scores:
        return "the detector scored no row"
    if wrong.all() or not wrong.any():
        return f"every answer is {'wrong' if wrong.any() else 'right'}"
    return "the score is the same on every row"
