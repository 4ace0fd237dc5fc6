"""A label for a whole row."""

import pytest

from tests.data.test_turns import assistant, user
from tests.reading import SCORE, TAG, refusal, rows, said

ROW = {"question": "q", "context": "c", "answer": "It is red."}
SPAN = {"start": 6, "end": 9, "tag": "N"}


def labels(path, *words):
    return [row.faulty for row in rows(path, *words, reading=TAG)]


@pytest.mark.parametrize(
    ("cell", "if_faithful", "if_hallucinated"),
    [
        *[(cell, False, True) for cell in ("TRUE", "Yes", "1.0", "x", "WAHR")],
        *[(cell, True, False) for cell in ("false", "N", "0")],
        *[(cell, False, False) for cell in ("OK", "faithful", "not hallucinated", "no_hallucination")],
        *[(cell, True, True) for cell in ("Wrong", "hallucinated", "not supported", "👎")],
        *[(cell, None, None) for cell in ("", "n/a", "?")],
    ],
)
def test_a_label_is_read_as_people_type_it(saved, cell, if_faithful, if_hallucinated):
    def read(column, *words):
        return labels(saved("a.csv", f"context,answer,{column}", f"c,a,{cell}"), *words)

    assert read("Faithful") == read("verdict", "data.columns.faithful=verdict") == [if_faithful]
    assert read("Is hallucinated") == read("label", "data.columns.hallucinated=label") == [if_hallucinated]


def test_a_named_label_may_be_nested_or_absent_from_some_rows(saved):
    path = saved("a.jsonl", ROW, ROW | {"bad": True}, ROW | {"bad": False})
    assert labels(path, "data.columns.hallucinated=bad") == [None, True, False]
    assert "no row has the column 'worse'" in refusal(path, "data.columns.hallucinated=worse", reading=TAG)
    assert labels(saved("b.jsonl", ROW | {"review": {"ok": False}}), "data.columns.faithful=review.ok") == [True]


def test_score_takes_the_label_too(saved):
    path = saved("a.jsonl", ROW | {"hallucinated": True}, ROW | {"faithful": True})
    assert [row.correct for row in rows(path, reading=SCORE)] == [False, True]


def test_a_wrong_row_with_no_spans_says_nothing_of_its_words(saved):
    path = saved("a.jsonl", ROW | {"faithful": False, "spans": []}, ROW | {"faithful": False, "spans": [SPAN]})
    assert [(row.faulty, row.spans is None) for row in rows(path, reading=TAG)] == [(True, True), (True, False)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"faithful": 0.7}, "should be true, false or empty"),
        ({"faithful": True, "hallucinated": True}, "say the opposite"),
        ({"faithful": True, "spans": [SPAN]}, "has wrong words marked"),
        ({"faithful": True, "review_version": 2}, "format version 2"),
    ],
)
def test_a_label_that_is_unclear_is_refused(saved, columns, message):
    assert message in refusal(saved("a.jsonl", ROW | columns), reading=TAG)


def test_a_conversations_label_goes_only_to_a_turn_that_it_must_mean(saved):
    def chat(last, label):
        log = [user("Colour?"), assistant("It is red."), user("Thanks"), assistant(last)]
        return saved("a.jsonl", {"messages": log, "hallucinated": label})

    assert labels(chat("You're welcome!", True)) == [True, None]
    assert labels(chat("It is big.", [False, True])) == [False, True]
    assert labels(chat("It is big.", True)) == [None, None]
    assert "one label for 2 answers" in said(chat("It is big.", True), reading=TAG)


def test_a_table_of_messages_has_a_label_beside_each_answer(saved):
    lines = [
        "chat_id,role,content,faithful",
        "a,user,Hi,",
        "a,assistant,Red.,yes",
        "a,user,And?,",
        "a,assistant,Big.,no",
    ]
    assert labels(saved("a.csv", *lines)) == [False, True]
