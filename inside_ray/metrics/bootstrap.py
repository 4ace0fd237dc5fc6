"""95% intervals by resampling whole groups, such as the questions on one passage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from inside_ray.metrics.labels import GroupKeys, group_numbers
from inside_ray.records import Floats

# From how often each row was drawn, [resamples, rows], to a value a resample; NaN if undefined.
Statistic = Callable[[Floats], Floats]
Key = TypeVar("Key")
_CHUNK_CELLS = 100_000  # more is no faster, and a statistic makes a dozen arrays of this size


class Resampling(NamedTuple):
    resamples: int
    seed: int


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Metric:
    """An entry of `summary.json`."""

    dataset: str
    method: str
    rule: str | None
    metric: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    rows: int | None = None  # how many it was measured on
    reason: str | None = None  # why it has no value
    wrong: int | None = None  # of those rows, where it reads labels
    right: int | None = None


def estimate(
    statistics: Mapping[Key, Statistic], groups: GroupKeys, resamples: int, seed: int, cells: int = 0
) -> dict[Key, Estimate]:
    """All statistics see the same resamples. `cells` is their width, if more than the rows."""
    if not groups:
        return dict.fromkeys(statistics, Estimate())
    members = group_numbers(groups)
    count = int(members.max()) + 1
    random = np.random.default_rng(seed)
    chunk = max(1, _CHUNK_CELLS // max(len(members), cells))
    with np.errstate(divide="ignore", invalid="ignore"):
        every_row_once = np.ones((1, len(members)))
        values = {key: [statistic(every_row_once)] for key, statistic in statistics.items()}
        for done in range(0, resamples if count > 1 else 0, chunk):
            drawn = random.multinomial(count, np.full(count, 1 / count), min(chunk, resamples - done))
            weights = drawn[:, members].astype(float)
            for key, statistic in statistics.items():
                values[key].append(statistic(weights))
    return {key: _summarise(np.concatenate(chunks), resamples) for key, chunks in values.items()}


def _summarise(values: Floats, resamples: int) -> Estimate:
    if not np.isfinite(values[0]):
        return Estimate()
    defined = values[1:][np.isfinite(values[1:])]
    if len(defined) < max(resamples / 2, 1):
        return Estimate(float(values[0]))
    return Estimate(float(values[0]), *np.percentile(defined, [2.5, 97.5]).tolist())


def ratio(numerators: Floats, denominators: Floats) -> Statistic:
    return lambda weights: (weights @ numerators) / (weights @ denominators)


def difference(first: Statistic, second: Statistic) -> Statistic:
    return lambda weights: first(weights) - second(weights)


def mean(values: Floats) -> Statistic:
    """Of the rows that have a value."""
    return ratio(np.nan_to_num(values), np.isfinite(values).astype(float))


def at_least_wilsons(share: Estimate, rows: int) -> Estimate:
    """Resampling gives a share of 0 or 1 no width at all, and one near them too little."""
    if share.value is None or share.low is None or share.high is None:
        return share
    from scipy.stats import binomtest  # it takes a second to import

    low, high = binomtest(round(share.value * rows), rows).proportion_ci(method="wilson")
    return Estimate(share.value, min(share.low, float(low)), max(share.high, float(high)))
