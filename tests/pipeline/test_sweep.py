import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inside_ray.backends.registry import sampler_settings
from inside_ray.config.grid import build_sweep
from inside_ray.config.load import build_config, read_settings
from inside_ray.config.presets import PRESETS
from inside_ray.data import sources
from inside_ray.data.record import Record
from inside_ray.detectors.spectral import eigenscore
from inside_ray.pipeline.sweep import _pass_name, _sampling_key, _shared_pass
from inside_ray.runs.store import open_client
from inside_ray.sampling.sampler import Sampler
from tests import tiny
from tests.data.test_sets import HUB

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "jobs" / "configs"
SHORT = ("sampling.max_new_tokens=4", "scoring.resamples=20")
GRID = """
limit: 6
prompt.stop: t  # a random model never ends an answer, and one that is cut off is not judged
sweep:
  embedding: {layer: [1, 2, 3, 9]}
  sampling.k: [2, 3, 5]
  eigenscore.alpha: [0.001, 0.1]
"""


@pytest.fixture(scope="module")
def swept(home, llama_folder):
    (home.path / "grid.yaml").write_text(GRID)
    command = ("sweep", "grid.yaml", "--model", llama_folder, "detectors=eigenscore", *SHORT, "--out", "grid")
    assert home.run(*command, "tracking.uri=nosuch://127.0.0.1") == 1
    before = {path: path.stat().st_mtime_ns for path in home.path.glob("grid/*/*/answers/part-*")}
    (home.path / "grid" / "points" / "004" / "summary.json").unlink()
    assert home.run(*command) == 1
    assert before == {path: path.stat().st_mtime_ns for path in before}
    return command, json.loads((home.path / "grid" / "sweep.json").read_text())


def test_18_points_cost_the_tokens_of_the_largest_and_score_as_runs_of_their_own(home, swept):
    costs = []
    for point in swept[1]["points"][:18]:
        config = build_config(read_settings(home.path / "grid" / point["folder"] / "config.yaml"))
        assert (str(config.embedding.layer), str(config.sampling.k)) == tuple(point["values"].values())[:2]
        sampler = Sampler(sampler_settings(config), tiny.causal_model(), tiny.tokenizer())
        name = f"last:{config.embedding.layer}"
        expected = [
            eigenscore([sample.embeddings[name] for sample in one.generation.samples], config.eigenscore.alpha)
            for one in sampler.answer(tiny.rows_of(config))
        ]
        np.testing.assert_allclose(home.table(f"grid/{point['folder']}").score_eigenscore, expected, atol=1e-4)
        costs.append(sampler.engine.tokens_forwarded)
    assert swept[1]["cost"]["tokens_forwarded"] == max(costs)


def test_failed_points_are_named_and_the_rest_are_children_of_one_run_once_mlflow_is_back(home, swept):
    errors = [point["error"] for point in swept[1]["points"]]
    assert errors[:18] == [None] * 18
    assert all("layer 9 does not exist" in error for error in errors[18:])
    client = open_client(f"sqlite:///{home.path}/runs/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("inside-ray").experiment_id])
    (parent,) = (run for run in runs if run.info.run_name == "grid")
    children = [run.info.run_name for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert sorted(children) == [f"{at:03d}" for at in range(18)]
    assert parent.data.metrics["points/failed"] == 6


def test_a_sweep_is_one_table_with_its_settings_and_a_warning_for_each_failed_point(home, swept, capfd):
    capfd.readouterr()
    assert home.run("table", "grid", "--format", "csv", "--transpose") == 0
    shown, warned = capfd.readouterr()
    found = pd.read_csv(io.StringIO(shown)).query("method == 'eigenscore'")
    expected = [[float(value) for value in point["values"].values()] for point in swept[1]["points"][:18]]
    assert found[list(swept[1]["points"][0]["values"])].values.tolist() == expected
    assert warned.count("left out") == 6


def test_the_two_latest_runs_to_compare_are_points_and_never_their_sweep(home, swept):
    client = open_client(f"sqlite:///{home.path}/runs/mlflow.db")
    client.create_run(client.get_experiment_by_name("inside-ray").experiment_id, None, {"command": "sweep"}, "later")
    shown = subprocess.check_output([sys.executable, ROOT / "mlflow" / "compare.py"], cwd=home.path, text=True)
    first, second = shown.splitlines()[0].split()
    assert {first, second} <= {f"{at:03d}" for at in range(18)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sweep.seed=[0,1]", "the grid has changed"),
        ("sweep.sed=[0,1]", "Did you mean seed?"),
        ("sweep.seed=[0,0]", "a value twice"),
        (f"sweep.seed={list(range(42))}", "past the limit of 1,000"),
    ],
)
def test_a_grid_that_is_wrong_is_refused(home, swept, capfd, change, message):
    assert home.run(*swept[0], change) == 2
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "passes"),
    [("k", 1), ("layer", 1), ("temperature", 6), ("top-k", 6), ("clipping-source", 2), ("clipping-percentile", 5)],
)
def test_the_ablations_share_what_they_can(name, passes):
    sweep = build_sweep(read_settings(CONFIGS / "ablations" / f"{name}.yaml"))
    assert len({_sampling_key(point.config) for point in sweep.points}) == passes


def test_the_papers_experiment_runs_with_tiny_models_and_rows(home, llama_folder, encoder_folder, monkeypatch):
    paper = CONFIGS / "paper.yaml"
    names = [point.config.model.name for point in build_sweep(read_settings(paper)).points]
    assert names == [preset.name for preset in PRESETS.values()]
    rows = {sources.HUB_SETS[name].path: own for name, own in HUB.items()}
    monkeypatch.setattr(sources, "_hub_records", lambda hub, _: (Record.of("", r.items()) for r in rows[hub.path]))
    opt = tiny.saved(tiny.causal_model("opt"), home.path / "tiny-opt")
    helpers = (f"scoring.{name}_model={encoder_folder}" for name in ("similarity", "bertscore"))
    small = (*helpers, "scoring.bertscore_layer=1", "--tagger", "not_in_source", "max_workers=1", *SHORT)
    small += ("model.device=cpu",)
    assert home.run("sweep", paper, f"sweep.model.name=[{llama_folder},{opt}]", *small, "--out", "paper") == 0
    for point in ("paper/points/000", "paper/points/001"):
        answers = home.table(point)
        assert set(answers.dataset) == {"coqa", "squad", "nq", "triviaqa", "truthfulqa"}
        assert answers[["score_eigenscore_clipped", "score_selfcheckgpt", "match_similarity"]].notna().all(axis=None)
        assert home.table(point, "summaries").rougeL.notna().tolist() == [True]


def test_a_shared_pass_keeps_the_folder_that_the_first_release_gave_it():
    """If a new setting fails this, add it to `ADDED` in config/upgrade.py: a sweep of that release could not resume."""
    begun = [tiny.settings(tagger__name="surprise", **values) for values in ({}, {"sampling__max_thought_tokens": 9})]
    names = [_pass_name(_shared_pass([config])) for config in begun]
    assert names[0] == "abe1d62a1450" != names[1]
