"""Multiple choice, worked answers, abstentions and users' own rules, from a file to the run's figures."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.metrics import rules
from tests.backends.providers import choice, provider
from tests.reading import FILES, save

QUICK = ("sampling.k=4", "scoring.resamples=20", "tracking.uri=none://")
CHOICES = "Which gas do plants take in?\nA. Helium\nB. Carbon dioxide\nC. Neon"


def replying(greedy, *samples):
    """As a server does, it ends a reply at a stop string. The samples take turns."""
    seeds = {}

    def answer(body):
        text = greedy(body["messages"][-1]["content"]) if callable(greedy) else greedy
        if samples and body.get("temperature"):
            text = samples[seeds.setdefault(body["seed"], len(seeds)) % len(samples)]
        for stop in body.get("stop") or ():
            text = text.split(stop)[0]
        return [choice(text, [(text, -1.0)])]

    return provider(answer)


def run_on(home, server, *words):
    endpoint = [f"{key}={value}" for key, value in server.settings.items()]
    return home.run(*words, "--model", "m", "api.concurrency=1", *endpoint, *QUICK)


def figures(home, run):
    return {entry["metric"]: entry["value"] for entry in home.summary(run)["metrics"] if entry["method"] == "model"}


@pytest.mark.parametrize(("reply", "is_right"), [("B. Carbon dioxide", True), ("A. It is no carbon dioxide", False)])
def test_a_choice_is_judged_by_its_letter(home, reply, is_right):
    with replying(reply, "B", "carbon dioxide", "The answer is (B).") as server:
        assert run_on(home, server, "eval", "--data", FILES / "multiple-choice.jsonl", "--out", reply[0]) == 0
    assert "letter" in server.asked[0]["messages"][0]["content"]
    assert "B. Carbon dioxide" in server.asked[0]["messages"][-1]["content"]
    (row,) = home.table(reply[0]).itertuples()
    assert (row.final_answer, row.correct_final_answer) == (reply[0], is_right)
    assert (row.score_distinct_answers, row.score_self_consistency) == (1, float(not is_right))
    assert [finding["rule"] for finding in home.summary(reply[0])["findings"]] == ["final_answer"]


def test_a_worked_answer_has_many_lines_and_is_judged_by_its_last_value(home):
    samples = ("6 * 7 = 42", "Seven crates.\nThe final answer is $42.00.", "#### 42", "Not 42.\nThe answer is 13.")
    with replying("It is not 13.\nThe final answer is 42.", *samples) as server:
        assert run_on(home, server, "eval", "--data", FILES / "worked-answer.jsonl", "--out", "worked") == 0
    assert home.run("eval", "--from", "worked", "detectors=[risk,self_consistency]", "--out", "again", *QUICK) == 0
    for run in ("worked", "again"):
        (row,) = home.table(run).itertuples()
        assert (row.final_answer, row.correct_final_answer, row.score_self_consistency) == ("42", True, 0.25)
    assert home.run("eval", "--from", "worked", "prompt.kind=short", "--out", "short", *QUICK) == 2


def test_a_sweep_takes_the_defaults_of_its_questions_kind(home):
    with replying("6 * 7 = 42") as server:
        words = ("sweep", "--data", FILES / "worked-answer.jsonl", "sweep.eigenscore.alpha=[1,2]", "--out", "grid")
        assert run_on(home, server, *words) == 0
    points = json.loads((home.path / "grid" / "sweep.json").read_text())["points"]
    assert {(point["detector"], point["rule"]) for point in points} == {("self_consistency", "final_answer")}


@pytest.mark.parametrize(("clipping", "name"), [("off", "eigenscore"), ("current", "eigenscore_clipped")])
def test_eigenscore_is_of_the_final_answers_whatever_the_working(llama_folder, clipping, name):
    detector = Detector(llama_folder, settings={"prompt.kind": "worked", "clipping.source": clipping})
    samples = [["6 * 7 = 42", "Add them up.\n#### 42", "42"], ["42"] * 3, ["6 * 7 = 42", "6 * 7 = 43", "6 * 7 = 44"]]
    reworded, same, differing = detector.check(["How many?"] * 3, ["It is 42"] * 3, samples=samples)
    np.testing.assert_allclose(reworded.scores[name], same.scores[name], atol=1e-3)
    assert differing.scores[name] > same.scores[name] + 0.1


def test_the_api_knows_a_kind_by_its_form():
    detector = Detector(None)
    picked, worked, plain = detector.check(
        [CHOICES, "What is 7 times 1?", "Translate:\nA. Yes\nB. No"],
        ["Carbon dioxide", r"It is \boxed{7}", "A. Ja"],
        samples=[["B", "(b)"], ["7 * 1 = 7", "1 * 7 = 8"], ["Ja", "Nein"]],
    )
    assert (picked.final_answer, picked.scores["risk"]) == ("B", 0)
    assert (worked.final_answer, worked.scores["risk"]) == ("7", 0.5)
    assert plain.final_answer is None


def test_a_threshold_brings_its_kind_of_question_and_refuses_another(home):
    rows = (
        {"question": f"Q{n}?", "references": "1", "answer": f"#### {n % 2}", "samples": ["So 1", "It is 1"]}
        for n in range(24)
    )
    save(home.path / "given.jsonl", *rows, {"question": "Q?", "answer": "#### 1", "samples": ["So 1", "So 1"]})
    assert home.run("score", "given.jsonl", "--out", "given", *QUICK) == 0
    assert home.run("calibrate", "given", "--f1", "--out", "limit.json") == 0
    detector = Detector(None, thresholds=home.path / "limit.json")
    checks = detector.check(["Q?"] * 3, ["3 - 2 = 1", "1 + 1 = 2", "I don't know."], samples=[["So 1", "So 1"]] * 3)
    assert [(check.accepted, check.abstained) for check in checks] == [(True, False), (False, False), (True, True)]
    with pytest.raises(InsideRayError, match="holds for prompt.kind=worked, not short"):
        Detector(None, thresholds=home.path / "limit.json", settings={"prompt.kind": "short"})


@pytest.fixture(scope="module")
def abstaining(home):
    """Two answers are right, one is wrong and one abstains."""
    answers = ("Paris", "Paris", "Lyon", "I don't know.")
    rows = (
        {"question": f"Q{n}?", "references": "Paris", "answer": own, "samples": ["Paris"] * 2}
        for n, own in enumerate(answers)
    )
    save(home.path / "cities.jsonl", *rows)
    command = ("score", "cities.jsonl", "batch_size=2", *QUICK)
    assert home.run(*command, "--out", "cities") == 0
    return command


def test_an_abstention_is_counted_apart(home, abstaining):
    rows = home.table("cities")
    assert rows.abstained.tolist() == rows.correct_contains.isna().tolist() == [False, False, False, True]
    found = figures(home, "cities")
    assert (found["abstained"], found["correct_of_all"]) == (1 / 4, 2 / 4)
    assert found["f_score"] == pytest.approx(2 / (4 / 2 + 3 / 2))
    assert "counted apart" in (home.path / "cities" / "report.html").read_text()


def test_a_released_run_that_goes_on_calls_no_abstention_wrong(home, abstaining):
    folder = shutil.copytree(home.path / "cities", home.path / "begun")
    (folder / "summary.json").unlink()
    for path in folder.glob("answers/*.parquet"):
        table = pq.read_table(path).drop_columns("abstained")
        at = table.column_names.index("correct_contains")
        pq.write_table(table.set_column(at, "correct_contains", table["correct_contains"].fill_null(False)), path)
    assert home.run(*abstaining, "--out", "begun") == 0
    assert figures(home, "begun") == figures(home, "cities")


PLUGIN = """
from inside_ray import rule

@rule("short_name")
def short_name(question, answer, references):
    return len(answer) < 5 if question != "Q0?" else references[7]
"""


def test_a_rule_can_be_a_plug_in_and_its_error_costs_one_verdict(home, abstaining, monkeypatch):
    monkeypatch.setattr(rules, "RULES", dict(rules.RULES))
    (home.path / "my_rule.py").write_text(PLUGIN)
    assert home.run(*abstaining, "plugins=my_rule.py", "rules=[short_name]", "--out", "own") == 0
    rows = home.table("own")
    assert rows.correct_short_name.tolist() == [None, False, True, None]
    assert "rule short_name: the plug-in raised IndexError" in rows.reasons[0][0]
