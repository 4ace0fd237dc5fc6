"""`eval` from end to end, on real MLflow."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.load import changed
from inside_ray.detectors.spectral import eigenscore
from inside_ray.runs.store import open_client
from inside_ray.runs.tracking import metric_name
from inside_ray.sampling.clipping import read_bounds
from inside_ray.sampling.sampler import Sampler
from tests.conftest import Home
from tests.tiny import CASES, causal_model, rows_of, settings, stored_config, summariser_of, tokenizer

ROOT = Path(__file__).parents[2]
SHORT = ("sampling.max_new_tokens=5", "sampling.k=4", "scoring.resamples=50")
# A random model never ends an answer, and one that is cut off is not judged. So these end at a letter.
ENDING = {"sampling.max_new_tokens": 40, "prompt.stop": "t"}


def library(config):
    return Sampler(sampler_settings(config), causal_model(), tokenizer())


@pytest.fixture(scope="module")
def quiz(home):
    """Every other reference is the tiny model's own answer, so that some answers are right."""
    config = settings(data__sources=["demo-questions"], limit=14, **ENDING)
    rows = rows_of(config)
    answers = [answered.generation.answer.text for answered in library(config).answer(rows)]
    lines = [
        json.dumps(
            {"id": row.id, "question": row.question, "context": row.context, "answer": [own, "no"][at % 2]}
            | {"Topic": at, "samples": "mine"}
        )
        for at, (row, own) in enumerate(zip(rows, answers, strict=True))
    ]
    (home.path / "quiz.jsonl").write_text("\n".join(lines))
    (home.path / "reversed.jsonl").write_text("\n".join(lines[::-1]))
    return home.path / "quiz.jsonl"


@pytest.fixture(scope="module")
def first(home, quiz, llama_folder):
    """With a frozen bank that is large enough to hold every activation."""
    data = ("--data", quiz, "--data", CASES / "qa-awkward.jsonl")
    more = ("clipping.source=bank", "clipping.percentile=10", "embedding.store=[1]", "batch_size=3")
    ending = (f"{key}={value}" for key, value in ENDING.items())
    arguments = ("eval", "--model", llama_folder, *data, *SHORT, *ending, *more)
    assert home.run(*arguments, "--out", "first") == 0
    return arguments


@pytest.fixture(scope="module")
def again(home, first):
    changes = ("embedding.layer=1", "sampling.k=3", "eigenscore.alpha=0.1", "detectors=[eigenscore]")
    assert home.run("eval", "--from", "first", "--out", "again", *changes) == 0


def test_every_row_has_a_score_or_a_reason(home, first):
    rows = home.table("first").set_index("id")
    assert home.summary("first")["rows"] == {"read": 22, "scored": 21, "unscored": 1}
    assert rows.unscored.dropna().to_dict() == {"empty-question": "the question is empty"}
    assert rows.filter(like="score_").drop("empty-question").notna().all(axis=None)
    assert rows.correct_exact["no-reference"] is None
    assert rows.question["markup"].startswith("What does <script>")
    assert rows.topic.dropna().tolist() == list(map(str, range(14)))
    assert set(rows.input_samples.dropna()) == {"mine"}
    counts = {m["dataset"]: m["rows"] for m in home.summary("first")["metrics"]}
    assert counts == {"quiz": 14, "qa-awkward": 6}


def test_the_banks_thresholds_are_numpys_percentiles(home, first):
    config = stored_config(home.path / "first")
    rows = [row for row in rows_of(config) if row.question]
    activations = np.concatenate([one.activations for one in library(config).answer(rows, activations=True)])
    bounds = read_bounds(home.path / "first" / "thresholds.safetensors", choose_backend(config).bounds_fingerprint)
    np.testing.assert_allclose([bounds.low, bounds.high], np.percentile(activations, [10, 90], axis=0), atol=1e-4)
    expected = [
        eigenscore([c.embeddings["last:2"] for c in one.generation.clipped])
        for one in library(config).answer(rows[:14], bounds)
    ]
    found = home.table("first").query("dataset == 'quiz'")
    np.testing.assert_allclose(found.score_eigenscore_clipped, expected, atol=1e-4)
    assert not np.allclose(found.score_eigenscore_clipped, found.score_eigenscore)


