"""No model is measured on the sources that it was trained on."""

import json
import shutil
from pathlib import Path

import pytest

from inside_ray.report.compare import compare
from inside_ray.runs.stored import StoredRun
from inside_ray.taggers.trained_on import TRAINED_ON_FILE, TrainedOn
from inside_ray.tasks.registry import TASKS, measure

QUIET = ("tracking.uri=none://", "scoring.resamples=20")
SOURCES = [f"Ann: cat pen {thing}" for thing in ("cup", "hat", "map", "key", "box", "car")]


@pytest.fixture(scope="module")
def model(home):
    """Its weights know the first two sources, and its thresholds the third."""
    folder = shutil.copytree(Path(__file__).parents[1] / "formats" / "2" / "joint", home.path / "joint")
    TrainedOn.of(map(str.upper, SOURCES[:2]), SOURCES[2:3]).save(folder / TRAINED_ON_FILE)
    rows = [
        {"dialogue": source, "summary": "cat dog", "tags": "O O" if at % 2 else "O OB"}
        for at, source in enumerate(SOURCES)
    ]
    for name, own in (("all", rows), ("new", rows[3:]), ("seen", rows[:3])):
        (home.path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, own)))
    return folder


def figures(summary):
    return {entry["metric"]: entry["value"] for entry in summary["metrics"] if entry["value"] is not None}


def test_a_tagger_tags_every_row_and_is_measured_on_the_new_ones(home, model, capsys):
    copy = shutil.copytree(model, home.path / "copy")
    for name in ("new", "seen", "all"):
        assert home.run("tag", f"{name}.jsonl", "--tagger", copy, *QUIET, "--out", name) == 0
    assert "trained on the sources of 3 of the rows" in capsys.readouterr().out
    assert home.table("all", "summaries").gold_faulty.notna().all()
    assert sum(home.summary("all")["verdicts"].values()) == 6
    assert home.summary("all")["findings"][0]["wrong"] == 1
    assert figures(home.summary("all"))["f1_without_m"] == figures(home.summary("new"))["f1_without_m"]
    assert set(figures(home.summary("seen"))) == {"flagged_summaries", "flagged_words", "mean_risk", "valid"}
    shutil.rmtree(copy)
    run, seen = (StoredRun.open(home.path / name) for name in ("all", "seen"))
    assert figures(measure(run)) == figures(run.summary)
    (found,) = compare(run, seen, TASKS)
    assert "f1_without_m" not in [difference.measure for difference in found.differences]


def test_a_summarisers_rouge_leaves_out_the_dialogues_that_it_learned(home, model):
    command = ("summarize", "all.jsonl", "--model", model, "--tagger", "all_o", "sampling.max_new_tokens=3")
    assert home.run(*command, *QUIET, "--out", "written") == 0
    (rouge,) = (entry for entry in home.summary("written")["metrics"] if entry["metric"] == "rougeL")
    assert rouge["rows"] == 4


def test_a_model_has_seen_what_its_start_learned():
    start = TrainedOn.of(["a"], ["b"])
    assert TrainedOn.of(["c"], ["d"]).after(start) == TrainedOn.of(["a", "c"], ["d"])
