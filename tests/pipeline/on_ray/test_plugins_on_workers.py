"""A back end, a detector and a tagger, each from one file that the workers do not have."""

import shutil

import numpy as np
import pytest
import ray

from inside_ray.actors.bank import SharedBank
from tests.tiny import PLUGINS, settings

DICE = ("sampling.engine=dice", "sampling.k=3", "scoring.resamples=20", "tracking.uri=none://")


@pytest.fixture(scope="module")
def plugins(home):
    files = [shutil.copy(PLUGINS / f"{name}.py", home.path) for name in ("dice", "odd_answers", "long_words")]
    return f"plugins=[{','.join(files)}]"


def test_they_run_in_actors_and_an_exception_costs_one_score(home, plugins, capfd):
    (home.path / "quiz.csv").write_text("question,answer\nWho?,1\nBoom?,2\nWhy?,3\n")
    data = ("--data", "quiz.csv", "--data", "demo-dialogues", "--limit", 3, "--tagger", "long_words")
    before = ray.data.DataContext.get_current().copy()
    assert home.run("eval", *data, plugins, *DICE, "detectors=[odd_answer,eigenscore]", "--out", "run") == 0
    rows = home.table("run")
    assert rows.score_odd_answer[[0, 2]].tolist() == [int(rows.answer[at]) % 2 for at in (0, 2)]
    assert rows.reasons.map(list).tolist() == [
        [],
        ["odd_answer: the plug-in raised KeyError: 'no explosions, please'"],
        [],
    ]
    assert rows.score_eigenscore.notna().all()
    assert "A plug-in raised an error" in capfd.readouterr().out
    summaries = home.table("run", "summaries")
    assert summaries.tags.map(list).tolist() == [["O", "N", "O", "O"]] * 3
    assert summaries.rougeL.notna().all()
    assert (
        ray.data.DataContext.get_current().execution_no_progress_timeout_s
        == before.execution_no_progress_timeout_s
        != -1
    )


def test_a_mistake_that_only_a_worker_can_find_is_one_line(home, plugins, capfd):
    assert home.run("eval", "--model", "lost", plugins, *DICE, "--limit", 1, "--out", "failed") == 2
    assert capfd.readouterr().err.splitlines()[-1] == "error: the die is lost"


def test_more_workers_than_the_cluster_can_hold_is_an_error(home, plugins, capfd):
    assert home.run("eval", plugins, *DICE, "workers=9999") == 2
    assert "workers=9999 cannot be scheduled" in capfd.readouterr().err


def test_a_shared_rolling_bank_clips_nothing_until_it_is_full(tmp_path):
    clipping = settings(clipping__source="bank", clipping__bank="rolling", clipping__size=4).clipping
    bank = SharedBank(clipping, tmp_path / "bank.safetensors")
    for position in range(2):
        assert bank.bounds() is None
        bank.push({("d", position): np.ones((2, 3), np.float32)})
    assert bank.count() == 4
    assert bank.bounds().high.tolist() == [1, 1, 1]
