"""`calibrate` for people with few labels, and the files that it writes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_curve

from inside_ray.cli.main import main
from inside_ray.detectors.acceptance import Acceptance, cautions_of, with_its_settings
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.budget import best_promise, least_accepted, promises, rows_to_keep
from inside_ray.metrics.logistic import rising_platt
from inside_ray.metrics.thresholds import Aim, aim_at, threshold_for
from tests.stored import answered_run

FORMATS = Path(__file__).parents[1] / "formats"


def labelled(rows, strength, seed=0):
    wrong = np.arange(rows) % 2 == 0
    return wrong * strength + np.random.default_rng(seed).normal(size=rows), wrong


@pytest.fixture
def calibrated(tmp_path, capsys):
    """What was said, and the file."""

    def calibrate(scores, wrong, *words, status=0):
        answered_run(tmp_path / "run", {"energy": scores}, wrong)
        assert main(["calibrate", str(tmp_path / "run"), *words, "--out", str(tmp_path / "limit.json")]) == status
        return "".join(capsys.readouterr()), str(tmp_path / "limit.json")

    return calibrate


@pytest.mark.parametrize("digits", [0, 9], ids=["tied", "distinct"])
def test_each_aim_is_met_as_closely_as_the_scores_allow(digits):
    scores, wrong = labelled(100, 1)
    scores = scores.round(digits)
    precision, recall, cuts = precision_recall_curve(wrong, scores)
    best, catching, fifth = (
        scores >= threshold_for(aim, scores, wrong) for aim in (Aim("f1"), Aim("recall", 0.9), Aim("flag", 0.2))
    )
    assert f1_score(wrong, best) == pytest.approx(np.max(2 * precision * recall / (precision + recall + 1e-12)))
    assert catching.tolist() == (scores >= cuts[recall[:-1] >= 0.9][-1]).tolist()
    assert fifth.sum() == max(count for cut in cuts if (count := (scores >= cut).sum()) <= 20)


def test_the_cross_validated_f1_is_that_of_new_rows_where_the_rows_own_is_too_high():
    new, new_wrong = labelled(20_000, 1, seed=999)
    own, held_out, later = [], [], []
    for seed in range(100):
        scores, wrong = labelled(40, 1, seed)
        aimed = aim_at(Aim("f1"), scores, wrong, range(40), Resampling(0, seed))
        for figures, flagged, labels in ((own, scores, wrong), (later, new, new_wrong)):
            flagged = flagged >= aimed.threshold
            figures.append(2 * (flagged & labels).sum() / (flagged.sum() + labels.sum()))
        held_out.append(aimed.cross_validated.f1.value)
    assert np.mean(own) - np.mean(later) > 0.04
    assert np.mean(held_out) == pytest.approx(np.mean(later), abs=0.02)


def test_an_aim_gives_a_table_cross_validated_figures_and_no_promise(calibrated):
    scores, wrong = labelled(60, 2)
    said, path = calibrated(scores, wrong, "--recall", "0.9")
    errors = wrong[np.argsort(scores)[:30]].sum()
    assert re.search(rf"30 \(50%\) +{errors} +{errors / 30:.0%} \[", said)
    assert "Cross-validated in 5 folds" in said
    assert "no guarantee" in said
    assert "sure" not in said
    assert "Use it" in said
    assert not cautions_of(path)
    assert sum(not Acceptance.read(path).accepts(score) for score in scores[wrong]) == 27


def test_a_budget_that_cannot_be_kept_says_how_many_rows_it_takes_and_writes_no_file(calibrated):
    said, path = calibrated(*labelled(40, 3), "--budget", "0.1", status=2)
    assert "No threshold on energy" in said
    assert re.search(r"it would take about \d\d0 rows", said)
    assert not Path(path).exists()


def test_an_aim_that_flags_every_row_writes_no_file(calibrated):
    scores, wrong = labelled(60, 3)
    scores[0] = -9  # a wrong answer has the lowest score
    said, path = calibrated(scores, wrong, "--recall", "1", status=2)
    assert "flags every row" in said
    assert not Path(path).exists()


def test_a_budget_that_is_kept_needs_no_warning_though_its_detector_is_at_chance(calibrated):
    scores, _ = labelled(400, 0)
    said, path = calibrated(scores, np.arange(400) % 25 == 0, "--budget", "0.2")
    assert "no better than chance" in said
    assert Acceptance.read(path).promise.bound <= 0.2
    assert cautions_of(path) == []


def test_the_rows_that_a_budget_is_said_to_take_do_keep_it():
    scores, wrong = np.repeat([0.0, 1.0], 30), np.r_[np.arange(30) < 1, np.ones(30, bool)]
    needed = rows_to_keep(promises(scores, wrong, 0.95), 60, 0.1, 0.95)
    kept = [
        best_promise(promises(np.tile(scores, n), np.tile(wrong, n), 0.95), 0.1) for n in (needed // 240, needed // 60)
    ]
    assert kept[0] is None
    assert kept[1]
    assert rows_to_keep(promises(scores, wrong, 0.95), 60, 0.02, 0.95) is None
    assert least_accepted(0.1, 0.95) == 57
    assert [bool(best_promise(promises(np.zeros(n), np.zeros(n, bool), 0.95), 0.1)) for n in (56, 57)] == [False, True]


def test_a_detector_that_runs_against_the_labels_gets_no_threshold(calibrated):
    said, path = calibrated(*labelled(60, -1), "--flag", "0.3", status=2)
    assert "energy is no better than chance" in said
    assert "Cross-validated" not in said
    assert not Path(path).exists()


def test_a_probability_does_not_fall_as_the_score_rises():
    assert rising_platt(*labelled(60, -1))(np.array([-9, 9])) == pytest.approx([0.5, 0.5])


def test_with_one_right_answer_there_is_no_interval_and_no_file(calibrated):
    said, path = calibrated(np.arange(40), np.arange(40) > 0, "--f1", status=2)
    assert "too few rows" in said
    assert "%]" not in said
    assert not Path(path).exists()


def test_a_released_file_whose_probability_falls_keeps_its_threshold_and_gives_no_probability(tmp_path):
    stored = json.loads((FORMATS / "1" / "limit.json").read_text())
    (path := tmp_path / "limit.json").write_text(json.dumps(stored | {"probability": {"slope": -1, "bias": 0}}))
    found = Acceptance.read(str(path))
    assert found.accepts(68)
    assert not found.accepts(69)
    assert found.chance_wrong(68) is None
    assert "falls as the score rises" in cautions_of(str(path))[0]


def test_a_file_supplies_only_what_is_unset_and_never_code_or_an_address(tmp_path):
    stored = json.loads((FORMATS / "1" / "limit.json").read_text())
    stored["holds_for"] |= {"model.revision": "abc", "plugins": ["x.py"], "model.trust_remote_code": True}
    stored["holds_for"] |= {"api.base_url": "http://127.0.0.1:9"}
    (path := tmp_path / "limit.json").write_text(json.dumps(stored))
    found = with_its_settings({"thresholds": path, "sampling.k": 3})
    assert (found["model.name"], found["model.revision"], found["sampling.k"]) == ("tiny", "abc", 3)
    assert not found.keys() & {"plugins", "model.trust_remote_code", "api.base_url"}
    assert "model.revision" not in with_its_settings({"thresholds": path, "model.name": "copy"})


def test_two_aims_are_refused_and_without_out_nothing_is_written(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answered_run(tmp_path / "run", {"energy": [1, 2, 3]}, [0, 1, 1])
    assert main(["calibrate", "run", "--f1", "--budget", "0.1"]) == 2
    assert "one aim" in capsys.readouterr().err
    assert main(["calibrate", "run", "--f1"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_stored_threshold_with_an_aim_opens():
    found = Acceptance.read(str(FORMATS / "2" / "limit.json"))
    assert found.accepts(0.29)
    assert not found.accepts(0.3)
    assert found.chance_wrong(1) == pytest.approx(0.92, abs=0.01)
