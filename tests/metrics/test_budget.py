import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from inside_ray.cli.main import main
from inside_ray.metrics.budget import CANDIDATES, best_promise, promises
from inside_ray.metrics.ranking import Ranking
from tests.stored import answered_run


def population(size, rounded=False):
    random = np.random.default_rng(0)
    scores = random.normal(size=size).round(0 if rounded else 9)
    return scores, random.random(size) < expit(2 * scores - 1)


@pytest.mark.parametrize("rounded", [False, True], ids=["distinct", "tied"])
def test_over_200_random_splits_the_budget_is_kept_as_often_as_promised(rounded):
    """Taking the threshold at which the sample's own error meets the budget fails about half of the time."""
    (scores, wrong), random = population(40_000, rounded), np.random.default_rng(1)
    errors, naive = [], []
    for _ in range(200):
        seen, new = np.split(random.permutation(len(scores)), [800])
        found = promises(scores[seen], wrong[seen], 0.95)
        for rates, promise in ((errors, best_promise(found, 0.2)), (naive, [p for p in found if p.error <= 0.2][-1])):
            rates.append(wrong[new][scores[new] < promise.threshold].mean())
    assert np.mean(np.array(errors) > 0.2) <= 0.05
    assert rounded or np.mean(np.array(naive) > 0.2) > 0.1


def test_a_bound_is_clopper_pearsons():
    (promise,) = promises(np.zeros(100), np.arange(100) < 7, 0.9)
    assert promise.threshold is None
    assert binom.cdf(7, 100, promise.bound) == pytest.approx(0.1 / CANDIDATES)


def test_calibrate_saves_a_threshold_or_says_that_none_keeps_the_budget(tmp_path, capsys):
    scores, wrong = population(1000)
    answered_run(tmp_path / "run", {"energy": scores}, wrong)
    for budget, said, status in ((0.2, "Accept answers whose energy", 0), (0.001, "No threshold on energy", 2)):
        command = [
            "calibrate",
            str(tmp_path / "run"),
            "--budget",
            str(budget),
            "--out",
            str(tmp_path / f"{budget}.json"),
        ]
        assert main(command) == status
        assert said in capsys.readouterr().out
        assert main(command) == 2
    stored = json.loads((tmp_path / "0.2.json").read_text())
    assert stored["promise"]["error"] == wrong[scores < stored["promise"]["threshold"]].mean()
    assert stored["probability"] == pytest.approx({"slope": 2, "bias": -1}, abs=0.3)


def test_prr_is_the_area_under_the_rejection_curve_with_ties_in_any_order():
    (scores, wrong), random = population(60, rounded=True), np.random.default_rng(0)
    counts = random.integers(0, 3, 60)
    drawn, bad = scores.repeat(counts), wrong.repeat(counts)

    def area(ranks):
        return ((~bad)[np.argsort(ranks)].cumsum() / np.arange(1, len(bad) + 1)).mean() - (~bad).mean()

    expected = np.mean([area(drawn + random.random(len(bad)) / 2) for _ in range(3000)]) / area(bad)
    assert Ranking(scores, wrong).prediction_rejection(counts[None].astype(float))[0] == pytest.approx(
        expected, abs=0.005
    )


def test_detectors_are_paired_with_the_best_and_the_trivial_one(tmp_path):
    (scores, wrong), noise = population(2000), np.random.default_rng(5).normal(size=2000)
    columns = {"energy": scores, "answer_length": noise, "perplexity": np.exp(4 * scores)}
    found = {(m["method"], m["metric"]): m for m in answered_run(tmp_path, columns, wrong).summary["metrics"]}
    gain = roc_auc_score(wrong, scores) - roc_auc_score(wrong, noise)
    assert found["energy", "auroc_vs_answer_length"]["value"] == pytest.approx(gain)
    assert found["answer_length", "auroc_vs_best"]["value"] == pytest.approx(-gain)
    assert [found["perplexity", "auroc_vs_best"][key] for key in ("low", "high")] == [0, 0]
    assert found["energy", "auprc"]["value"] == pytest.approx(average_precision_score(wrong, scores))
    scaling, folds = make_pipeline(StandardScaler(), LogisticRegression()), PredefinedSplit(np.arange(2000) % 5)
    chances = cross_val_predict(scaling, scores[:, None], wrong, cv=folds, method="predict_proba")[:, 1]
    bins = [(chances * 10).astype(int) == number for number in range(10)]
    expected = sum(own.mean() * abs(chances[own].mean() - wrong[own].mean()) for own in bins)
    assert found["energy", "ece"]["value"] == pytest.approx(expected, abs=1e-6)
