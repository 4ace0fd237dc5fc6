"""Which answers get a verdict from thresholds, and which are ranked."""

import json

import pandas as pd
import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.detectors.risk import DOES_NOT_KNOW
from tests.served import call, served
from tests.tiny import PLUGINS, settings, stored_config

CAPITAL = "What is the capital of France?"
OWN = {"plugins": [str(PLUGINS / "capitals.py")], "sampling.engine": "capitals"}
WORDS = (f"plugins={PLUGINS / 'capitals.py'}", "sampling.engine=capitals", "model.name=any")
WORDS += ("tagger.name=not_in_source", "scoring.resamples=20", "tracking.uri=none://")


def saved(home, name, rows):
    (home.path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


@pytest.fixture(scope="module")
def limits(home):
    """`given.json` is from a run of `score`, and `own.json` from one of `eval`."""
    questions = [f"What is the capital of land {number}?" for number in range(20)]
    questions += [f"Who wrote book {number}?" for number in range(20)]
    given = [
        {"question": question, "answer": answer, "correct": answer == "Paris"}
        for question in questions
        for answer in ("Paris", "Lyon")
    ]
    asked = [{"question": question, "references": ["Paris"]} for question in questions]
    assert home.run("score", saved(home, "given.jsonl", given), *WORDS, "--out", "given") == 0
    assert home.run("eval", "--data", saved(home, "asked.jsonl", asked), *WORDS, "--out", "own") == 0
    assert home.run("calibrate", "given", "--f1", "--out", "given.json") == 0
    assert home.run("calibrate", "own", "--f1", "--out", "own.json") == 0
    return home.path / "given.json", home.path / "own.json"


def test_what_the_model_does_not_know_is_said_and_not_ranked(home, capfd):
    rows = [{"question": CAPITAL, "answer": "Lyon"}, {"question": "Who wrote it?", "answer": "Zoe"}]
    rows.append({"question": "Who came?", "answer": "Kim", "context": "Max came."})
    assert home.run("score", saved(home, "mixed.jsonl", rows), *WORDS, "--out", "mixed") == 0
    riskiest = capfd.readouterr().out.partition("The riskiest answers")[2]
    assert stored_config(home.path / "mixed").detectors[0] == "risk"
    assert "Lyon" in riskiest
    assert "Kim" in riskiest
    assert "Zoe" not in riskiest
    assert "does not know the answer to 1 of the 3 questions" in riskiest
    assert home.run("eval", "--from", "mixed", "tracking.uri=none://", "--out", "again") == 0
    pd.testing.assert_frame_equal(home.table("again"), home.table("mixed"))


def test_a_right_answer_is_accepted_as_a_word_and_as_a_sentence(limits):
    answers = ["Paris", "The capital of France is Paris.", "Lyon", "The capital of France is Lyon."]
    found = Detector("any", thresholds=limits[0], settings=OWN).check([CAPITAL] * 4, answers)
    assert [check.accepted for check in found] == [True, True, False, False]


def test_thresholds_give_no_verdict_where_their_figures_do_not_hold(limits):
    detector = Detector("any", thresholds=limits[0], settings=OWN | {"tagger.name": "not_in_source"})
    found = detector.check(["Who wrote it?", CAPITAL], ["Ann", "Paris"], [None, "It is Paris."])
    assert [(check.accepted, check.probability) for check in found] == [(None, None)] * 2
    assert found[0].no_verdict == DOES_NOT_KNOW.reason
    assert found[1].no_verdict == "the thresholds hold for rows with no context"


@pytest.mark.parametrize("lost", [{"answer": ""}, {"answer": None}, {"answer": "..."}, {"answer": "<think>Paris"}])
def test_an_empty_or_lost_answer_passes_no_gate(home, limits, lost, tmp_path):
    rows = [{"question": CAPITAL, "answer": "Paris"}, {"question": CAPITAL} | lost]
    gate = ("thresholds=given.json", "--fail-above", 0, "--out", tmp_path / "run")
    assert home.run("score", saved(home, "lost.jsonl", rows), *WORDS, *gate) == 1
    assert home.table(tmp_path / "run").accepted.tolist() == [True, None]


def test_the_models_own_empty_answer_is_not_accepted_though_its_samples_agree(limits):
    spoken, silent = Detector("any", thresholds=limits[1], settings=OWN).check([CAPITAL, "Nothing?"])
    assert silent.scores["lexical_similarity"] == spoken.scores["lexical_similarity"]
    assert spoken.accepted is True
    assert silent.accepted is None
    assert silent.no_verdict == "the answer has no words"


@pytest.mark.parametrize(
    "words",
    [
        ("score", "given.jsonl", "thresholds=own.json"),
        ("eval", "--data", "asked.jsonl", "thresholds=given.json"),
        ("eval", "--from", "given", "thresholds=own.json"),
    ],
)
def test_thresholds_for_the_other_kind_of_answers_are_refused(home, limits, words, capfd):
    assert home.run(*words, *WORDS, "--out", "refused") == 2
    assert "the model's own" in capfd.readouterr().err
    assert not (home.path / "refused").exists()


def test_a_detector_refuses_them_too(limits):
    with pytest.raises(InsideRayError, match="holds for given answers"):
        Detector("any", thresholds=limits[0], settings=OWN).check(CAPITAL)
    with pytest.raises(InsideRayError, match="holds for the model's own answers"):
        Detector("any", thresholds=limits[1], settings=OWN).check(CAPITAL, "Paris")


def test_the_server_gives_the_same_verdicts_and_checks_no_other_answer_in_place_of_a_lost_one(limits):
    config = settings(**OWN, model__name="any", tagger__name="not_in_source", thresholds=str(limits[0]))
    asked = [
        {"question": CAPITAL, "answer": "The capital of France is Paris."},
        {"question": "Who wrote it?", "answer": "Ann"},
        {"question": CAPITAL, "answer": "Paris", "context": []},
    ]
    with served(config) as (url, _):
        _, (sentence, unknown, unretrieved) = call(f"{url}/v1/check", asked)
        status, _ = call(f"{url}/v1/check", {"question": CAPITAL, "answer": None})
        _, tagged = call(f"{url}/v1/tag", {"source": [], "text": "Ann lives in Rome."})
    assert sentence["accepted"] is True
    assert unknown["no_verdict"] == DOES_NOT_KNOW.reason
    assert status == 422
    assert unretrieved["scores"]["risk"] == 1
    assert tagged["flagged"] is True
