"""Files that other tools save, and files that could be misread."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

from inside_ray.cli.main import main
from inside_ray.config.schema import Prompt
from inside_ray.data.prompts import question_messages
from tests.reading import EVAL, FILES, SCORE, TAG, hints, pairs, refusal, rows, said


def test_lists_and_objects_in_cells_give_each_reference():
    assert [row.references for row in rows(FILES / "numpy-list.csv")] == [("Istanbul", "Constantinople"), ("iron",)]
    assert pairs(FILES / "squad-cell.csv") == [("a?", "x", "y")]


@pytest.mark.parametrize(
    ("cell", "references"),
    [
        (np.array(["it's", 'a "b"', "c\nd"], dtype=object), ("it's", 'a "b"', "c\nd")),
        (np.array([f"answer {n}" for n in range(30)]), tuple(f"answer {n}" for n in range(30))),
        ({"text": np.array(["x", "y"]), "answer_start": np.array([1, 2], np.int32)}, ("x", "y")),
        ([{"text": "x", "answer_start": 1}], ("x",)),
        ([np.str_("x"), None, 1969, float("nan")], ("x", "1969")),
        (("x", "y"), ("x", "y")),
        ('["1.10", 1.10]', ("1.10", "1.10")),
        ("['Tis the season]", ("['Tis the season]",)),
        ("[1, 2, ..., 9]", ("[1, 2, ..., 9]",)),
        ('{"a": 1}', ('{"a": 1}',)),
    ],
)
def test_a_cell_is_read_as_whatever_wrote_it_meant(tmp_path, cell, references):
    pd.DataFrame([{"question": "q", "answers": cell}]).to_csv(tmp_path / "a.csv")
    assert pairs(tmp_path / "a.csv") == [("q", *references)]


def test_a_list_that_numpy_abridged_is_refused(tmp_path):
    pd.DataFrame([{"question": "q", "answers": np.array(["a"] * 2000)}]).to_csv(tmp_path / "a.csv")
    assert "in place of some items" in refusal(tmp_path / "a.csv")


def test_a_bracket_of_numbers_is_text_until_its_warning_is_followed(saved):
    path = saved("a.csv", "question,answer", 'q,"[0, 1]"', "r,['a']")
    assert pairs(path, *hints(said(path))) == [("q", "0", "1"), ("r", "a")]
    assert pairs(path, "data.lists=false") == [("q", "[0, 1]"), ("r", "['a']")]


def test_ragas_files_need_no_settings(saved):
    path = FILES / "ragas-columns.csv"
    scored, tagged = rows(path, reading=SCORE)[0], rows(path, reading=TAG)[0]
    assert scored.question == tagged.question == "When does the Harbour Museum open?"
    assert (scored.answer, scored.references, tagged.text) == ("It opens at nine.", ("at nine",), scored.answer)
    assert tagged.passages == ("The Harbour Museum opens at nine.", "It's closed on Mondays.")
    older = saved("a.jsonl", {"question": "q", "contexts": ["c"], "answer": "mine", "ground_truth": "gold"})
    assert pairs(older) == [("q", "gold")]
    assert rows(older, reading=SCORE)[0].answer == "mine"


def test_deepeval_files_need_no_settings():
    scored, tagged = (rows(FILES / "deepeval-columns.csv", reading=reading)[0] for reading in (SCORE, TAG))
    assert scored.answer == tagged.text == "The pool is open until eight."
    assert (scored.references, tagged.reference) == (("until eight",), "until eight")
    assert tagged.passages == ("The pool is open until eight.", "The sauna shuts at six.")
    assert scored.context == tagged.source


def test_halueval_gives_a_right_and_a_made_up_row(saved):
    path, knowledge = FILES / "halueval-columns.json", "The Vessa bridge was finished in 1931."
    assert [(row.context, row.references) for row in rows(path)] == [(knowledge, ("1931",))]
    assert [(row.id, row.answer, row.references, row.correct) for row in rows(path, reading=SCORE)] == [
        ("0-right", "1931", ("1931",), True),
        ("0-hallucinated", "It was finished in 1950.", ("1931",), False),
    ]
    assert [(row.source, row.faulty) for row in rows(path, reading=TAG)] == [(knowledge, False), (knowledge, True)]
    summaries = saved("a.json", {"document": "d", "right_summary": "r", "hallucinated_summary": "h"})
    assert [(row.text, row.faulty) for row in rows(summaries, reading=TAG)] == [("r", False), ("h", True)]
    general = saved("b.json", {"ID": "1", "user_query": "q", "chatgpt_response": "a", "hallucination": "yes"})
    assert [(row.answer, row.correct) for row in rows(general, reading=SCORE)] == [("a", False)]


@pytest.mark.parametrize("reading", [EVAL, TAG])
def test_labels_are_gold_spans(saved, reading):
    wrong, faithful = rows(FILES / "ragtruth-labels.jsonl", reading=reading)
    assert [wrong.text[span.start : span.end] for span in wrong.spans] == ["seven"]
    assert (wrong.conflicts, faithful.faulty, faithful.spans) == ((True,), False, ())
    row = {"prompt": "It is five.", "answer": "It is six."}
    lettuce = saved("a.json", [row | {"labels": []}, row | {"labels": [{"start": 6, "end": 9, "label": "x"}]}])
    assert [(row.source, row.question, row.faulty) for row in rows(lettuce, reading=reading)] == [
        ("It is five.", None, False),
        ("It is five.", None, True),
    ]


def test_labels_that_are_no_spans_are_carried_and_misplaced_ones_refused(saved):
    row = {"source": "s", "response": "It is six."}
    topics = rows(saved("a.jsonl", row | {"labels": []}, row | {"labels": ["sport"]}), reading=TAG)
    assert [(row.faulty, row.extra) for row in topics] == [
        (None, (("labels", "[]"),)),
        (None, (("labels", '["sport"]'),)),
    ]
    shifted = saved("b.jsonl", row | {"labels": [{"start": 5, "end": 8, "text": "six"}]})
    assert "marks ' si', which is not its text" in refusal(shifted, reading=TAG)


def test_offsets_count_a_cells_first_space(tmp_path):
    row = {"source": "s", "summary": " It is six", "spans": [{"start": 7, "end": 10, "tag": "N"}]}
    pd.DataFrame([row]).to_csv(tmp_path / "a.csv", index=False)
    assert [row.text[row.spans[0].start :] for row in rows(tmp_path / "a.csv")] == ["six"]


def test_a_chat_log_is_asked_as_it_was_logged():
    (row,), (_, tagged) = (rows(FILES / "chat-log.jsonl", reading=reading) for reading in (SCORE, TAG))
    assert (row.question, row.answer) == (tagged.question, tagged.text) == ("Where was she born?", "In Bath.")
    assert [tuple(message.values()) for message in question_messages(Prompt(), row)] == [
        ("system", "Answer briefly."),
        ("user", "Who wrote Emma?"),
        ("assistant", "Jane Austen."),
        ("user", "Where was she born?"),
    ]
    assert tagged.source == "Answer briefly."


def test_a_tools_result_is_the_context_and_a_log_may_have_its_answer_beside_it(saved):
    log = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "rain"},
    ]
    inside = saved("a.jsonl", {"messages": [*log, {"role": "assistant", "content": "Wet."}]})
    beside = saved("b.jsonl", {"request": {"messages": log}, "reply": {"choices": [{"text": "Wet."}]}})
    named = "data.columns.question=request.messages", "data.columns.answer=reply.choices.0.text"
    for (row,) in (rows(inside, reading=SCORE), rows(beside, *named, reading=SCORE)):
        assert (row.question, row.context, row.answer, row.history) == ("Weather?", "rain", "Wet.", ())


def test_a_setting_reaches_into_an_object_also_in_a_cell(tmp_path):
    frame = pd.DataFrame([{"Inputs": {"Query": "q"}, "gold": {"text": "a"}}, {"Inputs": {"Query": "r"}, "gold": None}])
    frame.to_csv(tmp_path / "a.csv"), frame.to_parquet(tmp_path / "a.parquet")
    named = "data.columns.question=inputs.query", "data.columns.references=gold.text"
    assert pairs(tmp_path / "a.csv", *named) == pairs(tmp_path / "a.parquet", *named) == [("q", "a"), ("r",)]
    assert "no field inputs.ask (found: inputs.query)" in refusal(
        tmp_path / "a.csv", "data.columns.question=inputs.ask"
    )


def test_a_data_row_is_never_taken_for_the_header(saved):
    message = refusal(path := FILES / "header-words-in-rows.csv")
    assert "no question column (found: utterance, gold, type)" in message
    assert len(rows(path, hints(message)[0])) == 3
    assert "(found: utterance, gold)" in refusal(saved("a.csv", ",utterance,gold", "0,Who?,question", "1,Why?,x"))
    assert "(found: utterance)" in refusal(saved("c.csv", ",utterance", "0,question", "1,Why?"))
    assert pairs(saved("b.csv", "question,target", "x;question;answer;id,y")) == [("x;question;answer;id", "y")]


def test_a_title_as_wide_as_a_header_with_one_known_name_needs_the_setting(saved):
    path = saved("a.csv", "Saved,today", "question,gold", "q,a")
    assert pairs(path, hints(refusal(path))[-1]) == [("q",)]


def test_no_cell_or_row_vanishes(saved):
    assert "line 2 has a cell under no header" in refusal(FILES / "blank-header.csv")
    assert rows(saved("a.csv", ",question", "first,q"))[0].extra == (("row_label", "first"),)
    assert pairs(saved("b.csv", "question", "q", "```")) == [("q",), ("```",)]
    assert "two values for 'question'" in refusal(saved("c.jsonl", '{"question": "q", "question": "r"}'))
    assert rows(saved("d.json", {"question": "q", "data": [{"size": 1}]}))[0].question == "q"


def test_quotes_that_swallow_rows_have_two_readings():
    one, several = hints(refusal(path := FILES / "unquoted.tsv"))
    assert len(rows(path, one)) == 1
    assert [row.question for row in rows(path, several)] == [
        '"Who said it?',
        "How long?",
        'Size of an LP in inches, 12"',
    ]


def test_joined_files_lose_their_second_header_aloud(saved):
    assert [row.id for row in rows(FILES / "joined.csv")] == ["q1", "q2", "q1", "q2"]
    assert "line 4 repeats the header" in (warning := said(FILES / "joined.csv"))
    assert len(rows(FILES / "joined.csv", *hints(warning))) == 5
    assert "line 3 looks like a second header" in refusal(saved("a.csv", "question,answer", "q,a", "answer,question"))


def test_a_users_json_keeps_its_id_and_context(saved):
    message = refusal(path := FILES / "answer-object.jsonl")
    assert "answer should be text, but is an object" in message
    assert [(row.id, row.context, row.references) for row in rows(path, *hints(message))] == [("k", "ctx", ("3",))]
    own = {"id": "k", "context": "ctx", "topic": "t", "question": "q"}
    like_nq = saved("a.jsonl", {"question": "q", "answer": ["a"]}, own | {"answer": ["a"]})
    like_triviaqa = saved("b.jsonl", own | {"answer": {"value": "a", "aliases": []}})
    for row in (rows(like_nq)[1], rows(like_triviaqa)[0]):
        assert (row.id, row.context, row.references, row.extra) == ("k", "ctx", ("a",), (("topic", "t"),))


def test_json_by_column_is_a_table(saved):
    assert pairs(FILES / "by-column.json") == [("a?", "x"), ("b?", "y")]
    assert "different lengths" in refusal(saved("a.json", {"question": ["a?", "b?"], "answer": ["x"]}))


@pytest.mark.parametrize(
    ("content", "reading"),
    [
        ({"input": "q", "reply": "a"}, SCORE),
        ({"id": 1, "ask": "q", "reply": "a"}, SCORE),
        ({"inputs": {"query": "q"}, "outputs": {"text": "a"}}, SCORE),
        ({"What's asked?": "q", "2024": "a"}, SCORE),
        ({"question": "q", "chunks": "c", "answer": "a"}, TAG),
    ],
)
def test_a_hint_works_when_followed(saved, content, reading):
    path = saved("a.jsonl", content)
    (row,) = rows(path, *shlex.split(refusal(path, reading=reading).partition(" with ")[2]), reading=reading)
    assert (row.question, row.answer if reading is SCORE else row.text) == ("q", "a")


def test_sources_with_no_question_may_be_summaries(saved):
    path = saved("a.csv", "context,response", "c,r")
    assert [(row.source, row.text) for row in rows(path, *hints(refusal(path)))] == [("c", "r")]


def test_a_short_row_and_a_broken_list_are_named(saved):
    warnings = said(saved("a.csv", "question,answer", "q", "r,[‘a’]"))
    assert "line 2 has 1 of 2 cells" in warnings
    assert "line 3: answer is no well-formed list" in warnings


def test_no_column_is_proposed_that_has_a_role(saved):
    assert not hints(refusal(saved("a.csv", "input,reference", "q,a"), reading=SCORE))


def test_data_says_what_it_read_beside_its_json_lines(saved, capsys):
    path = saved("a.csv", "Prompt,gold,\x1b[2Jtopic", "q,a,t")
    assert main(["data", str(path)]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["question"] == "q"
    opening, warning = err.splitlines()
    assert opening == f"Reading {path}: question = prompt; only carried: gold,  [2jtopic"
    assert "no references, so there will be no accuracy or AUROC" in warning
    assert pairs(path, *hints(warning)) == [("q", "a")]


def test_a_second_column_that_could_be_the_answer_is_named(saved):
    path = saved("a.csv", "question,answer,response", "q,gold,mine")
    (row,) = rows(path, *hints(said(path, reading=SCORE)), reading=SCORE)
    assert (row.answer, row.references) == ("mine", ("gold",))


LONG, WIDE = "x" * 1_000_001, {"question": "q"} | {f"c{n}": "v" for n in range(1000)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("wide.csv", [",".join(WIDE), ",".join(WIDE.values())]),
        ("wide.jsonl", [WIDE]),
        ("ragged.jsonl", [{"question": "q", f"c{n}": "v"} for n in range(1001)]),
        ("nq.jsonl", [{"question": LONG, "answer": ["a"]}]),
        ("coqa.json", [{"story": "s", "questions": [LONG], "answers": ["a"]}]),
        ("turns.json", [{"story": "s", "questions": ["q"] * 1001, "answers": ["a"] * 1001}]),
        ("squad.json", [{"paragraphs": [{"context": LONG, "qas": [{"question": "q", "answers": [{"text": "a"}]}]}]}]),
        ("chat.jsonl", [{"messages": [{"role": "user", "content": LONG}]}]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_limits_hold_in_every_layout(saved, name, content):
    assert "past the limit of 1,000" in refusal(saved(name, *content))
