"""What is chosen on some rows must not be praised by them."""

from dataclasses import asdict

import numpy as np
import pytest

from inside_ray.metrics.auroc import Auroc
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.finding import ScoreTable, rank
from inside_ray.metrics.labels import Labels
from inside_ray.metrics.sample_counts import Option, sample_counts
from inside_ray.metrics.score_tables import score_metrics
from inside_ray.report.summary import SAMPLE_COUNTS, sample_counts_of


def gmean_accuracies(scores, wrong, groups):
    metrics = score_metrics(ScoreTable("set", None, scores, wrong, groups), Resampling(0, 0))
    return [metric for metric in metrics if metric.metric == "gmean_accuracy"]


@pytest.mark.parametrize("copies", [1, 4])
def test_the_gmean_accuracy_of_noise_is_that_of_chance(copies):
    """On the rows that chose the threshold it is 0.58. A row's copies, on its passage, must not help it."""
    random, groups = np.random.default_rng(0), np.arange(30).repeat(copies)
    scores = {str(at): random.normal(size=30)[groups] for at in range(100)}
    found = gmean_accuracies(scores, groups % 2 == 0, groups.tolist())
    assert np.mean([metric.value for metric in found]) == pytest.approx(0.5, abs=0.03)


def test_a_perfect_score_has_a_gmean_accuracy_of_one_unless_no_row_can_be_held_out():
    wrong = np.arange(20) < 8
    assert gmean_accuracies({"it": 1.0 * wrong}, wrong, range(20))[0].value == 1
    (alone,) = gmean_accuracies({"it": 1.0 * wrong}, wrong, wrong.tolist())
    assert alone.value is None
    assert "too few rows" in alone.reason


def test_the_luckiest_of_many_useless_detectors_is_no_cheapest_choice():
    random, wrong = np.random.default_rng(0), np.arange(200) % 2 == 0
    scores = {str(at): random.normal(size=200) for at in range(100)}
    labels = Labels(wrong, range(200))
    options = [Option(name, 1, 1.0, own) for name, own in scores.items()]
    luckiest = max(options, key=lambda option: Auroc(option.scores, labels).value)
    assert sample_counts(options, labels).cheapest is None
    stored = sample_counts([luckiest], labels)
    finding = rank(ScoreTable("set", None, scores, wrong, range(200)))
    summary = {SAMPLE_COUNTS: {"set": asdict(stored)}}
    assert stored.cheapest is not None
    assert sample_counts_of(summary, finding).cheapest is None
