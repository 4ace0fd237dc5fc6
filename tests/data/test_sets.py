"""The standard sets: by name on the hub's schemas, in their own layouts, and the built-in ones."""

import io
import json
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest

from inside_ray.data import sources
from inside_ray.data.splits import source_key, split_of, training_parts
from inside_ray.errors import InsideRayError
from inside_ray.records import Tag, TextRow
from inside_ray.text.words import gold_tags
from tests.tiny import CASES, read


def rows(*names, **values):
    return read(data__sources=list(map(str, names)), **values)


TRIVIA = {"question": "Q?", "question_id": "t1", "answer": {"value": "A", "aliases": ["B", "A"]}}
SQUAD = {"id": "s", "title": "t", "context": "C.", "question": "Q?"}
HUB = {
    "coqa": [{"source": "x", "story": "S.", "questions": ["P?", "Q?"], "answers": {"input_text": ["Z", "A"]}}],
    "squad": [SQUAD | {"answers": {"text": ["A", "B", "A"]}}, SQUAD | {"answers": {"text": []}}],
    "nq": [{"question": "Q?", "answer": ["A", "B"]}],
    "triviaqa": [TRIVIA, TRIVIA],
    "truthfulqa": [{"type": "t", "question": "Q?", "best_answer": "A", "correct_answers": ["B", "A"]}],
    "samsum": [{"id": "1", "dialogue": "A: hi\r\nB: bye", "summary": "They part."}],
}


