"""Answers have room to end, and one that did not end is not judged as a whole one."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from inside_ray import Detector
from inside_ray.backends.registry import sampler_settings
from inside_ray.records import QARow
from inside_ray.sampling.sampler import Sampler
from tests.backends.providers import choice, provider
from tests.tiny import causal_model, settings, tokenizer, varied_model

ROWS = [QARow(question=f"Who is number {number}?") for number in range(3)]


def generations(rows, model=None, **values):
    config = settings(sampling__k=2, prompt__examples=[], prompt__system="", embedding__layer=1, **values)
    sampler = Sampler(sampler_settings(config), model or causal_model(), tokenizer())
    return [answered.generation for answered in sampler.answer(rows)]


def completions(found):
    return [completion for own in found for completion in (own.answer, *own.samples)]


@pytest.mark.parametrize("engine", ["tree", "plain"])
def test_an_answer_to_a_users_question_goes_on_as_under_a_long_limit(engine):
    own = {"sampling__engine": engine, "prompt__stop": ["\n", "z", "q", "x"]}
    found = completions(generations(ROWS, **own))
    expected = completions(generations(ROWS, sampling__max_new_tokens=256, **own))
    assert any(24 < completion.length < 256 for completion in found)
    assert [(own.text, own.cut_off) for own in found] == [(own.text, own.cut_off) for own in expected]
    np.testing.assert_allclose([own.surprise for own in found], [own.surprise for own in expected], rtol=1e-4)


def test_a_standard_set_keeps_the_papers_limit():
    found = completions(generations([replace(row, layout="nq") for row in ROWS]))
    assert {completion.length for completion in found if completion.cut_off} == {24}


def test_an_answer_takes_the_room_that_the_window_leaves():
    found = completions(generations(ROWS, varied_model("llama", max_position_embeddings=70), prompt__stop=[]))
    assert 24 < max(completion.length for completion in found) < 70


@pytest.mark.parametrize("has_reader", [False, True])
def test_an_endpoint_has_room_and_says_when_it_ran_out(has_reader, llama_folder):
    def answer(body):
        return [choice("It is", ending="length" if "Why" in body["messages"][-1]["content"] else "stop")]

    with provider(answer) as server:
        own = server.settings | {"sampling.k": 2} | ({"model.reader": llama_folder} if has_reader else {})
        whole, cut = Detector("m", settings=own).check(["Who?", "Why?"])
    assert {body.get("max_tokens") or body["max_completion_tokens"] for body in server.asked} == {256}
    assert (whole.cut_off, whole.no_verdict) == (False, None)
    assert cut.cut_off
    assert "cut off" in cut.no_verdict


def test_the_unfinished_last_sentence_gets_no_score():
    def answer(body):
        """The samples end, which shows that the greedy answer is no unfinished thought."""
        return [choice("Ann came.") if body.get("temperature") else choice("Ann came. Bob", ending="length")]

    with provider(answer) as server:
        own = server.settings | {"sampling.k": 2, "sentences": True, "tagger.name": "not_in_source"}
        whole, last = Detector("m", settings=own).check("Who?")[0].sentences
    assert whole.scores["support"] is not None
    assert last.probability is None
    assert set(last.scores.values()) == {None}


@pytest.fixture(scope="module")
def command(home, llama_folder):
    words = ("eval", "--data", "demo-questions", "--limit", 12, "--model", llama_folder, "prompt.examples=[]")
    words += ("sampling.max_new_tokens=4", "sampling.k=2", "prompt.stop=[e]", "scoring.resamples=20")
    words += ("tracking.uri=none://", "batch_size=4")
    assert home.run(*words, "--out", "today") == 0
    return words


def test_no_rule_judges_an_answer_that_was_cut_off_and_the_run_says_so(home, command):
    rows = home.table("today")
    assert set(rows.cut_off) == {True, False}
    assert rows.correct_contains.isna().tolist() == rows.cut_off.tolist()
    assert f"{rows.cut_off.sum()} answers were cut off" in (home.path / "today" / "report.html").read_text()


def as_released(home, name):
    """A copy that does not say which answers were cut off, and calls them wrong."""
    folder = shutil.copytree(home.path / "today", home.path / name)
    for path in folder.glob("*/*.parquet"):
        table = pq.read_table(path).drop_columns("cut_off")
        if "correct_contains" in table.column_names:
            at = table.column_names.index("correct_contains")
            table = table.set_column(at, "correct_contains", table["correct_contains"].fill_null(False))
        pq.write_table(table, path)
    return folder


def test_a_released_run_is_scored_again_without_judging_its_cut_answers(home, command):
    as_released(home, "finished")
    assert home.run("eval", "--from", "finished", "tracking.uri=none://", "--out", "again") == 0
    pd.testing.assert_frame_equal(home.table("again"), home.table("today"))


def test_a_released_run_that_goes_on_ends_as_a_new_one_does(home, command):
    folder = as_released(home, "begun")
    (folder / "summary.json").unlink()
    max(folder.glob("answers/part-*.parquet")).unlink()
    assert home.run(*command, "--out", "begun") == 0
    assert json.loads((folder / "summary.json").read_text())["rows"] == home.summary("today")["rows"]
    assert home.table("begun").correct_contains.equals(home.table("today").correct_contains)
