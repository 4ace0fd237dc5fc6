"""A folder as the data."""

import pandas as pd
import pytest

from tests.reading import pairs, refusal, rows, said


@pytest.fixture
def folder(saved):
    return saved("data/a.csv", "question", "q").parent


@pytest.mark.parametrize("pattern", ["", "*", "**"])
def test_subfolders_are_read(folder, saved, pattern):
    saved("data/more/deeper/b.csv", "question", "r")
    assert pairs(folder / pattern) == [("q",), ("r",)]


def test_documents_hidden_files_and_runs_are_no_data(folder, saved):
    for name in ("README.txt", "README.md", "LICENSE", "dataset_info.json", "_SUCCESS", ".git/a.json", "~$a.xlsx"):
        saved(f"data/{name}", "Not a table.")
    for name in ("mlflow.db", "mlartifacts/0/a.json", "one/run.json", "one/config.yaml", "one/answers/a.csv"):
        saved(f"data/runs/{name}", "Not a table.")
    assert pairs(folder) == [("q",)]
    assert "not read" not in said(folder)
    assert "is a run's folder" in refusal(folder / "runs" / "one")


def test_every_other_file_is_named(folder, saved):
    for name in ("notes.docx", "_draft.csv", "_old/c.csv"):
        saved(f"data/{name}", "question", "r")
    (folder / "loop").symlink_to(folder)
    assert pairs(folder) == [("q",)]
    assert f"Reading {folder} (a.csv):" in said(folder)
    assert "files that are not read: _draft.csv, notes.docx" in said(folder)
    assert "_old is not read. If it is data, give it a --data of its own (and 1 more like it)" in said(folder)


def test_a_table_that_cannot_be_read_is_not_left_out(folder, saved):
    saved("data/b.xls", "")
    assert "b.xls is no kind of file that can be read" in refusal(folder)
    assert pairs(folder / "*.csv") == [("q",)]


def test_a_subfolders_name_gives_a_split_or_a_column(tmp_path):
    frame = pd.DataFrame({"dialogue": ["A: hi", "B: bye"], "lang": ["de", "en"]})
    frame.to_parquet(tmp_path / "test", partition_cols=["lang"])
    assert [(row.split, row.extra) for row in rows(tmp_path)] == [
        ("test", (("lang", "de"),)),
        ("test", (("lang", "en"),)),
    ]
