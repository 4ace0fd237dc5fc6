"""RAGTruth and SummEdits, in their own layouts."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from inside_ray.data import sources
from inside_ray.errors import InsideRayError
from tests.tiny import read

PASSAGES = "passage 1:It shuts at five.\n\npassage 2:It is in Bath.\n\n"
LABELS = [{"start": 12, "end": 17, "text": "seven", "label_type": "Evident Conflict"}]


def check(row):
    assert (row.passages, row.question, row.split) == (("It shuts at five.", "It is in Bath."), "When?", "test")
    assert [row.text[span.start : span.end] for span in row.spans] == ["seven"]
    assert row.conflicts == (True,)
    assert dict(row.extra)["task_type"] == "QA"


def test_its_two_files_are_joined_whether_the_folder_or_the_responses_are_named(tmp_path):
    response = {"id": "1", "source_id": "7", "labels": LABELS, "split": "test", "response": "It shuts at seven."}
    (tmp_path / "response.jsonl").write_text(json.dumps(response))
    with pytest.raises(InsideRayError, match="need its source_info.jsonl"):
        read(data__sources=str(tmp_path))
    source = {"source_id": "7", "task_type": "QA", "source_info": {"question": "When?", "passages": PASSAGES}}
    (tmp_path / "source_info.jsonl").write_text(json.dumps(source))
    for name in (tmp_path, tmp_path / "response.jsonl"):
        check(*read(data__sources=str(name)))
    with pytest.raises(InsideRayError, match="sources alone"):
        read(data__sources=str(tmp_path / "source_info.jsonl"))


def test_it_loads_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    (tmp_path / "set").mkdir()
    row = {"id": "1", "query": "When?", "context": PASSAGES, "output": "It shuts at seven.", "task_type": "QA"}
    pd.DataFrame([row | {"hallucination_labels": json.dumps(LABELS)}]).to_parquet(tmp_path / "set" / "test.parquet")
    monkeypatch.setitem(sources.HUB_SETS, "ragtruth", replace(sources.HUB_SETS["ragtruth"], path=str(tmp_path / "set")))
    check(*read(data__sources="RAGTruth"))


def test_every_public_response_keeps_its_text_split_and_marked_words(public_data):
    lines = (public_data / "ragtruth" / "response.jsonl").read_text("utf-8").splitlines()
    rows = read(data__sources=str(public_data / "ragtruth"))
    assert rows
    for row, response in zip(rows, map(json.loads, lines), strict=True):
        assert row.source
        assert row.text == response["response"]
        assert row.split == response["split"]
        marked = [row.text[span.start : span.end] for span in row.spans]
        assert marked == [label["text"] for label in response["labels"]]


def test_an_edit_that_summedits_labels_0_is_faulty_and_has_its_correction(tmp_path):
    edit = {"doc": "It shuts at five.", "original_summary": "At five.", "edit_types": []}
    edits = [
        edit | {"id": "a", "summary": "At 5.", "label": 1, "split": "evaluation"},
        edit | {"id": "b", "summary": "At six.", "label": 0, "split": "test"},
    ]
    (tmp_path / "edits.json").write_text(json.dumps(edits))
    rows = read(data__sources=str(tmp_path))
    assert [(row.text, row.faulty, row.corrected, row.split) for row in rows] == [
        ("At 5.", False, None, "validation"),
        ("At six.", True, "At five.", "test"),
    ]
