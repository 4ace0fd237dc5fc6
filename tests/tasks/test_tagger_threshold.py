"""`calibrate` on a tagger's run, and the use of its file."""

import json
from pathlib import Path

import numpy as np
import pytest

from inside_ray import Tagger
from inside_ray.cli.main import main
from inside_ray.config.schema import Calibrate
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.errors import InsideRayError
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.calibration import calibration_of
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.review_order import inclusion_chances, review_order
from inside_ray.metrics.thresholds import Aim, threshold_for
from inside_ray.planning.make import make_plan, plan_server
from inside_ray.records import TextRow
from inside_ray.tasks.tagging.labels import Label, Review
from tests.stored import answered_run, tagged_run
from tests.tiny import settings

PLUGIN = str(Path(__file__).parents[1] / "plugins" / "digit_tagger.py")
QUICK = ("scoring.resamples=20", "tracking.uri=none://")


def population(count, seed):
    """Rows are wrong far more often than their risks say."""
    random = np.random.default_rng(seed)
    risks = (random.beta(0.5, 3, count) * 999).round() / 1000
    return risks, random.random(count) < np.clip(3 * risks - 0.3, 0.01, 0.98)


def drawn_for_review(risks, count, seed):
    drawn = review_order(risks, seed)[:count]
    return drawn, 1 / inclusion_chances(risks, seed, np.isin(np.arange(len(risks)), drawn))[drawn]


def reviewed_run(path, skipped=0):
    risks, wrong = population(600, 0)
    rows = [TextRow(source=f"Shop {at}", text=f"It has {round(1000 * risk)} kites.") for at, risk in enumerate(risks)]
    review = Review(tagged_run(path, rows, "digits", [PLUGIN]))
    labels = {index: Label(not wrong[index]) for index in review.order[:300]}
    review.save(labels | dict.fromkeys(review.order[:skipped], Label(None)))
    return risks, wrong


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    risks, wrong = reviewed_run(folder / "run")
    assert main(["calibrate", str(folder / "run"), "--recall", "0.9", "--out", str(folder / "t.json"), *QUICK]) == 0
    return str(folder / "t.json"), risks, wrong


def test_the_file_supplies_the_tagger_and_a_text_is_flagged_and_marked_from_its_risk_on(calibrated):
    path, risks, wrong = calibrated
    tagger = Tagger(thresholds=path, settings={"plugins": [PLUGIN]})
    found = tagger.tag("Shop", [f"It has {round(1000 * risk)} kites." for risk in risks])
    flagged = np.array([tagged.flagged for tagged in found])
    assert flagged.tolist() == (risks >= Acceptance.read(path).threshold).tolist()
    assert flagged.tolist() == [bool(tagged.spans) for tagged in found]
    assert flagged[wrong].mean() == pytest.approx(0.9, abs=0.05)


def test_the_file_is_refused_for_another_tagger_other_weights_and_a_detector(calibrated, tmp_path):
    path = calibrated[0]
    with pytest.raises(InsideRayError, match="holds for tagger.name='digits'"):
        Tagger("all_o", thresholds=path)
    with pytest.raises(InsideRayError, match="a tagger's threshold"):
        make_plan("eval", settings(thresholds=path, data__sources="demo-questions"))
    stored = json.loads(Path(path).read_text()) | {"digests": {"plugin inside_ray_plugin_digit_tagger": "other"}}
    (tmp_path / "other.json").write_text(json.dumps(stored))
    with pytest.raises(InsideRayError, match="made with another plugin"):
        Tagger(thresholds=tmp_path / "other.json", settings={"plugins": [PLUGIN]})


def test_a_detectors_file_is_refused_by_a_tagger(tmp_path):
    answered_run(tmp_path / "run", {"energy": range(40)}, [0] * 20 + [1] * 20)
    assert main(["calibrate", str(tmp_path / "run"), "--f1", "--out", str(tmp_path / "t.json"), *QUICK]) == 0
    with pytest.raises(InsideRayError, match="a detector's threshold"):
        Tagger("all_o", thresholds=tmp_path / "t.json")


def test_a_server_gives_the_file_to_its_tagger_and_not_to_its_detector(calibrated):
    path = calibrated[0]
    plan = plan_server(settings(thresholds=path, tagger__name="digits", plugins=[PLUGIN], model__name="none"))
    assert plan.tagging.tagger.flag_from == Acceptance.read(path).threshold
    assert plan.checking.answering.scorer.thresholds is None


def test_a_reviews_file_keeps_its_weights_when_it_is_tagged_again(calibrated, home):
    labels = Path(calibrated[0]).parent / "run" / "labels.jsonl"
    assert home.run("tag", labels, "--tagger", "digits", f"plugins={PLUGIN}", *QUICK, "--out", "again") == 0
    assert home.run("calibrate", "again", "--recall", "0.9", "--out", "again.json", *QUICK) == 0
    again = Acceptance.read(home.path / "again.json").aimed
    first = Acceptance.read(calibrated[0]).aimed
    assert (again.threshold, again.accepted) == pytest.approx((first.threshold, first.accepted))


def test_skipped_rows_count_against_a_budget(tmp_path, capsys):
    reviewed_run(tmp_path / "all")
    reviewed_run(tmp_path / "skipping", skipped=100)
    statuses = [
        main(["calibrate", str(tmp_path / name), "--budget", "0.15", "--out", str(tmp_path / f"{name}.json"), *QUICK])
        for name in ("all", "skipping")
    ]
    assert statuses == [0, 2]
    assert "100 skipped rows count as wrong" in capsys.readouterr().out


def test_an_aim_holds_for_all_rows_though_doubtful_ones_were_likelier_to_be_labelled():
    risks, wrong = population(20_000, 1)
    drawn, weights = drawn_for_review(risks, 2000, 0)
    aim = Aim("flag", 0.2)
    weighted = threshold_for(aim, risks[drawn], wrong[drawn], weights)
    assert (risks >= weighted).mean() == pytest.approx(0.2, abs=0.02)
    assert (risks >= threshold_for(aim, risks[drawn], wrong[drawn])).mean() < 0.16


def test_a_budget_is_kept_where_the_errors_hide_among_the_rows_that_are_seldom_labelled():
    risks = np.tile([0.0, 0.4], 2000)
    wrong = (risks == 0) & (np.random.default_rng(0).random(4000) < 0.42)
    broken = {True: 0, False: 0}
    for seed in range(10):
        drawn, weights = drawn_for_review(risks, 600, seed)
        table = ScoreTable("", None, {"risk": risks[drawn]}, wrong[drawn], drawn.tolist())
        for is_weighted in broken:
            found = calibration_of(table, Calibrate(budget=0.2), Resampling(0, seed), weights if is_weighted else None)
            broken[is_weighted] += found.promise is not None
    assert wrong.mean() > 0.2
    assert broken[True] == 0
    assert broken[False] > 5
