"""`score`, and what is made from stored runs: a probe, thresholds, a split report."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.config.schema import DEFAULT_DETECTORS
from tests.tiny import causal_model, stored_config, tokenizer

SHORT = {"sampling.max_new_tokens": 3, "sampling.k": 2, "prompt.examples": "[]"}
PLUGIN = """
from inside_ray import Signal, detector

@detector("letters", needs={Signal.ANSWER})
def letters(evidence):
    return len(evidence.answer.text)
"""


def write(path, numbers):
    rows = [
        (f"Who is {n}?", ["Ann", "a very wrong thing"][n % 2], ["yes", "no"][n % 2], f"team {n % 3}") for n in numbers
    ]
    pd.DataFrame(rows, columns=["Question", "Answer", "Is correct", "Team"]).to_csv(path, index=False)


@pytest.fixture(scope="module")
def command(home, llama_folder):
    (home.path / "mine.py").write_text(PLUGIN)
    write(home.path / "old.csv", range(80))
    write(home.path / "new.csv", range(79, 86))
    settings = (f"{key}={value}" for key, value in SHORT.items())
    command = ("score", "--model", llama_folder, "plugins=mine.py", "scoring.resamples=20", *settings)
    assert home.run(*command, "old.csv", "detectors=[sequence_nll,eigenscore,letters]", "--out", "old") == 0
    return command


def test_given_answers_are_scored_as_in_python_and_measured_by_the_users_labels(home, command):
    rows, summary = home.table("old"), home.summary("old")
    expected = Detector(causal_model(), tokenizer(), settings=SHORT).check(rows.question, rows.answer)
    np.testing.assert_allclose(rows.score_sequence_nll, [one.scores["sequence_nll"] for one in expected], rtol=1e-4)
    assert rows.score_letters.tolist() == [3, 18] * 40 and rows.correct_given.tolist() == [True, False] * 40
    assert summary["metrics"][0]["rule"] == "given" and rows.team[4] == "team 1"
    assert [about["reads_answer"] for about in summary["detectors"].values()] == [True, False, True]
    assert 0 < summary["cost"]["sample_tokens"] < summary["cost"]["tokens_forwarded"]
    assert "the question only" in (home.path / "old" / "report.html").read_text()


def test_the_terminal_names_the_riskiest_answers_and_no_rule_that_judged_no_row(home, command, capfd):
    assert home.run(*command, "old.csv", "detectors=[sequence_nll,eigenscore,letters]", "--out", "old") == 0
    ranking, _, riskiest = capfd.readouterr().out.partition("The riskiest answers")
    assert "AUROC, given" in ranking and "AUROC, exact" not in ranking
    questions = home.table("old").sort_values("score_sequence_nll", ascending=False).question
    assert re.findall(r"Who is \d+\?", riskiest) == questions[:4].tolist()


def test_a_report_is_split_by_a_column_that_was_carried_through(home, command, capfd):
    assert home.run("report", "old", "--by", "Team") == 0
    assert capfd.readouterr().out.count("On old, team=team ") == 3
    assert home.run("report", "old", "--by", "colour") == 2


def test_a_probe_and_thresholds_serve_a_later_run_which_can_fail_a_check(home, command, capfd):
    assert home.run("train", "probe", "--data", "old", "--out", "probe") == 0
    aurocs = {
        m["method"]: m["value"]
        for m in home.summary("probe")["metrics"]
        if (m["rule"], m["metric"]) == ("given", "auroc")
    }
    assert aurocs["combination"] == 1 and aurocs["probe"] > 0.9
    assert home.run("calibrate", "old", "--detector", "letters", "--budget", 0.2, "--out", "limit.json") == 0
    fitted = ("detectors=combination", "scoring.probe=probe", "thresholds=limit.json", "new.csv", "--out", "new")
    assert home.run(*command, *fitted, "--fail-above", 0.5) == 1
    assert "Failed: 4 rows are flagged and 0 unscored, which is 57.1%" in capfd.readouterr().out
    assert home.run(*command, *fitted, "--fail-above", 0.6) == 0
    rows = home.table("new")
    assert rows.accepted.tolist() == (rows.probability < 0.5).tolist() == rows.correct_given.tolist()
    assert rows.reasons[0].tolist() == ["combination: it was fitted on this question"]
    assert (rows.score_combination[1:] < 0.5).tolist() == rows.correct_given[1:].tolist()
    assert home.run(*command, *fitted[:-1], "other", "sampling.k=3") == 2
    assert "holds for sampling.k=2, not 3" in capfd.readouterr().err


def test_the_python_api_takes_thresholds_only_for_their_own_model(home, command, llama_folder):
    assert home.run("calibrate", "old", "--budget", 0.2, "--out", "nll.json") == 0
    path = home.path / "nll.json"
    found = Detector(llama_folder, thresholds=path, settings=SHORT).check(["Who?"] * 2, ["Ann", "a very wrong thing"])
    limit = json.loads(path.read_text())["promise"]["threshold"]
    assert [one.accepted for one in found] == [one.scores["sequence_nll"] < limit for one in found]
    with pytest.raises(InsideRayError, match="holds for model.name"):
        Detector(causal_model(), tokenizer(), thresholds=path, settings=SHORT)


def test_a_thresholds_file_brings_its_model_and_settings(home, command, llama_folder):
    assert home.run("calibrate", "old", "--budget", 0.2, "--out", "kept.json") == 0
    assert home.run("score", "new.csv", "thresholds=kept.json", "tracking.uri=none://", "--out", "plain") == 0
    config = stored_config(home.path / "plain")
    assert (config.model.name, config.sampling.k) == (llama_folder, 2)
    assert len(Detector(llama_folder, thresholds=home.path / "kept.json").check("Who?", "Ann")[0].samples) == 2


def test_a_released_file_that_accepts_nothing_opens_and_says_so(home, command, llama_folder):
    assert home.run("calibrate", "old", "--budget", 0.2, "--out", "none.json") == 0
    path = home.path / "none.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"promise": None}))
    with pytest.warns(UserWarning, match="none.json accepts nothing"):
        detector = Detector(llama_folder, thresholds=path)
    assert detector.check("Who?", "Ann")[0].accepted is False


@pytest.mark.parametrize("first", ["sequence_nll,answer_overlap", "answer_overlap,sequence_nll"])
def test_a_run_that_was_begun_with_former_defaults_is_finished_with_them(home, command, first):
    quiet = (*command, "new.csv", "tracking.uri=none://", "--out", first)
    former = (f"detectors={first},{','.join(DEFAULT_DETECTORS)}", "scoring.judge_model=google/flan-t5-base")
    assert home.run(*quiet, *former) == 0
    (home.path / first / "summary.json").unlink()
    assert home.run(*quiet) == 0
    assert ",".join(stored_config(home.path / first).detectors[:2]) == first


def test_a_released_run_of_given_samples_is_finished_with_its_detectors(home):
    (home.path / "sampled.jsonl").write_text(
        json.dumps({"question": "Who?", "answer": "Ann", "samples": ["Ann", "Bo"]})
    )
    command = ("score", "sampled.jsonl", "tracking.uri=none://", "--out", "sampled")
    assert home.run(*command, "detectors=answer_overlap,lexical_similarity,answer_length,distinct_answers") == 0
    (home.path / "sampled" / "summary.json").unlink()
    assert home.run(*command) == 0
