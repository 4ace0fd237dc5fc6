"""Runs on three nodes, while their workers, nodes and drivers are killed."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from safetensors.numpy import load_file

from inside_ray.actors.stage import MOST_DEATHS
from tests.tiny import PLUGINS

ROWS, BATCH = 200, 4
DICE = (f"plugins={PLUGINS / 'dice.py'}", "sampling.engine=dice", "sampling.k=3", "detectors=eigenscore")
POISON = """
import os
from inside_ray import detector

@detector("poison")
def poison(evidence):
    return os._exit(1) if evidence.question == {question!r} else 0
"""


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
        assert running()
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def start(home, *arguments):
    command = [sys.executable, "-m", "inside_ray", *map(str, arguments)]
    scratch = {"TMPDIR": str(home.path)}
    return subprocess.Popen(command, cwd=home.path, env=os.environ | scratch, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def survivor(home, cluster):
    """One run loses its bank and a sampler while the bank fills, then a node, then its driver; and is finished."""
    bank = ("clipping.source=bank", "clipping.percentile=10", f"clipping.calibration_rows={ROWS}")
    command = ("eval", *DICE, *bank, "scoring.resamples=20", "tracking.uri=none://")
    with start(home, *command, f"batch_size={BATCH}", "--out", "run") as driver:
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
    cluster.add_node(num_cpus=1)  # for the tests that follow
    assert home.run(*command, "batch_size=50", "executor=local", "--out", "run") == 0
    assert home.run(*command, "executor=local", "--out", "unbroken") == 0
    return kept


def test_every_row_is_there_once_with_the_answers_and_thresholds_of_an_unbroken_run(home, survivor):
    pd.testing.assert_frame_equal(home.table("run"), home.table("unbroken"))
    many, one = (load_file(home.path / run / "thresholds.safetensors") for run in ("run", "unbroken"))
    np.testing.assert_array_equal([many["low"], many["high"]], [one["low"], one["high"]])
    assert home.table("run", "signals").position.tolist() == list(range(ROWS))


def test_a_run_leaves_no_idle_worker_on_the_cluster(home, survivor):
    assert home.run("eval", *DICE, "--limit", 2, "scoring.resamples=20", "tracking.uri=none://") == 0
    until(lambda: not actors("SamplerActor") + actors("ScorerActor"), lambda: True)


def test_finished_batches_are_not_done_again(home, survivor):
    assert survivor == {path: path.stat().st_mtime_ns for path in survivor}


def test_a_row_that_keeps_killing_its_worker_is_unscored_and_its_neighbours_live(home, survivor):
    (home.path / "poison.py").write_text(POISON.format(question=home.table("run").question[2]))
    scoring = (f"plugins=[poison.py,{PLUGINS / 'dice.py'}]", "detectors=[eigenscore,poison]", "--limit", BATCH)
    assert home.run("eval", "--from", "run", *scoring, "--out", "poisoned") == 0
    rows = home.table("poisoned")
    assert home.summary("poisoned")["cost"]["restarts/ScorerActor"] == 2 * MOST_DEATHS  # over the batch, then the row
    assert rows.unscored.dropna().to_dict() == {2: "it keeps killing its worker"}
    np.testing.assert_allclose(rows.score_eigenscore[[0, 1, 3]], home.table("run").score_eigenscore[[0, 1, 3]])
