"""From a head with no GPU and no worker, under Ray's real autoscaler."""

import json
import time
from collections import Counter
from functools import partial

import pytest
import ray

from inside_ray.config.presets import PRESETS
from inside_ray.planning.hardware import Gpu
from tests.conftest import Home
from tests.nodes import autoscaling_head, slow
from tests.tiny import PLUGINS

pytestmark = slow
KINDS = {
    "cpu": {"resources": {"CPU": 16}, "max_workers": 4},
    "gpu": {"resources": {"CPU": 2, "GPU": 2}, "max_workers": 3},
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"), f"plugins={PLUGINS / 'whereabouts.py'}", "sampling.engine=whereabouts")
    (home.path / "70b").mkdir()
    (home.path / "70b" / "config.json").write_text(json.dumps(PRESETS["llama-70b"].shape))
    with autoscaling_head(KINDS):
        yield home


def started():
    """By their resources: the fake provider's nodes all carry the head's label."""
    workers = [node["Resources"] for node in ray.nodes() if "node:__internal_head__" not in node["Resources"]]
    return Counter("gpu" if "GPU" in resources else "cpu" for resources in workers)


def test_gpus_that_no_kind_of_node_has_are_an_error_and_start_nothing(home, capfd):
    assert home.run("eval", "--model", "70b", "--limit", 1, "model.gpus=4") == 2
    assert "model.gpus=4, but the Ray cluster has no GPU, and can start no node" in capfd.readouterr().err
    assert not started()


@pytest.fixture
def evaluate(home, encoder_folder, monkeypatch):
    monkeypatch.setattr("inside_ray.pipeline.resources.this_gpu", lambda: Gpu("bfloat16", 85))  # there is no card
    scoring = ("detectors=scorers_gpu", f"scoring.similarity_model={encoder_folder}", "scoring.resamples=20")
    rows = ("--limit", 8, "batch_size=2", "sampling.k=2", "tracking.uri=none://")
    return partial(home.run, "eval", "--model", "70b", *scoring, *rows)


def test_70b_starts_gpu_nodes_up_to_max_workers_with_scorers_on_their_gpus(home, evaluate):
    assert evaluate("max_workers=2", "--out", "run") == 0
    answers = home.table("run")
    nodes, devices, visible = zip(*answers.answer.str.split(), strict=True)
    assert set(devices) == {"cuda"}
    assert {frozenset(own.split(",")) for own in visible} == {frozenset("01")}
    assert sorted(answers.score_scorers_gpu) == [0] * 4 + [1] * 4
    assert (len(set(nodes)), started()["gpu"], started()["cpu"]) == (2, 2, 0)


def test_a_replica_whose_node_never_comes_holds_nothing_up_and_its_demand_ends_with_the_run(evaluate):
    assert evaluate("max_workers=4", "--out", "more") == 0
    deadline = time.monotonic() + 60
    while left := [group for group in ray.util.placement_group_table().values() if group["state"] != "REMOVED"]:
        assert time.monotonic() < deadline, left
        time.sleep(0.2)
