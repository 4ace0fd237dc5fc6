"""RAGTruth and SummEdits, in their own layouts."""

import json
from collections import Counter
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
    assert [row.text[span.start : span.end] for span in row.spans] == ["seven"] and row.conflicts == (True,)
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


def test_the_public_files_are_read_whole(public_data):
    assert Counter(row.split for row in read(data__sources=str(public_data / "ragtruth"))) == {
        "train": 391,
        "test": 1284,
    }
    edits = read(data__sources=str(public_data / "summedits"))
    assert len(edits) == 986 and all(row.faulty == bool(row.corrected) for row in edits)