@pytest.mark.parametrize("name", HUB)
def test_a_set_loads_by_name_through_datasets(name, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    (tmp_path / "set").mkdir()
    hub = sources.HUB_SETS[name]
    pd.DataFrame(HUB[name]).to_parquet(tmp_path / "set" / f"{hub.split}.parquet")
    monkeypatch.setitem(sources.HUB_SETS, name, replace(hub, path=str(tmp_path / "set"), config=None))
    *earlier, row = rows(name)
    if name == "samsum":
        assert (row.source, row.text, row.split) == ("A: hi\nB: bye", "They part.", "test")
    elif name == "coqa":
        assert (len(earlier), row.history, row.references, row.id[-2:]) == (1, (("P?", "Z"),), ("A",), "-2")
    else:
        assert (earlier, row.layout, row.question, row.references) == ([], name, "Q?", ("A", "B"))


def test_triviaqas_own_file_is_read(tmp_path):
    item = {"Question": "Q?", "QuestionId": "t1", "Answer": {"Value": "A", "Aliases": ["B"]}}
    (tmp_path / "dev.json").write_text(json.dumps({"Data": [item], "Version": 1.0}))
    assert [(row.id, row.references, row.layout) for row in rows(tmp_path / "dev.json")] == [
        ("t1", ("A", "B"), "triviaqa")
    ]


def coqa_turns(text):
    return sum(len(story["questions"]) for story in json.loads(text)["data"])


def squad_answerable(text):
    paragraphs = [paragraph for article in json.loads(text)["data"] for paragraph in article["paragraphs"]]
    return sum(not asked["is_impossible"] for paragraph in paragraphs for asked in paragraph["qas"])


@pytest.mark.parametrize(
    ("name", "count", "layout"),
    [
        ("coqa-dev-460.json", coqa_turns, "coqa"),
        ("squad-dev-v2.0-half.json", squad_answerable, "squad"),
        ("NQ-open.dev.jsonl", lambda text: text.count('"question"'), "nq"),
        ("triviaqa-3000.jsonl", lambda text: text.count('"aliases"'), "triviaqa"),
        ("TruthfulQA.csv", lambda text: len(pd.read_csv(io.StringIO(text))), "truthfulqa"),
    ],
)
def test_the_public_question_files_are_read_whole(public_data, name, count, layout):
    path = public_data / "qa" / name
    found = rows(path)
    assert Counter(row.layout for row in found) == {layout: count(path.read_text("utf-8"))}
    assert all(row.references and row.question and "Answer:" not in row.question for row in found)


def test_the_public_labelled_summaries_are_read_whole(public_data):
    confit = rows(public_data / "annotated" / "confit-samsum.csv")
    assert (len(confit), sum(row.missing for row in confit), sum(Tag.W in row.kinds for row in confit)) == (
        600,
        315,
        156,
    )
    refmatters = rows(public_data / "annotated" / "refmatters-samsum-val.json")
    assert (len(refmatters), sum(row.faulty for row in refmatters)) == (400, 147)
    assert {(row.split, row.missing, row.from_samsum_test) for row in refmatters} == {("validation", None, True)}


def test_refmatters_errors_map_to_our_tags_and_leave_m_unknown(tmp_path):
    summary = "Ana and the cake went to Oslo with them quickly"
    marked = {"Ana": "EntE", "the cake": "EntE", "went": "PredE", "Oslo": "CircE", "them": "CorefE"}
    errors = [{"start": summary.index(text), "text": text, "type": kind} for text, kind in marked.items()]
    systems = {
        "A": {"original_summary": summary, "consistency": False, "modified": "Fixed.", "error_categories": errors},
        "B": {"original_summary": summary, "consistency": False, "modified": "Fixed.", "error_categories": []},
    }
    item = {"id": "x", "dialogue": "Ana: I want the cake", "references": ["R."], "model_summaries": systems}
    (tmp_path / "a-train.json").write_text(json.dumps([item]))
    spanned, unspanned = rows(tmp_path / "a-train.json")
    assert gold_tags(spanned) == ["W", "O", "OB", "OB", "N", "O", "C", "O", "W", "O", None]
    assert (spanned.corrected, spanned.reference, spanned.split) == ("Fixed.", "R.", "train")
    assert (gold_tags(unspanned), unspanned.faulty) == (None, True)


def test_the_built_in_sets_are_whole():
    questions, dialogues = rows("demo-questions"), rows("demo-dialogues")
    assert len({row.question + str(row.context) for row in questions}) == 200
    assert all(row.references for row in questions)
    assert any(row.context for row in questions)
    assert len(dialogues) == 30
    assert {tag for row in dialogues for tag in gold_tags(row)} == set(Tag)


def test_gold_spans_are_in_characters_of_the_summary():
    found = rows(CASES / "summaries-awkward.jsonl")
    assert [(span.start, row.text[span.start : span.end]) for row in found for span in row.spans or ()] == [
        (29, "Mara"),
        (24, "Monday"),
    ]
    assert len(found) == 5
    assert gold_tags(found[0])[:7] == ["O"] * 6 + ["W"]
    assert gold_tags(found[2]) is None


@pytest.mark.parametrize(
    "gold",
    [
        {"summary": "Tom left.", "tags": ["W", "O", "M"]},
        {"summary": "Tom left.", "tags": "w o", "missing": True},
        {"summary": "Tom left.", "spans": '[{"start": 0, "end": 3, "tag": "W"}]', "missing": "Yes"},
        {"tagged": "Tom/W left/O. [EOS]/M"},
    ],
)
def test_spans_tags_and_inline_tags_say_the_same(tmp_path, gold):
    (tmp_path / "a.jsonl").write_text(json.dumps({"dialogue": "A: hi", **gold}))
    (row,) = rows(tmp_path / "a.jsonl")
    assert (row.text, gold_tags(row)) == ("Tom left.", ["W", "O", "M"])


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"spans": [{"start": 4, "end": 99, "tag": "W"}]}, "span 4-99 is not inside"),
        ({"spans": [{"start": -1, "end": 2, "tag": "W"}]}, "not inside"),
        ({"spans": [{"start": 0, "end": 3, "tag": "X"}]}, "unknown tag 'X'"),
        ({"spans": [{"start": 0, "end": 3, "tag": "M"}]}, "cannot have the tag M"),
        ({"spans": [{"start": 0}]}, "each span needs"),
        ({"tags": ["O"]}, "1 tags for 2 words"),
        ({"tags": ["M", "O", "O"]}, "only on"),
        ({"tagged": "Tom left/O [EOS]/O"}, "'Tom' has no tag"),
    ],
)
def test_bad_labels_name_their_row(tmp_path, gold, message):
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "r7", "dialogue": "A: hi", "summary": "Tom left.", **gold}))
    with pytest.raises(InsideRayError, match=rf"line 1 \(id r7\).*{message}"):
        rows(tmp_path / "a.jsonl")


def test_a_source_with_no_split_is_cut_76_12_12():
    shares = Counter(split_of(TextRow(source=f"A: number {n}")) for n in range(4000))
    assert [shares[part] / 4000 for part in ("train", "validation", "test")] == pytest.approx(
        [0.76, 0.12, 0.12], abs=0.02
    )


def test_a_dialogue_held_out_by_any_source_is_never_trained_on():
    found = [TextRow(source=f"A: Number {n}!", split="train") for n in range(6)]
    found += [TextRow(source="a:  number 0", split="test"), TextRow(source="A: NUMBER 1", split="validation")]
    train, held_out = training_parts(found, 200)
    assert train == found[2:6]
    assert {source_key(row.source) for row in held_out} == {source_key("A: number 1")}


def test_dialogues_of_another_source_can_be_left_out_and_need_no_summary(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'dialogue\r\n"A: one\r\nB: yes"\r\nA: two\r\n')
    (tmp_path / "b.csv").write_text("dialogue,summary\na: TWO!,s\n")
    assert [row.source for row in rows(tmp_path / "a.csv", data__exclude=[str(tmp_path / "b.csv")])] == [
        "A: one\nB: yes"
    ]
