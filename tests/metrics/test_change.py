"""Seeded simulations of two builds' failing rows."""

import numpy as np
import pytest
from scipy.stats import binomtest

from inside_ray.metrics.change import MATTERS, paired_change, unpaired_change

BUILDS = 400


def build(random, rows, rate, turns):
    """A conversation's turns tend to fail together, and each build draws them anew."""
    chances = random.beta(rate, 1 - rate, rows // turns).repeat(turns) if turns > 1 else rate
    return random.random(rows) < chances, (np.arange(rows) // turns).tolist()


def is_worse(change, tests=1):
    return change.value > 0 and change.is_clear(tests)


@pytest.mark.parametrize(
    ("rows", "rate", "turns"), [(4, 0.5, 1), (12, 0.4, 1), (300, 0.01, 1), (300, 0.3, 1), (60, 0.5, 10), (400, 0.2, 8)]
)
def test_an_unchanged_build_fails_at_most_one_time_in_twenty_with_its_groups(rows, rate, turns):
    random = np.random.default_rng(0)
    failed = 0
    for _ in range(BUILDS):
        (before, groups), (after, _) = build(random, rows, rate, turns), build(random, rows, rate, turns)
        parts = np.array_split(np.arange(rows), 4)
        splits = [paired_change(before[part], after[part], (part // turns).tolist()) for part in parts]
        failed += is_worse(paired_change(before, after, groups)) or any(is_worse(split, 4) for split in splits)
    assert failed / BUILDS <= 0.05


@pytest.mark.parametrize(
    ("rows", "rate", "turns"), [((1000, 10), 0.005, 1), ((10, 500), 0.9, 1), ((200, 200), 0.2, 1), ((400, 40), 0.1, 8)]
)
def test_so_does_other_traffic_of_the_same_kind(rows, rate, turns):
    random = np.random.default_rng(1)
    failed = 0
    for _ in range(BUILDS):
        (before, ours), (after, theirs) = (build(random, count, rate, turns) for count in rows)
        failed += is_worse(unpaired_change(before, after, ours, theirs))
    assert failed / BUILDS <= 0.025


@pytest.mark.parametrize(("worse", "better"), [(5, 0), (6, 0), (9, 2), (10, 2), (60, 41), (60, 35)])
def test_independent_rows_get_the_verdict_of_mcnemars_exact_test(worse, better):
    after = np.array([True] * worse + [False] * (better + 50))
    before = np.array([False] * worse + [True] * better + [False] * 50)
    change = paired_change(before, after, range(len(after)))
    assert change.is_clear() == (binomtest(worse, worse + better).pvalue < 0.05)
    assert change.is_clear() == (change.estimate.low > 0)


def test_the_rows_that_are_asked_for_show_a_change_that_matters_most_of_the_time():
    random = np.random.default_rng(2)

    def change(rows):
        before, groups = build(random, rows, 0.1, 1)
        return paired_change(before, build(random, rows, 0.1 + MATTERS, 1)[0], groups)

    needed = int(np.median([change(60).rows_needed for _ in range(50)]))
    assert 0.7 < np.mean([is_worse(change(needed)) for _ in range(200)]) < 0.9
