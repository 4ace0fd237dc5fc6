"""Questions with choices, and worked answers."""

import pytest

from tests.reading import FILES, SCORE, pairs, refusal, rows


def test_the_choices_are_in_the_question_and_the_right_one_is_the_reference():
    (row,) = rows(FILES / "multiple-choice.jsonl")
    assert row.question.splitlines()[1:] == ["A. Helium", "B. Carbon dioxide", "C. Neon", "D. Argon"]
    assert row.references == ("B", "Carbon dioxide", "B. Carbon dioxide")
    assert (row.kind, row.choices[1]) == ("choice", "Carbon dioxide")


@pytest.mark.parametrize(("reference", "kind"), [("(b)", "choice"), ("neon", "choice"), ("Xenon", "short")])
def test_lettered_lines_are_choices_if_the_reference_is_one_of_them(saved, reference, kind):
    (row,) = rows(saved("a.jsonl", {"question": "Which?\n(a) Helium\n(b) Neon\nAnswer:", "answer": reference}))
    assert row.kind == kind
    assert row.references[0] == ("B" if kind == "choice" else reference)


@pytest.mark.parametrize("answers", [(1, 2), ("B", "(c)"), ("1", "7"), (2, 3)], ids=str)
def test_all_rows_say_how_the_right_choice_is_given(saved, answers):
    path = saved("a.jsonl", *({"question": "q", "choices": ["5", "1", "7"], "answer": cell} for cell in answers))
    assert [row.references[:2] for row in rows(path)] == [("B", "1"), ("C", "7")]


def test_an_answer_that_is_none_of_the_choices_is_refused(saved):
    path = saved("a.jsonl", *({"question": "q", "choices": ["x", "y"], "answer": cell} for cell in "AE"))
    assert "line 2: answer should give the right choice by its letter" in refusal(path)


def test_options_that_are_no_choices_are_carried(saved):
    assert pairs(saved("a.jsonl", {"question": "q", "options": ["fast", "cheap"], "answer": "x"})) == [("q", "x")]


def test_a_worked_answers_reference_is_its_result():
    (row,) = rows(FILES / "worked-answer.jsonl")
    assert (row.kind, row.references) == ("worked", ("42",))
    assert dict(row.extra)["worked_answer"].startswith("Each crate has 6 jars")


@pytest.mark.parametrize("gold", [{"answer": "6 * 7\n#### 42"}, {"choices": ["41", "42"], "answer": 1}])
def test_score_checks_the_response_and_not_the_sets_own_answer(saved, gold):
    (row,) = rows(saved("a.jsonl", {"question": "q", "response": "It is 42.", **gold}), reading=SCORE)
    assert row.answer == "It is 42."
    assert "42" in row.references


def test_score_never_checks_a_choices_number():
    assert "no answer column" in refusal(FILES / "multiple-choice.jsonl", reading=SCORE)