def test_batch_size_and_row_order_change_no_answer_and_stored_thresholds_clip_alike(home, first):
    thresholds = ("clipping.source=precomputed", "clipping.path=first/thresholds.safetensors")
    changes = ("--data", "reversed.jsonl", "workers=1", "batch_size=64", *thresholds)
    assert home.run("eval", "first/config.yaml", *changes, "--out", "reversed") == 0
    columns = ["answer", "samples", *home.table("first").filter(like="score_")]
    ours, theirs = (
        home.table(run).set_index("id").loc[home.table("reversed").id, columns] for run in ("first", "reversed")
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4, rtol=0)


def test_a_stored_run_is_scored_again_without_forwarding_a_token(home, again):
    config = changed(stored_config(home.path / "again"), {"clipping.source": "off"})
    answered = library(config).answer(rows_of(config)[:14])
    expected = [eigenscore([s.embeddings["last:1"] for s in one.generation.samples], 0.1) for one in answered]
    np.testing.assert_allclose(home.table("again").query("dataset == 'quiz'").score_eigenscore, expected, atol=1e-4)
    assert home.summary("again")["cost"]["tokens_forwarded"] == 0 < home.summary("first")["cost"]["tokens_forwarded"]


@pytest.mark.parametrize(
    ("change", "named"),
    [("embedding.layer=3", "last:3"), ("sampling.k=9", "stores 4"), ("sampling.top_k=2", "sampling.top_k=5")],
)
def test_a_signal_that_the_stored_run_lacks_is_named(home, first, capfd, change, named):
    assert home.run("eval", "--from", "first", "--out", "lacking", change) == 2
    assert named in capfd.readouterr().err
    assert not (home.path / "lacking").exists()


def test_two_runs_land_in_one_experiment_with_the_metrics_of_their_summaries(home, again):
    client = open_client(f"sqlite:///{home.path}/runs/mlflow.db")
    runs = {
        run.info.run_name: run
        for run in client.search_runs([client.get_experiment_by_name("inside-ray").experiment_id])
    }
    for name in ("first", "again"):
        summary, logged = home.summary(name), runs[name].data.metrics
        assert [logged.get(metric_name(m)) for m in summary["metrics"]] == [m["value"] for m in summary["metrics"]]
        assert [logged.get(metric_name(m) + ".low") for m in summary["metrics"]] == [
            m["low"] for m in summary["metrics"]
        ]
        assert 0 <= logged["quiz/exact/auroc/eigenscore"] <= 1
        assert logged["cost/seconds"] == summary["cost"]["seconds"]
        assert {"config.yaml", "summary.json", "answers", "report.html"} <= {
            f.path for f in client.list_artifacts(runs[name].info.run_id)
        }
    shown = subprocess.check_output(
        [sys.executable, ROOT / "mlflow" / "compare.py", "first", "again"], cwd=home.path, text=True
    )
    lines = {line.split()[0]: line.split()[1:] for line in shown.splitlines() if line.strip()}
    assert lines["sampling.k"] == ["4", "3"]
    assert lines["quiz/exact/auroc/eigenscore"] == [  # so few rows get no interval
        f"{runs[name].data.metrics['quiz/exact/auroc/eigenscore']:.3f}" for name in ("first", "again")
    ]


