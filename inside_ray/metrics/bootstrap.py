"""95% intervals by resampling whole groups, such as the questions on one passage."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from inside_ray.records import Floats

# From weights [resamples, rows], how often each row was drawn, to one value a resample; NaN where undefined.
Statistic = Callable[[Floats], Floats]
Key = TypeVar("Key")
Found = TypeVar("Found")
_CHUNK_CELLS = 100_000  # larger chunks are no faster, and each statistic makes a dozen arrays of this size


@dataclass(frozen=True)
class Resampling:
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
    statistics: Mapping[Key, Statistic], groups: Sequence[Hashable], resamples: int, seed: int, cells: int = 0
) -> dict[Key, Estimate]:
    """All statistics see the same resamples. `cells` is how wide they make a resample, if wider than the rows."""
    if not groups:
        return dict.fromkeys(statistics, Estimate())
    numbers: dict[Hashable, int] = {}
    members = np.array([numbers.setdefault(group, len(numbers)) for group in groups])
    count, random = len(numbers), np.random.default_rng(seed)
    chunk = max(1, _CHUNK_CELLS // max(len(members), cells))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = {key: [statistic(np.ones((1, len(members))))] for key, statistic in statistics.items()}
        for done in range(0, resamples if count > 1 else 0, chunk):
            drawn = random.multinomial(count, np.full(count, 1 / count), min(chunk, resamples - done))
            weights = drawn[:, members].astype(float)
            for key, statistic in statistics.items():
                values[key].append(statistic(weights))
    return {key: _summarise(np.concatenate(parts), resamples) for key, parts in values.items()}


def _summarise(values: Floats, resamples: int) -> Estimate:
    if not np.isfinite(values[0]):
        return Estimate()
    defined = values[1:][np.isfinite(values[1:])]
    if len(defined) < max(resamples / 2, 1):
        return Estimate(float(values[0]))
    return Estimate(float(values[0]), *np.percentile(defined, [2.5, 97.5]).tolist())


def remembered(compute: Callable[[Floats], Found]) -> Callable[[Floats], Found]:
    """For what several statistics ask of the same weights."""
    last: list[tuple[Floats, Found]] = []

    def recalled(weights: Floats) -> Found:
        if not last or last[0][0] is not weights:
            last[:] = [(weights, compute(weights))]
        return last[0][1]

    return recalled


def ratio(numerators: Floats, denominators: Floats) -> Statistic:
    return lambda weights: (weights @ numerators) / (weights @ denominators)


def difference(one: Statistic, other: Statistic) -> Statistic:
    return lambda weights: one(weights) - other(weights)


def on_rows(statistic: Statistic, rows: NDArray[np.integer]) -> Statistic:
    """For a statistic whose own rows take the weights of these."""
    return lambda weights: statistic(weights[:, rows])


def mean(values: Floats) -> Statistic:
    """Of the rows that have a value."""
    return ratio(np.nan_to_num(values), np.isfinite(values).astype(float))


def wilson(count: int, total: int) -> Estimate:
    """A share of independent rows."""
    if not total:
        return Estimate()
    from scipy.stats import binomtest  # it takes a second to import

    interval = binomtest(count, total).proportion_ci(method="wilson")
    return Estimate(count / total, float(interval.low), float(interval.high))


def at_least_wilsons(share: Estimate, rows: int) -> Estimate:
    """Resampling gives a share of 0 or 1 no width at all, and one near them too little."""
    if share.value is None or share.low is None or share.high is None:
        return share
    plain = wilson(round(share.value * rows), rows)
    return Estimate(share.value, min(share.low, plain.low or 0.0), max(share.high, plain.high or 0.0))
