"""`--suite`, on made-up rows."""

import re

import pytest

from inside_ray.config.load import build_config
from inside_ray.report.suites import suite_grids
from inside_ray.runs.stored import StoredRun
from tests.named_sets import use_hub
from tests.reading import save

QUIET = ("tracking.uri=none://", "scoring.resamples=20")


def test_the_faithfulness_suite_gives_each_sets_own_measure_beside_the_published(home, monkeypatch, capsys):
    use_hub(monkeypatch)
    assert home.run("eval", "--suite", "faithfulness", "--tagger", "not_in_source", *QUIET, "--out", "tags") == 0
    (grid,) = suite_grids(StoredRun.open(home.path / "tags"))
    assert [row[:3] for row in grid.rows] == [
        ["ragtruth", "response_f1", "100.0"],
        ["ragtruth", "character_f1", "100.0"],
        ["llm-aggrefact", "mean_task_balanced_accuracy", "87.5"],  # one of Reveal's two faulty claims is missed
        ["faithbench", "balanced_accuracy", "100.0"],
        *(["halueval", f"balanced_accuracy, {task}", "100.0"] for task in ("dialogue", "qa", "summarization")),
    ]
    assert "flagging every text gives a response_f1 of 66.7" in grid.notes[1]
    assert re.search(r"87\.5 .* 77\.4", capsys.readouterr().out)
    assert grid.title.partition(":")[0] in (home.path / "tags" / "report.html").read_text()


def test_the_papers_suite_takes_a_sets_own_file_and_says_what_was_changed(home, llama_folder, encoder_folder, capsys):
    save(home.path / "coqa-dev.json", {"story": "S.", "questions": ["P?", "Q?"], "answers": ["Z", "A"]})
    helpers = (f"scoring.{name}_model={encoder_folder}" for name in ("similarity", "bertscore"))
    small = (
        "--model",
        llama_folder,
        *helpers,
        "scoring.bertscore_layer=1",
        "sampling.k=2",
        "sampling.max_new_tokens=3",
    )
    assert home.run("eval", "--suite", "inside", "--data", "coqa-dev.json", *small, *QUIET, "--out", "paper") == 0
    (grid,) = suite_grids(StoredRun.open(home.path / "paper"))
    assert grid.header == ["detector", "coqa-dev"]
    assert {"eigenscore_clipped", "selfcheckgpt"} < {row[0] for row in grid.rows}
    assert "data.sources, sampling.k=2 and scoring.similarity_model=" in grid.notes[-1]
    assert "published: EigenScore" in capsys.readouterr().out


def test_the_papers_suite_has_its_five_sets():
    assert build_config({"suite": "inside"}).data.sources == ("coqa", "squad", "nq", "triviaqa", "truthfulqa")


@pytest.mark.parametrize(("command", "suite"), [("tag", "inside"), ("eval", "insde")])
def test_a_suite_that_cannot_be_run_is_refused(home, command, suite, capsys):
    assert home.run(command, "--suite", suite) == 2
    assert "inside" in capsys.readouterr().err
