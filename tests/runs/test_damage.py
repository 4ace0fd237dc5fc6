"""Run folders that lose files, or gain some."""

import json
import shutil

import pandas as pd
import pytest

from inside_ray.cli.main import main
from inside_ray.runs.folder import RunFolder
from tests.tiny import CASES, PLUGINS

QUICK = ("batch_size=4", "scoring.resamples=20", "tracking.uri=none://")
DICE = ("sampling.engine=dice", f"plugins={PLUGINS / 'dice.py'}", "detectors=distinct_answers")
EVAL = ("eval", "--limit", 12, *DICE, *QUICK)
TAG = ("tag", "demo-dialogues", "--limit", 12, "--tagger", "not_in_source", *QUICK)
BATCH_FILE = "part-000-000000004.parquet"


@pytest.fixture(scope="module", autouse=True)
def whole(home):
    assert home.run(*EVAL, "--out", "answers") == home.run(*TAG, "--out", "summaries") == 0


def cut_short(path):
    path.write_bytes(path.read_bytes()[:200])


def garble(path):
    content = path.read_bytes()
    path.write_bytes(content[:30] + bytes(40) + content[70:])


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize(
    ("table", "name", "harm", "named"),
    [
        ("answers", f"answers/{BATCH_FILE}", remove, "its tables hold 8 rows, but summary.json counts 12"),
        ("answers", f"answers/{BATCH_FILE}", garble, f"{BATCH_FILE} is damaged"),
        ("answers", "summary.json", cut_short, "cannot read"),
        ("summaries", f"summaries/{BATCH_FILE}", cut_short, f"summaries/{BATCH_FILE} cannot be read"),
        ("summaries", "summaries", remove, "its tables hold 0 rows"),
    ],
)
def test_report_names_the_damage_and_the_command_makes_the_lost_rows(home, tmp_path, capfd, table, name, harm, named):
    run = shutil.copytree(home.path / table, tmp_path / "run")
    harm(run / name)
    assert main(["report", str(run)]) == 2
    assert named in capfd.readouterr().err
    assert home.run(*(EVAL if table == "answers" else TAG), "--out", run) == 0
    assert "is damaged" in capfd.readouterr().err
    pd.testing.assert_frame_equal(home.table(run, table), home.table(table, table))
    assert home.summary(run)["metrics"] == home.summary(table)["metrics"]


def test_lost_signals_are_not_scored_again_as_if_they_were_all(home, tmp_path, capfd):
    run = shutil.copytree(home.path / "answers", tmp_path / "run")
    remove(run / "signals" / BATCH_FILE)
    assert home.run("eval", "--from", run, "--out", tmp_path / "again") == 2
    assert f"signals/{BATCH_FILE} is missing" in capfd.readouterr().err
    assert home.run(*EVAL, "--out", run) == 0
    assert len(home.table(run, "signals")) == 12


def test_strangers_are_ignored_and_left_alone(home, tmp_path):
    run = shutil.copytree(home.path / "answers", tmp_path / "run")
    (run / "answers" / "Thumbs.db").write_text("x")
    shutil.copy(run / "answers" / BATCH_FILE, run / "answers" / BATCH_FILE.replace(".", " (1)."))
    remove(run / "summary.json")
    assert home.run(*EVAL, "--out", run) == 0
    assert home.summary(run)["rows"]["read"] == 12
    assert (run / "answers" / "Thumbs.db").exists()


@pytest.mark.parametrize("out", ["mine.csv", "mine.csv/run"])
def test_an_out_that_is_a_file_is_called_one(home, capfd, out):
    (home.path / "mine.csv").write_text("mine")
    assert home.run(*TAG, "--out", out) == 2
    assert "mine.csv is a file" in capfd.readouterr().err
    assert (home.path / "mine.csv").read_text() == "mine"


def test_a_run_opens_with_its_columns_and_stores_them(home, capfd):
    assert home.run("tag", CASES / "files" / "ragas-columns.csv", *TAG[4:], "--out", "ragas") == 0
    opening = capfd.readouterr().err.splitlines()[0]
    assert "source = retrieved_contexts, text = response" in opening
    assert opening.endswith("carried: faithfulness")
    assert RunFolder(home.path / "ragas").manifest().columns == {
        "dialogue": "retrieved_contexts",
        "summary": "response",
        "reference_summary": "reference",
        "question": "user_input",
    }
    assert json.loads((home.path / "ragas" / "summary.json").read_text())["rows"]["scored"] == 2


def test_a_run_on_a_store_is_mended_too(home):
    assert home.run(*TAG, "--out", "memory://damaged/run") == 0
    folder = RunFolder("memory://damaged/run")
    before = folder.read("summaries")
    cut_short(folder.path / "summaries" / BATCH_FILE)
    assert home.run(*TAG, "--out", "memory://damaged/run") == 0
    assert folder.read("summaries") == before
