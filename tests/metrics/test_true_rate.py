"""Seeded simulations of a tagger's risks, with labels for some rows."""

import numpy as np
import pytest
from scipy.special import expit

from inside_ray.metrics.review_order import inclusion_chances, review_order
from inside_ray.metrics.true_rate import wrong_share

ROWS, DRAWS = 500, 300
TAGGERS = {
    "good": lambda random, wrong: expit(5 * wrong - 3 + 1.5 * random.normal(size=len(wrong))),
    "overconfident": lambda random, wrong: 1.0 * (random.random(len(wrong)) < np.where(wrong, 0.8, 0.01)),
    "backwards": lambda random, wrong: expit(1 - 2 * wrong + random.normal(size=len(wrong))),
}


def estimates(rate, tagger, labels, turns=1, by_doubt=False, alone=False):
    random = np.random.default_rng(0)
    for seed in range(DRAWS):
        chances = random.beta(2 * rate, 2 - 2 * rate, ROWS // turns).repeat(turns) if turns > 1 else rate
        wrong = random.random(ROWS) < chances
        risks = TAGGERS[tagger](random, wrong)
        seen = np.isin(np.arange(ROWS), review_order(risks, seed)[:labels] if by_doubt else range(labels))
        chances = inclusion_chances(risks, seed, seen) if by_doubt else np.full(ROWS, labels / ROWS)
        groups = (np.arange(ROWS) // turns).tolist()
        yield wrong_share(risks * (not alone), np.where(seen, wrong, np.nan), chances, groups)


def width(*arguments, **options):
    return np.mean([found.high - found.low for found in estimates(*arguments, **options)])


@pytest.mark.parametrize(
    ("rate", "tagger", "labels", "turns", "by_doubt"),
    [
        (0.3, "good", 100, 1, False),
        (0.3, "good", 15, 1, True),
        (0.02, "good", 100, 1, True),
        (0.12, "overconfident", 100, 1, False),
        (0.35, "overconfident", 100, 1, True),
        (0.3, "backwards", 100, 1, True),
        (0.15, "overconfident", 100, 5, False),
        (0.3, "good", 60, 5, True),
    ],
)
def test_the_interval_covers_the_true_rate_93_times_in_100(rate, tagger, labels, turns, by_doubt):
    assert (
        np.mean([found.low <= rate <= found.high for found in estimates(rate, tagger, labels, turns, by_doubt)]) >= 0.93
    )


def test_a_good_tagger_narrows_the_interval_and_a_bad_one_does_not_widen_it():
    alone = width(0.3, "good", 100, alone=True)
    assert width(0.3, "good", 100) < 0.75 * alone
    assert width(0.3, "backwards", 100) < 1.02 * alone


def test_the_estimate_is_that_of_ppi_plus_plus():
    random = np.random.default_rng(0)
    wrong = 1.0 * (random.random(20_000) < 0.3)
    risks = expit(2 * wrong - 1 + 2 * random.normal(size=len(wrong)))
    labels, labelled, unlabelled = wrong[:4000], risks[:4000], risks[4000:]
    power = np.cov(labels, labelled)[0, 1] / ((1 + len(labelled) / len(unlabelled)) * risks.var())
    value = power * unlabelled.mean() + (labels - power * labelled).mean()
    variance = power**2 * unlabelled.var() / len(unlabelled) + (labels - power * labelled).var() / len(labels)
    found = wrong_share(risks, np.append(labels, unlabelled * np.nan), np.full(len(wrong), 0.2), range(len(wrong)))
    assert found.value == pytest.approx(value, abs=1e-4)
    assert found.high - found.low == pytest.approx(2 * 1.96 * variance**0.5, rel=0.01)


def test_the_chances_are_how_often_each_row_is_reached():
    risks = np.linspace(0, 1, 40)
    weighted = np.zeros(40)
    for seed in range(3000):
        seen = np.isin(np.arange(40), review_order(risks, seed)[:12])
        weighted += seen / inclusion_chances(risks, seed, seen) / 3000
    assert weighted == pytest.approx(1, abs=0.12)
