"""Thresholds, clipping bounds, a probe and a run folder serve only what they were made with."""

import copy
import json
import shutil

import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.components import Fingerprint
from tests.tiny import causal_model, saved

SHORT = {"sampling.max_new_tokens": 2, "sampling.k": 2, "prompt.examples": "[]", "scoring.resamples": 20}


@pytest.fixture(scope="module")
def models(home):
    """Three folders of one name: a model, a copy of it, and a model with one other weight."""
    first, other = saved(causal_model(), home.path / "a" / "model"), copy.deepcopy(causal_model())
    other.model.norm.weight.data[3] += 0.1
    same = shutil.copytree(first, home.path / "b" / "model", copy_function=shutil.copyfile)
    for name, start in (("old", 0), ("new", 40)):
        lines = "".join(f"Who is {n}?,{['Ann,yes', 'so very wrong,no'][n % 2]}\n" for n in range(start, start + 30))
        (home.path / f"{name}.csv").write_text(f"question,answer,correct\n{lines}")
    assert score(home, first, "old.csv", "clipping.source=bank", "--out", "old") == 0
    assert home.run("calibrate", "old", "--detector", "sequence_nll", "--budget", 0.5, "--out", "limit.json") == 0
    for name, seed in (("probe", 0), ("other-probe", 1)):
        assert home.run("train", "probe", "--data", "old", f"seed={seed}", "tracking.uri=none://", "--out", name) == 0
    return first, str(same), saved(other, home.path / "c" / "model")


def score(home, model, *more):
    short = (f"{key}={value}" for key, value in SHORT.items())
    return home.run("score", "--model", model, *short, "tracking.uri=none://", *more)


@pytest.mark.parametrize(
    "fitted",
    [
        {"thresholds": "limit.json"},
        {"clipping.source": "precomputed", "clipping.path": "old/thresholds.safetensors"},
        {"detectors": "probe", "scoring.probe": "probe"},
    ],
    ids=["thresholds", "bounds", "probe"],
)
def test_a_copy_of_the_model_is_served_and_another_of_its_name_is_not(home, models, fitted, monkeypatch):
    monkeypatch.chdir(home.path)
    assert Detector(models[1], settings=SHORT | fitted).check("Who?", "Ann")[0].scores
    with pytest.raises(InsideRayError, match="made with another content of model.name"):
        Detector(models[2], settings=SHORT | fitted)


def test_thresholds_on_a_learned_detector_hold_for_its_probe_alone(home, models, capfd):
    assert score(home, models[0], "new.csv", "detectors=combination", "scoring.probe=probe", "--out", "new") == 0
    assert home.run("calibrate", "new", "--budget", 0.5, "--out", "learned.json") == 0
    for probe, status in (("probe", 0), ("other-probe", 2)):
        assert score(home, models[0], "new.csv", "thresholds=learned.json", f"scoring.probe={probe}") == status
    assert "made with another probe" in capfd.readouterr().err


def test_thresholds_that_were_stored_with_no_digests_know_a_folder_by_its_name(home, models):
    stored = json.loads((home.path / "limit.json").read_text())
    del stored["digests"]
    (path := home.path / "released.json").write_text(json.dumps(stored))
    assert Detector(models[1], thresholds=path, settings=SHORT).check("Who?", "Ann")[0].accepted is not None


def test_two_publishers_models_of_one_name_differ():
    one, other = (Fingerprint({"model.name": f"{publisher}/model"}) for publisher in "ab")
    assert one.differing_setting(other) == "model.name"
