"""Which column has which role."""

import pytest

from inside_ray.data.sources import Reading, preview_reading
from tests.reading import EVAL, FILES, SCORE, TAG, data, hints, refusal, rows, said
from tests.tiny import CASES


def test_a_files_name_is_carried_beside_the_passages():
    (row,) = rows(FILES / "source-is-a-file-name.jsonl", reading=TAG)
    assert row.passages == ("It opens at nine.",)
    assert dict(row.extra)["source"] == "faq.pdf"


@pytest.mark.parametrize("passages", ["context", "retrieval_context", "documents"])
@pytest.mark.parametrize("origin", ["web", "https://example.com/a?b=1", "Staff handbook for 2024.pdf", ["a.md"], None])
def test_where_a_text_is_from_is_never_its_source(saved, passages, origin):
    path = saved("a.jsonl", {"source": origin, passages: ["It opens at nine."], "answer": "At nine."})
    assert [row.source for row in rows(path, reading=TAG)] == ["It opens at nine."]


def test_two_texts_that_could_be_the_source_are_both_named(saved):
    path = saved("a.jsonl", {"source": "The staff handbook, page 3", "retrieval_context": ["P."], "answer": "a"})
    assert [row.source for row in rows(path, hints(refusal(path, reading=TAG))[1], reading=TAG)] == ["P."]


def test_nothing_is_checked_against_a_files_name(saved):
    assert "source holds a file's name" in refusal(saved("a.csv", "source,answer", "faq.pdf,a"), reading=TAG)


def test_a_logs_own_source_and_tags_are_carried():
    for row in rows(CASES / "logs" / "own-columns.jsonl", reading=TAG):
        assert "Items can be returned with a receipt." in row.source
        assert dict(row.extra)["source"] == "web"
        assert dict(row.extra)["tags"] == '["prod", "v2"]'
        assert row.faulty is None


@pytest.mark.parametrize("tags", ["billing, refunds", "c python", '{"env": "prod"}'])
def test_tags_that_are_topics_are_carried(saved, tags):
    row = {"source": "s", "summary": "Tom left."}
    found = rows(saved("a.jsonl", row | {"tags": []}, row | {"tags": tags}), reading=TAG)
    assert [(row.faulty, row.extra) for row in found] == [(None, ()), (None, (("tags", tags),))]


def test_a_slip_among_word_tags_is_no_topic(saved):
    assert "unknown tag 'X'" in refusal(saved("a.csv", "source,summary,tags", "s,Tom left.,X O"), reading=TAG)


@pytest.mark.parametrize("reading", [EVAL, TAG])
def test_a_label_of_one_is_a_faithful_claim(reading):
    found = rows(FILES / "row-labels.jsonl", reading=reading)
    assert [(row.text, row.faulty) for row in found] == [
        ("The ferry leaves at nine.", False),
        ("The ferry leaves at noon.", True),
    ]


@pytest.fixture
def table(saved):
    return saved("a.csv", "question,context,answer,chunks,reply,ok", "q,other,gold,c,a,1")


@pytest.mark.parametrize(("text", "source"), [("answer", "context"), ("summary", "dialogue")])
def test_score_and_tag_take_each_others_names_for_a_column(table, text, source):
    named = f"data.columns.{text}=reply", f"data.columns.{source}=chunks"
    assert [(row.answer, row.context) for row in rows(table, *named, reading=SCORE)] == [("a", "c")]
    assert [(row.text, row.source) for row in rows(table, *named, reading=TAG)] == [("a", "c")]


@pytest.mark.parametrize(
    ("reading", "named", "message"),
    [
        (EVAL, ["answer=reply"], "data.columns.answer=reply is for `score` and `tag`"),
        (EVAL, ["reference_summary=reply"], "is for summaries"),
        (TAG, ["correct=ok"], "data.columns.correct=ok is for `score`"),
        (TAG, ["answer=answer", "summary=reply"], "name the same thing"),
        (Reading.DIALOGUES, ["samples=reply"], "is for `score`"),
    ],
)
def test_a_named_column_is_never_ignored(table, reading, named, message):
    assert message in refusal(table, *(f"data.columns.{word}" for word in named), reading=reading)


def test_a_preview_reads_the_answer_that_is_named(table):
    named = ["data.columns.answer=reply"]
    assert rows(table, *named, reading=preview_reading(data(table, named)))[0].answer == "a"


def test_messages_speak_of_a_source_and_a_text_and_name_their_settings(saved):
    path = saved("a.csv", "chunks,reply", "c,a")
    message = refusal(path, reading=TAG)
    assert "has no source column and no text column" in message
    assert hints(message) == ["data.columns.dialogue=chunks", "data.columns.summary=reply"]
    assert "source = chunks, text = reply" in said(path, *hints(message), reading=TAG)
