"""GSM8K, MMLU, SimpleQA, HaluEval, LLM-AggreFact and FaithBench, by name and from their own files."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest

from inside_ray.data import sources
from inside_ray.report.split import split_values
from tests.named_sets import FAITHBENCH, RIGHT, SOURCE, WRONG, use_hub
from tests.reading import TAG, refusal, rows, said


@pytest.fixture
def hub(monkeypatch):
    use_hub(monkeypatch)


@pytest.mark.parametrize(
    ("name", "kind", "reference"), [("gsm8k", "worked", "42"), ("MMLU", "choice", "B"), ("simple-qa", "short", "Ann")]
)
def test_questions_by_name_have_their_kind_and_reference(hub, name, kind, reference):
    (row,) = rows(name)
    assert row.kind == kind
    assert row.references[0] == reference


def test_halueval_has_three_tasks_or_the_one_that_is_named(hub):
    read = rows("halueval", reading=TAG)
    assert [(row.source, row.text, row.faulty) for row in read] == [(SOURCE, RIGHT, False), (SOURCE, WRONG, True)] * 3
    assert [dict(row.extra)["task_type"] for row in read[::2]] == ["qa", "dialogue", "summarization"]
    assert len({row.id for row in read}) == 6
    assert [row.id for row in rows("halueval:dialogue", reading=TAG)] == [row.id for row in read[2:4]]
    assert "Did you mean summarization?" in refusal("halueval:summarisation", reading=TAG)


def test_a_folder_with_a_sets_name_is_not_passed_over_in_silence(hub, tmp_path, monkeypatch):
    (tmp_path / "mmlu").mkdir()
    monkeypatch.chdir(tmp_path)
    assert "For your folder, say ./mmlu" in said("mmlu")


def test_mmlus_own_files_have_no_header_and_lose_no_row(saved):
    saved("test/astronomy_test.csv", '"Which,\nof these?",Total,2,None,"a, b",C', "Which?,A,B,C,D,D")
    path = saved("test/formal_logic_test.csv", "Which?,A,B,C,D,A")
    read = rows(path.parent)
    assert [row.references[:2] for row in read] == [("C", "None"), ("D", "D"), ("A", "A")]
    assert read[0].choices == ("Total", "2", "None", "a, b")
    assert [dict(row.extra)["subject"] for row in read] == ["astronomy", "astronomy", "formal_logic"]


@pytest.mark.parametrize(
    "lines", [(",Question,A,B,C,D,Answer", "0,Which?,w,x,y,z,B"), ("Answer,Question,A,B,C,D", "B,Which?,w,x,y,z")]
)
def test_a_column_for_each_choice_is_multiple_choice(saved, lines):
    (row,) = rows(saved("my_test.csv", *lines))
    assert row.choices == ("w", "x", "y", "z")
    assert row.references[:2] == ("B", "x")


def test_a_problem_is_the_question_only_where_there_is_no_other(saved):
    (row,) = rows(saved("a.csv", "problem,query,answer", "printer,Who?,Ann"))
    assert row.question == "Who?"


def test_faithbenchs_table_loads_by_name_through_datasets(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    path = tmp_path / "FaithBench.csv"
    labels = ["Consistent", "Benign", "Questionable", "Unwanted"]
    pd.DataFrame(FAITHBENCH | {"worst-label": label} for label in labels).to_csv(path, index=False)
    monkeypatch.setitem(sources.HUB_SETS, "faithbench", replace(sources.HUB_SETS["faithbench"], file=str(path)))
    assert [row.faulty for row in rows("faithbench", reading=TAG)] == [False, False, True, True]
    assert [row.faulty for row in rows(path, reading=TAG)] == [False, False, True, True]


def test_faithbenchs_batches_give_the_spans_that_are_not_benign(saved):
    def sample(*notes):
        keys = ("label", "summary_start", "summary_end")
        annotations = [dict(zip(keys, note, strict=True)) for note in notes]
        about = {"sample_id": 0, "metadata": {"summarizer": "a/b", "raw_sample_id": 7}}
        return {"source": SOURCE, "summary": f" {WRONG}", "annotations": annotations} | about

    year = (["Unwanted", "Unwanted.Intrinsic"], 20, 24)
    benign = (["Benign"], 1, 4)
    samples = [sample(year, year, benign), sample(benign), sample(), sample((["Questionable"], 20, 99))]
    path = saved("batch_1.json", {"samples": samples})
    read = rows(path, reading=TAG)
    assert [read[0].text[span.start : span.end] for span in read[0].spans] == ["1950"]
    assert [row.faulty for row in read] == [True, False, False, True]
    assert read[3].spans is None
    assert "row 4 has a span that is not inside" in said(path, reading=TAG)


def test_simpleqas_metadata_can_split_a_run(hub):
    (row,) = rows("simpleqa")
    table = pa.Table.from_pylist([dict(row.extra)])
    assert split_values(table, "metadata.topic") == ["metadata.topic=Art"]
