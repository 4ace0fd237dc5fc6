"""`train`, `tag` and `summarize` from end to end."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import torch
from safetensors.torch import load_file

from inside_ray.config.load import build_config, read_settings
from inside_ray.data.splits import split_of, training_parts
from inside_ray.runs.tracking import open_client
from inside_ray.text.words import WORD
from inside_ray.training.examples import cases_of
from inside_ray.training.kinds import build_training
from tests.nodes import kill_with_children
from tests.tiny import CASES, DIALOGUES, rows_of, summariser_of, training_settings


def wait_for_checkpoint(folder, process, after=""):
    """The name of the first that is later than `after`."""
    while True:
        assert process.poll() is None
        listed = "".join(path.read_text() for path in folder.glob("checkpoints/*/*snapshot.json"))
        if (latest := max(re.findall(r"checkpoint_2[\d_.-]+", listed), default="")) > after:
            return latest
        time.sleep(0.01)


def kill_a_worker():
    """The cluster's nodes, and so its workers, descend from the process of the tests."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "RayTrainWorker" in "".join(child.cmdline()):
                child.kill()
                return
    raise AssertionError("no worker is training")


@pytest.fixture(scope="module")
def trained(home, encoder_folder):
    """On two workers. It goes on by itself after one is killed; then all is killed, and it is resumed."""
    settings = (
        "workers=2",
        "train.epochs=2",
        "train.batch_size=1",
        "train.checkpoint_steps=3",
        "train.learning_rate=1e-3",
    )
    arguments = ("train", "tagger", "--model", encoder_folder, "--data", "demo-dialogues", *settings)
    folder = home.path / "tagger"
    command = [sys.executable, "-m", "inside_ray", *arguments, "--out", folder]
    with subprocess.Popen(command, cwd=home.path, start_new_session=True) as process:
        first = wait_for_checkpoint(folder, process)
        kill_a_worker()
        wait_for_checkpoint(folder, process, after=first)
        kill_with_children(process)
    assert not (folder / "summary.json").exists()
    assert home.run(*arguments, "--out", "tagger") == 0
    return arguments


def test_the_loss_of_every_step_is_in_mlflow_once(home, trained):
    client = open_client(f"sqlite:///{home.path}/runs/mlflow.db")
    run = json.loads((home.path / "tagger" / "run.json").read_text())["mlflow_run"]
    logged = sorted((point.step, point.value) for point in client.get_metric_history(run, "train/loss"))
    assert len(logged) > 10
    assert logged == [(p["step"], p["loss"]) for p in home.summary("tagger")["history"]]


def test_two_killed_workers_resume_to_the_weights_of_one_unbroken_loop_on_both_their_batches(home, trained, tmp_path):
    """Checkpoints assert that the workers agree; this shows that what they agree on is the mean."""
    history, notes = (home.summary("tagger")[key] for key in ("history", "notes"))
    assert any(note.startswith("Training was resumed after step") for note in notes)
    config = build_config(read_settings(home.path / "tagger" / "config.yaml"))
    parts = [cases_of(rows) for rows in training_parts(rows_of(config), 200)]
    workers = [build_training("tagger", training_settings(config), *parts, rank, 2) for rank in (0, 1)]
    for point in history:

        def backward():
            workers[1].model.load_state_dict(workers[0].model.state_dict())
            workers[1].model.zero_grad()
            workers[1].loop.history = workers[0].loop.history
            loss = sum(worker.backward() for worker in workers) / 2
            for own, other in zip(*(worker.model.parameters() for worker in workers), strict=True):
                if own.requires_grad:
                    own.grad = (own.grad + (0 if other.grad is None else other.grad)) / 2
            return loss

        assert workers[0].loop.advance(backward)["loss"] == pytest.approx(point["loss"], rel=1e-4)
    workers[0].save(tmp_path)
    torch.testing.assert_close(*(load_file(own / "model.safetensors") for own in (home.path / "tagger", tmp_path)))


def test_the_tagger_is_measured_on_no_dialogue_that_it_was_trained_on(home, trained):
    assert home.run("tag", "demo-dialogues", "--tagger", "tagger", "executor=local", "--out", "again") == 0
    (positions,) = home.summary("again")["trained_on"].values()
    assert positions == [row.position for row in DIALOGUES if split_of(row) != "test"]


def test_a_second_run_never_takes_up_the_first_ones_weights(home, trained, capfd):
    assert home.run(*trained, "train.epochs=3", "--out", "tagger") == 2
    assert "train.epochs is 2, not 3" in capfd.readouterr().err


def test_the_awkward_summaries_give_their_right_results(home, trained, capfd):
    assert (
        home.run(
            "tag",
            CASES / "summaries-awkward.jsonl",
            "--tagger",
            "tagger",
            "tagger.threshold=0",
            "executor=local",
            "--out",
            "tagged",
        )
        == 0
    )
    rows = home.table("tagged", "summaries").set_index("id")
    assert len(rows) == 5
    reasons = {"empty-summary": "the text is empty", "empty-dialogue": "the source is empty"}
    assert rows.unscored.dropna().to_dict() == reasons
    assert [w for w, tag in zip(rows.words.iloc[1], rows.gold_tags.iloc[1], strict=False) if tag != "O"] == ["Monday"]
    assert rows.summary["looks-like-tags"] == "Mara books table O/W [EOS] for three."
    for row in rows.iloc[:3].itertuples():
        marked = " ".join(row.summary[span["start"] : span["end"]] for span in row.spans)
        assert len(row.tags) == len(row.words) + 1
        assert WORD.findall(marked) == list(row.words)
    assert "]/" in capfd.readouterr().out.partition("riskiest")[2]


@pytest.mark.parametrize(("kind", "mode"), [("joint", "plain"), ("qlora", "tags")])
def test_a_summariser_is_trained_on_two_workers_and_summarises(home, bart_folder, llama_folder, kind, mode):
    """Each checkpoint asserts that the workers' weights are equal."""
    start = {"joint": bart_folder, "qlora": llama_folder}[kind]
    options = ("--data", "demo-dialogues", "--limit", 12, "workers=2", "train.steps=3", "train.checkpoint_steps=1")
    assert home.run("train", kind, "--model", start, *options, "--out", kind) == 0
    assert {"loss_before", "loss"} <= {entry["metric"] for entry in home.summary(kind)["metrics"]}
    assert "Loss (training" in (home.path / kind / "report.html").read_text()
    data = CASES / "summaries-awkward.jsonl"
    options = (
        "--model",
        kind,
        "--mode",
        mode,
        "--tagger",
        "not_in_source",
        "sampling.max_new_tokens=6",
        "executor=local",
    )
    assert home.run("summarize", data, *options, "--out", f"{kind}-wrote") == 0
    rows, config = home.table(f"{kind}-wrote", "summaries"), read_settings(home.path / f"{kind}-wrote" / "config.yaml")
    assert rows.unscored[rows.dialogue == ""].tolist() == ["the source is empty"]
    rows = rows[rows.dialogue != ""]
    expected = summariser_of(build_config(config)).write(rows.dialogue.tolist())
    assert rows[["output", "well_formed"]].values.tolist() == [[one.output, one.well_formed] for (one,) in expected]
    measured = {entry["metric"] for entry in home.summary(f"{kind}-wrote")["metrics"] if entry["value"] is not None}
    assert {"rouge1", "rouge2", "rougeL", "rougeLsum", "flagged_summaries", "well_formed"} <= measured
