"""A tagger's run's true rate: which of its rows have labels, and by what chance each got one."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.metrics.answers import cells, numbers
from inside_ray.metrics.bootstrap import Estimate, Metric
from inside_ray.metrics.groups import independent_groups, source_groups
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH, Flags
from inside_ray.metrics.review_order import inclusion_chances
from inside_ray.metrics.score_tables import MODEL
from inside_ray.metrics.true_rate import TrueRate, wrong_share
from inside_ray.records import Floats
from inside_ray.report.sections import true_rate_sentences
from inside_ray.report.summary import TRUE_RATE, WORDING
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.tagging import unfair
from inside_ray.tasks.tagging.flagged import wording_of
from inside_ray.tasks.tagging.labels import reviewed

# Columns that only this module has, named as none of the user's can be.
_REVIEWED, _CHANCE = "is reviewed as wrong", "chance of review"
_NO_LUCK = 0.001  # a smaller chance of so uneven labels shows that the flags guided the labeller
_TOO_FEW = f"that takes {LEAST_OF_EACH} labels, on {LEAST_GROUPS} different conversations or sources"
_ONE_SIDED = f"the labels follow the flags, so it takes {LEAST_GROUPS} on flagged rows and {LEAST_GROUPS} on the others"


def true_rates(
    run: StoredRun, table: pa.Table, groups: Callable[[pa.Table], Iterator[tuple[str, pa.Table]]]
) -> dict[str, TrueRate]:
    """Of `fair_rows`, for each group that has some labels, and did not come with all of them.

    Unscored rows are left out, and those that the tagger was trained on.
    """
    labels = reviewed(run)
    if not labels and table["gold_faulty"].null_count in (0, len(table)):
        return {}
    keys = list(zip(cells(table, "dataset"), cells(table, "position"), strict=True))
    learnt = {(dataset, at) for dataset, positions in unfair.rows_trained_on(run).items() for at in positions}
    is_learnt = np.array([key in learnt for key in keys])
    risks = numbers(table, "risk")
    chances: Floats = np.zeros(len(table))
    if labels:
        seen = np.array([key in labels for key in keys]) | np.isfinite(numbers(table, "gold_faulty"))
        seen |= is_learnt
        is_stray = inclusion_chances(risks, run.config.seed, seen) == 0
        chances = inclusion_chances(risks, run.config.seed, seen & ~is_stray)
        chances[is_stray & np.isnan(numbers(table, "gold_faulty"))] = 0
    table = table.append_column(_REVIEWED, pa.array(map(labels.get, keys), pa.bool_()))
    table = table.append_column(_CHANCE, pa.array(chances))
    return {
        name: _true_rate(rows)
        for name, rows in groups(table.filter(np.isfinite(risks) & ~is_learnt))
        if 0 < rows["gold_faulty"].null_count < len(rows) or pc.count(rows[_REVIEWED]).as_py()
    }


def summary_entries(run: StoredRun, table: pa.Table, rates: dict[str, TrueRate]) -> dict[str, Any]:
    entries = {TRUE_RATE: {name: asdict(rate) for name, rate in rates.items()}} if rates else {}
    return entries | {WORDING: asdict(wording_of(run, table))}


def rate_metrics(rates: dict[str, TrueRate]) -> Iterator[Metric]:
    for name, rate in rates.items():
        yield Metric(name, MODEL, None, TRUE_RATE, rows=rate.rows, reason=rate.reason, **vars(rate.estimate))


def with_reviews(run: StoredRun) -> StoredRun:
    """Its summary, in memory, with the true rate by the labels that were made after it finished."""
    if not reviewed(run):
        return run
    table = unfair.fair_rows(run)
    rates = true_rates(run, table, _by_dataset)
    metrics = [entry for entry in run.summary["metrics"] if entry["metric"] != TRUE_RATE]
    metrics += map(asdict, rate_metrics(rates))
    return replace(run, summary=run.summary | summary_entries(run, table, rates) | {"metrics": metrics})


def true_rate_statements(run: StoredRun) -> list[str]:
    return list(true_rate_sentences(with_reviews(run).summary))


def _by_dataset(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    return ((name, table.filter(pc.field("dataset") == name)) for name in sorted(set(cells(table, "dataset"))))


def _true_rate(rows: pa.Table) -> TrueRate:
    gold, review, review_chances = (numbers(rows, name) for name in ("gold_faulty", _REVIEWED, _CHANCE))
    flagged = numbers(rows, "flagged") == 1
    is_given = np.isfinite(gold)
    is_reviewed = np.isfinite(review) & ~is_given
    in_order = is_reviewed & (review_chances > 0)
    rate = TrueRate(
        Estimate(),
        rows=len(rows),
        flagged=int(flagged.sum()),
        given=int(is_given.sum()),
        reviewed=int(in_order.sum()),
        left_out=int((is_reviewed & ~in_order).sum()),
    )

    given_chances = _chances_of_given(is_given, flagged)
    chances = given_chances + (1 - given_chances) * review_chances
    wrong = np.where(is_given | in_order, np.where(np.isfinite(review), review, gold), np.nan)
    if len(set(given_chances)) > 1:
        sides = (flagged, ~flagged)
        if any(np.isfinite(wrong[side]).sum() < min(LEAST_GROUPS, side.sum()) for side in sides):
            return replace(rate, reason=_ONE_SIDED)
    groups = independent_groups(rows, source_groups(rows))
    estimate = wrong_share(numbers(rows, "risk"), wrong, chances, groups)
    return replace(rate, estimate=estimate, reason=_TOO_FEW if estimate.value is None else None)


def _chances_of_given(is_given: Flags, flagged: Flags) -> Floats:
    """The data's own labels count as a random sample: of all rows, or of the flagged and the others apart."""
    from scipy.stats import fisher_exact  # it takes a second to import

    counts = [[(is_given & side).sum(), (~is_given & side).sum()] for side in (flagged, ~flagged)]
    if fisher_exact(counts).pvalue >= _NO_LUCK:
        return np.full(len(flagged), is_given.mean())
    return np.where(flagged, is_given[flagged].mean(), is_given[~flagged].mean())
