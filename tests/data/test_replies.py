"""The text to check is the model's answer or nothing, and a source that is empty says why."""

import pandas as pd
import pytest

from inside_ray.data.scan import scan_rows
from inside_ray.records import TextRow
from inside_ray.runs.tables import ROWS, row_values, rows_of, table_of
from tests.reading import SCORE, TAG, data, refusal, rows

EARLIER = [
    {"role": "user", "content": "Who lands?"},
    {"role": "assistant", "content": "Mara."},
    {"role": "user", "content": "When?"},
]
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
THOUGHT, PART = {"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "On Friday."}


def texts(path):
    return [row.answer for row in rows(path, reading=SCORE)] + [row.text for row in rows(path, reading=TAG)]


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [CALL],
        [CALL | {"content": "Let me look."}],
        [CALL | {"content": "Let me look."}, {"role": "tool", "content": "Friday"}],
        [{"role": "assistant", "content": None}],
        [{"role": "assistant", "content": {"audio": "abc"}}],
        [{"role": "assistant", "content": [THOUGHT]}],
        [{"role": "assistant", "content": [{"type": "text", "text": "Let me look."}, {"type": "tool_use"}]}],
    ],
)
def test_no_other_text_stands_in_for_a_chats_lost_answer(saved, ending):
    assert rows(saved("a.jsonl", {"messages": [*EARLIER, *ending]}), reading=SCORE)[0].answer == ""


def test_thanks_may_follow_the_answer(saved):
    log = [*EARLIER[:2], {"role": "user", "content": "OK, thank you!"}]
    assert texts(saved("a.jsonl", {"messages": log})) == ["Mara.", "Mara."]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ([THOUGHT, PART], "On Friday."),
        ({"role": "assistant", "content": [PART]}, "On Friday."),
        ({"choices": [{"message": {"role": "assistant", "content": "On Friday."}}]}, "On Friday."),
        ({"choices": [{"message": CALL}]}, ""),
        (None, ""),
        ('{"day": "Friday"}', '{"day": "Friday"}'),
    ],
)
def test_a_reply_gives_its_text(tmp_path, name, reply, text):
    frame, path = pd.DataFrame([{"question": "q", "context": "c", "response": reply}]), tmp_path / name
    frame.to_csv(path) if name == "a.csv" else frame.to_json(path, orient="records", lines=True)
    assert texts(path) == [text, text]


@pytest.mark.parametrize("step", [1, -1])
def test_no_other_column_stands_in_for_an_answer_that_a_row_lacks(saved, step):
    lacking = {"source": "s", "text": "the article"}
    path = saved("a.jsonl", *[lacking | {"summary": "a"}, lacking][::step])
    assert "some rows have their text in" in refusal(path, reading=TAG)


@pytest.mark.parametrize("writer", ["csv", "parquet", "json", "excel"])
def test_only_an_empty_list_says_that_nothing_was_retrieved(tmp_path, writer):
    path = tmp_path / f"a.{writer.replace('excel', 'xlsx')}"
    frame = pd.DataFrame({"question": "q", "contexts": [[], None, [""], ["c"]], "answer": "a"})
    getattr(frame, f"to_{writer}")(path)
    assert [row.nothing_retrieved for row in rows(path, reading=TAG)] == [True, False, False, False]
    assert [row.nothing_retrieved for row in rows(path, reading=SCORE)] == [True, False, False, False]


def test_that_nothing_was_retrieved_reaches_the_workers_and_the_digest(saved):
    paths = [saved(f"{at}/a.jsonl", {"contexts": cell, "answer": "a"}) for at, cell in enumerate([[], None, ""])]
    batch = table_of(map(row_values, rows(paths[0], reading=TAG)), ROWS)
    assert rows_of(batch, TextRow)[0].nothing_retrieved
    nothing, null, empty = (scan_rows(data(path, []), TAG).digest for path in paths)
    assert nothing != null
    assert null == empty
