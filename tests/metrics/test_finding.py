"""Intervals and findings, on plain scores, labels and groups."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.finding_simulation import draw
from inside_ray.metrics.auroc import Auroc, Gap
from inside_ray.metrics.bootstrap import Resampling, difference, estimate
from inside_ray.metrics.finding import ScoreTable, about, rank
from inside_ray.metrics.labels import Labels
from inside_ray.metrics.ranking import Ranking
from inside_ray.metrics.score_tables import score_metrics


def score_table(rows, wrong, seed=0, **strengths):
    random, labels = np.random.default_rng(seed), np.arange(rows) < wrong
    scores = {name: labels * strength + random.normal(size=rows) for name, strength in strengths.items()}
    return ScoreTable("quiz", None, scores, labels, range(rows))


def test_an_auroc_is_scikit_learns_and_its_variance_is_delongs():
    made = score_table(60, 25, a=1)
    scores, wrong = made.scores["a"].round(), made.wrong
    wins = np.sign(scores[wrong, None] - scores[~wrong]) / 2 + 0.5
    found = Auroc(scores, made.labels)
    assert found.value == pytest.approx(roc_auc_score(wrong, scores))
    assert found.influence @ found.influence == pytest.approx(
        wins.mean(1).var(ddof=1) / 25 + wins.mean(0).var(ddof=1) / 35
    )


def test_on_many_rows_a_paired_interval_is_the_bootstraps():
    made = draw(np.random.default_rng(0), 600, 0.4, 0.75, "passages", 2)
    one, other = (Ranking(scores, made.wrong).auroc for scores in made.scores.values())
    expected = estimate({"gap": difference(one, other)}, made.groups, 2000, 0)["gap"]
    found = Gap(*made.aurocs.values()).estimate()
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=0.005)


def test_copies_of_a_row_do_not_narrow_the_interval():
    made = score_table(100, 50, a=1)
    alone = made.aurocs["a"].estimate()
    copied = Auroc(made.scores["a"].repeat(5), Labels(made.wrong.repeat(5), np.arange(100).repeat(5))).estimate()
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high), abs=0.015)


@pytest.mark.parametrize("strength", [100, -100])
def test_a_perfect_score_on_few_rows_still_has_a_wide_interval(strength):
    found = score_table(20, 10, a=strength).aurocs["a"].estimate()
    assert found.value == (strength > 0)
    assert 0.15 < found.high - found.low < 0.3


@pytest.mark.parametrize(("rows", "right"), [(40, 0.3), (40, 0.5), (200, 0.05), (200, 0.5), (1000, 0.05), (1000, 0.5)])
def test_intervals_cover_the_truth_and_equal_detectors_have_no_winner(rows, right):
    """benchmarks/finding_simulation.py has more draws, and more shapes."""
    random = np.random.default_rng(0)
    findings = [rank(draw(random, rows, right, 0.9, "normal", 2)) for _ in range(500)]
    ranked = [one for one in findings if one.kind != "too_few"]
    intervals = [standing.auroc for one in ranked for standing in one.standings]
    assert len(ranked) > 200
    assert 0.92 <= np.mean([one.low <= 0.9 <= one.high for one in intervals]) < 0.995
    assert np.mean([one.kind == "leads" for one in ranked]) <= 0.05


def test_the_best_of_many_useless_detectors_is_not_said_to_beat_chance():
    findings = [rank(score_table(100, 50, seed, **dict.fromkeys("abcdefgh", 0))) for seed in range(150)]
    assert np.mean([one.kind != "chance" for one in findings]) <= 0.05
    assert np.mean([one.standings[0].auroc.low > 0.5 for one in findings]) > 0.1


def test_a_clear_lead_is_named_and_a_tie_leaves_out_only_what_is_clearly_behind():
    assert rank(score_table(300, 150, weak=0.5, strong=2)).leader == "strong"
    tied = rank(score_table(300, 150, weak=0.3, one=2, other=2))
    assert tied.leader is None
    assert {one.method for one in tied.front} == {"one", "other"}


@pytest.mark.parametrize(("strengths", "kind"), [({"a": 0.3}, "chance"), ({"a": 1.5, "b": 1.2}, "tied")])
def test_the_rows_that_a_finding_asks_for_would_settle_it(strengths, kind):
    small = score_table(80, 40, 3, **strengths)
    before = rank(small)
    times = -(-before.rows_needed // 80)
    scores = {name: np.tile(own, times) for name, own in small.scores.items()}
    after = rank(ScoreTable("quiz", None, scores, np.tile(small.wrong, times), range(80 * times)))
    assert (before.kind, after.kind) == (kind, "leads")


@pytest.mark.parametrize(("wrong", "needed"), [(39, 400), (9, 45), (40, 400)])
def test_under_ten_rows_of_a_class_nothing_has_an_interval_or_a_rank(wrong, needed):
    made = score_table(40, wrong, weak=0, strong=9)
    found = rank(made)
    assert (found.kind, found.rows_needed, found.front) == ("too_few", needed, [])
    assert [(one.method, one.auroc.low) for one in found.standings] == [("weak", None), ("strong", None)]
    assert {(m.low, m.wrong, m.right) for m in score_metrics(made, Resampling(50, 0))} == {(None, wrong, 40 - wrong)}


def test_many_rows_on_few_passages_are_too_few():
    made = score_table(100, 50, a=3)
    assert rank(made).kind == "leads"
    assert rank(ScoreTable("quiz", None, made.scores, made.wrong, np.arange(100) % 4)).kind == "too_few"


def test_counts_are_rounded_up_to_two_digits():
    assert list(map(about, (7.2, 45, 400.0000001, 401, 12345))) == [8, 45, 400, 410, 13000]
