"""Runs on three nodes, while their workers, nodes and drivers are killed."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from inside_ray.actors import parcels
from inside_ray.actors.base import TOO_LARGE, Setup
from inside_ray.actors.sampler import SamplerActor
from inside_ray.config.load import build_config, read_settings
from inside_ray.data.sources import read_rows
from inside_ray.detectors.spectral import eigenscore
from inside_ray.pipeline.stream import batches_of
from inside_ray.sampling.clipping import MemoryBank
from inside_ray.sampling.sampler import Sampler
from tests.nodes import three_nodes
from tests.tiny import causal_model, settings, tokenizer

ROWS, BATCH = 200, 4
SHORT = ("sampling.max_new_tokens=5", "sampling.k=3", "scoring.resamples=20", "prompt.examples=[]")
POISON = """
import os
from inside_ray import detector

@detector("poison")
def poison(evidence):
    return os._exit(1) if evidence.question == {question!r} else 0
"""


@pytest.fixture(scope="module")
def cluster():
    with three_nodes(include_dashboard=False) as nodes:
        yield nodes


def actors(name):
    """Those that are at work, among this test's own processes."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (name in " ".join(child.cmdline()) and child.cmdline()[0].startswith("ray::"))
    return found


def until(condition, running):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert running() and time.monotonic() < deadline
        time.sleep(0.01)
    return found


def start(home, *arguments):
    command = [sys.executable, "-m", "inside_ray", *map(str, arguments)]
    scratch = {"TMPDIR": str(home.path)}
    return subprocess.Popen(command, cwd=home.path, env=os.environ | scratch, stderr=subprocess.PIPE, text=True)


def check_against_the_library(home, run):
    config = build_config(read_settings(home.path / run / "config.yaml"))
    rows, sampler = list(read_rows(config)), Sampler(config, causal_model(), tokenizer())
    bank = MemoryBank(config.clipping.size, config.clipping.percentile, rolling=False)
    answered = sampler.answer(rows, activations=True)
    bank.push({(row.dataset, row.position): one.activations for row, one in zip(rows, answered, strict=True)})
    expected, found = [one.generation for one in sampler.answer(rows, bank.bounds())], home.table(run)
    assert found.position.tolist() == home.table(run, "signals").position.tolist() == list(range(len(rows)))
    assert found.answer.tolist() == [one.answer.text for one in expected]
    scores = [eigenscore([sample.embeddings["last:2"] for sample in one.clipped]) for one in expected]
    np.testing.assert_allclose(found.score_eigenscore_clipped, scores, atol=1e-4)


@pytest.fixture(scope="module")
def survivor(home, cluster, llama_folder):
    """One run loses its bank and a sampler while the bank fills, then a node, then its driver; and is finished."""
    bank = ("clipping.source=bank", "clipping.percentile=10", f"clipping.calibration_rows={ROWS}")
    command = ("eval", "--model", llama_folder, *SHORT, *bank, "--out", "run")
    with start(home, *command, f"batch_size={BATCH}") as driver:
        try:

            def wait(pattern, count=1):
                until(lambda: len(list(home.path.glob(pattern))) >= count, lambda: driver.poll() is None)

            wait("inside-ray-bank-*/bank.safetensors")
            for process in (actors("BankActor")[0], actors("SamplerActor")[0]):
                process.kill()
            assert not (home.path / "run" / "thresholds.safetensors").exists()
            wait("run/answers/part-*")
            cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
            wait("run/answers/part-*", len(list(home.path.glob("run/answers/part-*"))) + 3)
        finally:
            driver.kill()
    kept = {path: path.stat().st_mtime_ns for path in home.path.glob("run/answers/part-*")}
    assert len(kept) < ROWS / BATCH
    assert home.run(*command, "batch_size=50") == 0
    return kept


def test_every_row_is_there_once_with_the_answers_and_thresholds_of_an_unbroken_run(home, survivor):
    check_against_the_library(home, "run")


def test_only_the_batches_in_flight_were_done_again(home, survivor):
    assert survivor == {path: path.stat().st_mtime_ns for path in survivor}
    assert home.summary("run")["cost"].get("restarts/SamplerActor", 0) <= 2  # one for each sampler that was killed


def test_a_row_that_keeps_killing_its_worker_is_unscored_and_its_neighbours_live(home, survivor):
    (home.path / "poison.py").write_text(POISON.format(question=home.table("run").question[2]))
    scoring = ("plugins=poison.py", "detectors=[eigenscore,poison]", "--limit", BATCH)
    assert home.run("eval", "--from", "run", *scoring, "--out", "poisoned") == 0
    rows = home.table("poisoned")
    assert rows.unscored.dropna().to_dict() == {2: "it keeps killing its worker"}
    np.testing.assert_allclose(rows.score_eigenscore[[0, 1, 3]], home.table("run").score_eigenscore[[0, 1, 3]])


def test_out_of_memory_shrinks_the_batch_and_only_a_row_that_never_fits_is_unscored(cluster, llama_folder, monkeypatch):
    config = settings(model__name=llama_folder, data__sources=["demo-questions"], limit=12, prompt__examples=[])
    rows = list(read_rows(config))
    rows[5] = replace(rows[5], context="very long " * 150)
    (batch,) = batches_of(rows, len(rows), len(rows), 1)
    whole = SamplerActor(Setup(config))(batch)
    allocate = torch.Tensor.new_empty

    def scarce(like, *shape):
        """Room for the keys of 800 tokens; past it, PyTorch's own allocator fails."""
        return allocate(like, 2**60) if len(shape) == 3 and shape[0] > 800 else allocate(like, *shape)

    monkeypatch.setattr(torch.Tensor, "new_empty", scarce)
    shrunk = SamplerActor(Setup(config))(batch)
    assert shrunk["unscored"].to_pylist() == [None] * 5 + [TOO_LARGE] + [None] * 6
    texts = [[one and one["text"] for one in table["greedy"].to_pylist()] for table in (whole, shrunk)]
    assert texts[1] == [*texts[0][:5], None, *texts[0][6:]]


def test_a_worker_with_another_disk_gets_the_drivers_model(cluster, llama_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    config = settings(model__name=llama_folder)
    (parcel,) = parcels.parcels_of(config).values()
    assert parcel.here() == Path(llama_folder)
    copy = parcel.fetched()
    assert copy.is_relative_to(tmp_path) and copy.name == Path(llama_folder).name
    assert {f.name: f.read_bytes() for f in copy.iterdir()} == {f.name: f.read_bytes() for f in parcel.path.iterdir()}