def test_runs_named_in_mlflow_give_the_table_that_their_folders_give(home, again, capfd, tmp_path):
    capfd.readouterr()
    assert home.run("table", "first", "again") == 0
    expected, store = capfd.readouterr().out, f"tracking.uri=sqlite:///{home.path}/runs/mlflow.db"
    assert Home(tmp_path).run("table", "first", "again", store) == 0
    assert capfd.readouterr().out == expected
    assert Home(tmp_path).run("table", "inside-ray", store) == 0
    assert "first: quiz" in (whole := capfd.readouterr().out)
    assert "again: quiz" in whole


def test_the_terminal_lists_the_detectors_and_a_finished_run_is_not_done_twice(home, first, capfd):
    before = home.summary("first")
    assert home.run(*first, "--out", "first") == 0
    shown = capfd.readouterr().out.partition("\nquiz\n")[2]
    columns = list(home.table("first").filter(like="score_"))
    listed = [f"score_{line.split()[0]}" for line in shown.splitlines()[2 : 2 + len(columns)]]
    assert listed == columns
    assert "too few rows" in shown
    assert f"Results: {home.path / 'first'}" in shown
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC", before["date"])
    assert home.summary("first") == before


def test_a_folder_that_holds_another_run_is_refused(home, first, capfd):
    assert home.run(*first, "seed=1", "--out", "first") == 2
    assert capfd.readouterr().err.endswith("first holds another run: its seed is 0, not 1. Choose another --out\n")


def test_an_interrupted_run_is_finished_with_the_same_rows(home, first):
    shutil.copytree(home.path / "first", home.path / "broken")
    for path in [
        home.path / "broken" / "summary.json",
        *sorted((home.path / "broken" / "answers").glob("part-*"))[1:3],
    ]:
        path.unlink()
    assert home.run(*first, "workers=1", "batch_size=4", "--out", "broken") == 0
    pd.testing.assert_frame_equal(home.table("broken"), home.table("first"), atol=1e-4, rtol=0)
    assert len(home.table("broken", "signals")) == 22


def test_a_rolling_bank_dialogues_and_a_dead_tracking_store_in_one_run(home, quiz, llama_folder, capfd):
    rolling = ("clipping.source=bank", "clipping.bank=rolling", "clipping.size=20", "clipping.percentile=20")
    data = ("--data", quiz, "--data", "demo-dialogues", "--limit", 6, "--tagger", "every_word", "batch_size=3")
    store = "tracking.uri=nosuch://me:s3cret@127.0.0.1/"
    assert home.run("eval", "--model", llama_folder, *data, *SHORT, *rolling, store, "--out", "mixed") == 0
    same = np.isclose(*home.table("mixed")[["score_ln_entropy", "score_ln_entropy_clipped"]].T.values)
    assert same.tolist() == [True] * 3 + [False] * 3
    config, summaries = stored_config(home.path / "mixed"), home.table("mixed", "summaries")
    dialogues = rows_of(config)[6:]
    assert summaries.summary.tolist() == [
        one.summary for (one,) in summariser_of(config).write([d.source for d in dialogues])
    ]
    assert summaries.reference_summary.tolist() == [row.reference for row in dialogues]
    assert summaries.gold_tags.isna().all()
    assert {"rouge1", "rougeLsum", "flagged_words"} <= {m["metric"] for m in home.summary("mixed")["metrics"]}
    shown = capfd.readouterr().out
    assert sum(home.summary("mixed")["verdicts"].values()) == 6
    assert " of 6\n" in shown
    assert "not logged to nosuch://127.0.0.1/" in shown
    assert "s3cret" not in shown
    assert not [path for path in (home.path / "mixed").rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_a_mistake_that_only_loading_can_find_is_one_line(home, quiz, llama_folder, capfd):
    shutil.copytree(llama_folder, home.path / "no-weights", ignore=shutil.ignore_patterns("*.safetensors"))
    assert home.run("eval", "--model", "no-weights", "--data", quiz, "--out", "failed") == 2
    error = capfd.readouterr().err.splitlines()[-1]
    assert error.startswith("error: cannot load the model")
    assert "no-weights" in error
