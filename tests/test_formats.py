"""What earlier releases stored must open whole. Never make tests/formats/1 anew: add a folder for a new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from inside_ray import Tagger
from inside_ray.backends import choose_backend
from inside_ray.cli.main import main
from inside_ray.config.load import build_config, read_settings
from inside_ray.runs.folder import RunFolder, new_manifest
from inside_ray.runs.stored import StoredRun
from inside_ray.sampling.clipping import read_bounds
from inside_ray.taggers.readers.joint import JointBart
from inside_ray.training.loop import Loop


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "stored"))


@pytest.mark.parametrize(("name", "rows"), [("scored", 24), ("tagged", 3), ("probe", 24)])
def test_a_run_is_reported_and_its_config_would_resume_it(name, rows):
    assert main(["report", name]) == 0 and Path(name, "report.html").read_text().count("<details>") == rows
    manifest, config = RunFolder(name).manifest(), build_config(read_settings(f"{name}/config.yaml"))
    assert manifest.difference(new_manifest(manifest.command, config, manifest.inputs)) is None


def test_signals_a_probe_and_thresholds_give_the_scores_that_they_gave():
    fitted = ["thresholds=limit.json", "scoring.probe=probe", "detectors=[sequence_nll,eigenscore,probe]"]
    assert main(["eval", "--from", "scored", *fitted, "tracking.uri=none://", "--out", "again"]) == 0
    then, now = pd.read_parquet("scored/answers"), pd.read_parquet("again/answers")
    pd.testing.assert_frame_equal(now[then.columns.drop("reasons")], then.drop(columns="reasons"))
    promise = json.loads(Path("limit.json").read_text())["promise"]
    assert now.accepted.mean() == promise["accepted"]
    assert now.accepted.equals(then.score_sequence_nll < promise["threshold"])
    assert set(now.reasons.explode()) == {"probe: it was fitted on this question"}


def test_clipping_thresholds_open():
    bounds = read_bounds(
        Path("scored/thresholds.safetensors"), choose_backend(StoredRun.open("scored").config).bounds_fingerprint
    )
    assert bounds.low.shape == (32,) and (bounds.low < bounds.high).all()


def test_a_review_sheet_is_read_back():
    assert main(["review", "tagged", "--sheet", "sheet.csv", "--out", "gold.jsonl"]) == 0
    found = [json.loads(line)["tags"] for line in Path("gold.jsonl").read_text().splitlines()]
    assert found == list(map(list, pd.read_parquet("tagged/summaries").tags))


@pytest.mark.parametrize("name", ["tagger", "joint"])
def test_a_trained_model_gives_the_probabilities_that_it_gave(name):
    (found,) = Tagger(name).tag("Mara: I land on Friday.", "Mara lands on Monday.")
    np.testing.assert_allclose(found.probabilities, json.loads(Path("expected.json").read_text())[name], atol=1e-5)


def test_a_checkpoint_restores_its_weights():
    model = JointBart.from_pretrained("joint")
    model.get_input_embeddings().requires_grad_(False)
    torch.nn.init.zeros_(model.tag_head.weight)
    loop = Loop(model, model.tag_head, 1e-3, 5)
    loop.restore(Path("checkpoint"))
    assert loop.step == 2 and model.tag_head.weight.equal(load_file("joint/model.safetensors")["tag_head.weight"])


def test_a_sweeps_record_opens():
    assert [point["values"] for point in RunFolder("sweep").read_json("sweep.json")["points"]] == [{"seed": "0"}]
