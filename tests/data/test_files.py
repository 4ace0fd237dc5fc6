"""Files as people save them."""

import csv
import gzip
import io
import json
import tracemalloc
from functools import partial

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inside_ray.data.parsers import json_rows
from inside_ray.data.scan import scan_rows
from inside_ray.errors import InsideRayError
from tests.tiny import CASES, read, settings


def rows(path, **values):
    return read(data__sources=[str(path)], **values)


def content(path, **values):
    return [(row.id, row.question, row.references) for row in rows(path, **values)]


CLEAN = content(CASES / "qa-clean.csv")


def test_references_stay_text():
    assert [references for *_, references in CLEAN] == [("007",), ("Na",), ("None",), ("Paris",), ("1.10",), ("NA",)]


@pytest.mark.parametrize("name", ["qa-excel-semicolon.csv", "qa-title-and-gaps.csv"])
def test_a_spreadsheets_export_gives_the_clean_rows(name):
    assert content(CASES / name) == CLEAN


def test_another_encoding_is_named_with_its_setting():
    with pytest.raises(InsideRayError, match="data.encoding=cp1252"):
        rows(CASES / "qa-windows-1252.csv")
    assert content(CASES / "qa-windows-1252.csv", data__encoding="cp1252") == CLEAN


@pytest.mark.parametrize("name", ["a b.tsv", "A.JSON", "a.jsonl", "a.parquet", "a.xlsx", "a.csv.gz", "lines.json"])
def test_every_format_gives_the_same_rows(tmp_path, name):
    frame, path = pd.read_csv(CASES / "qa-clean.csv", dtype=str, keep_default_na=False), tmp_path / name
    if name.endswith("xlsx"):
        book = openpyxl.Workbook()
        for cells in [["Quiz"], [], list(frame.columns), *frame.values.tolist()]:
            book.active.append(cells)
        book.save(path)
    elif name.endswith("gz"):
        path.write_bytes(gzip.compress((CASES / "qa-clean.csv").read_bytes()))
    elif name.endswith("parquet"):
        frame.to_parquet(path)
    elif name.endswith("tsv"):
        frame.to_csv(path, sep="\t", index=False)
    else:
        frame.to_json(path, orient="records", lines=name != "A.JSON")
    assert content(path) == CLEAN


def test_a_folder_and_a_glob_read_their_files_in_order(tmp_path):
    for name in ("b", "a", "_draft"):
        (tmp_path / f"{name}.csv").write_text(f"question\n{name}?\n")
    for source in (tmp_path, tmp_path / "*.csv"):
        assert content(source) == [("0", "a?", ()), ("1", "b?", ())]


def test_awkward_rows_all_come_out_as_text():
    found = {row.id: row for row in rows(CASES / "qa-awkward.jsonl")}
    assert len(found) == 8
    assert (found["number"].references, found["no-reference"].references) == (("8",), ())
    assert (found["empty-question"].question, found["japanese"].references) == ("", ("東京",))


def test_numbers_and_lists_keep_their_spelling(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 7, "question": "q", "answer": [1.10, NaN]}\n{"id": 7, "question": "r"}')
    assert content(tmp_path / "a.jsonl") == [("7", "q", ("1.10",)), ("7", "r", ())]
    (tmp_path / "a.csv").write_text("question,answers\nq,\"['a', 'b']\"\nr,\"[0, 1]\"\n")
    assert content(tmp_path / "a.csv") == [("0", "q", ("a", "b")), ("1", "r", ("[0, 1]",))]


def test_columns_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("My quiz\nPrompt Text;gold\nq;a\n")
    with pytest.raises(InsideRayError, match=r"found: prompt_text, gold.*data.columns.question=prompt_text"):
        rows(tmp_path / "a.csv")
    named = {"data__columns__question": "Prompt Text", "data__columns__references": "gold"}
    assert content(tmp_path / "a.csv", **named) == [("0", "q", ("a",))]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "has no rows"),
        ("a.csv", "question,answer\n", "has no rows"),
        ("a.csv", "question,answer\nIf so, why?,x\n", "line 2 has 3 cells"),
        ("a.csv", 'question,answer\n"open,x\nq,y\n', "quotes"),
        ("a.tsv", 'question\tanswer\n"open\tx\nq\ty\n', "quotes"),
        ("a.csv", "question,Question\nq,r\n", "two columns named question"),
        ("a.csv", "ask,context,answer\nq,c,a\n", "no question column"),
        ("a.csv", "query,prompt\nq,r\n", "query or prompt could be the question"),
        ("a.csv", "question\n" + "x" * 1_000_001, "limit"),
        ("a.jsonl", '{"question": "q"}\n{"question"\n', "line 2 is not JSON"),
        ("a.jsonl", '{"question": {"a": 1}}', "question should be text"),
        ("a.jsonl", '{"question": "\\ud800"}', "surrogate"),
        ("a.jsonl", '{"question": "q"}\n{"other": "q"}', "line 2 has no question column"),
        ("a.jsonl", json.dumps({"id": 1, "question": "q", "answer": ["a"] * 10_001}), "limit of 10,000"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '["q"]', "row 1 is not an object"),
        ("a.json", '[{"question": "q"},\n{\n"question" "r"}]', "row 2 is not JSON, on its line 2"),
        ("a.json", '[{"question": "q"} {"question": "r"}]', "row 2 is not JSON"),
        ("a.json", '[{"question": "q"}', "row 2 is not JSON"),
        ("a.json", '{"data": [{"story": "s", "questions": ["q"], "answers": []}]}', "layout"),
        ("a.parquet", "text", "cannot read"),
        ("a.pdf", "text", "no kind of file"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_gets_a_message_that_names_it_and_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InsideRayError, match=message) as caught:
        rows(tmp_path / name)
    assert name in str(caught.value)


def test_a_limit_reads_no_further_than_it_must(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"question": "q"}\n' * 3 + "broken")
    assert len(rows(tmp_path / "a.jsonl", limit=3)) == 3


CELLS = st.text(st.sampled_from(list("ab0.,;|\t\"'\n é東")), max_size=12).map(lambda text: f"x{text}x")


@given(table=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), separator=st.sampled_from(",;\t|"))
def test_any_table_that_a_csv_writer_saves_is_read_back(tmp_path_factory, table, separator):
    path = tmp_path_factory.getbasetemp() / "drawn.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("Question", "ANSWER"), *table])
    assert [(row.question, *row.references) for row in rows(path)] == table


def test_a_fenced_table_a_list_named_jsonl_and_offsets_with_a_point_are_read(tmp_path):
    (tmp_path / "a.csv").write_text("```csv\nquestion,answer\nWho?,Ann\n```\n")
    (tmp_path / "b.jsonl").write_text(
        '[\n{"dialogue": "A: hi", "summary": "Bob left", "spans": [{"start": 0.0, "end": 3.0, "tag": "W"}]}\n]'
    )
    question, summary = read(data__sources=[str(tmp_path / name) for name in ("a.csv", "b.jsonl")])
    assert (question.references, summary.spans[0].end) == (("Ann",), 3)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl", "a.parquet"])
def test_five_times_the_rows_take_no_more_memory(tmp_path, name):
    def peak(count):
        frame, path = pd.DataFrame({"question": [f"{n} {'x' * 200}" for n in range(count)]}), tmp_path / name
        writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet}
        writers.get(path.suffix, partial(frame.to_json, orient="records", lines=name == "a.jsonl"))(path)
        config = settings(data__sources=[str(path)])
        tracemalloc.start()
        try:
            assert scan_rows(config.data).questions.count == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(1_100)
    assert peak(5_500) < few + 500_000  # the added text alone is 900,000 bytes


@given(rows=st.lists(st.tuples(CELLS, st.lists(CELLS, max_size=3, unique=True)), min_size=1), ascii_only=st.booleans())
def test_any_json_lines_are_read_back(tmp_path_factory, rows, ascii_only):
    path = tmp_path_factory.getbasetemp() / "drawn.jsonl"
    lines = (json.dumps({"question": asked, "answers": right}, ensure_ascii=ascii_only) for asked, right in rows)
    path.write_text("\r\n\r\n".join(lines), encoding="utf-8-sig")
    assert [(question, list(references)) for _, question, references in content(path)] == rows


@given(
    rows=st.lists(st.dictionaries(CELLS, CELLS | st.lists(CELLS, max_size=2), max_size=3)),
    indent=st.sampled_from([None, 0, 4]),
    chunk=st.integers(1, 40),
)
def test_a_json_list_is_read_back_wherever_its_chunks_end(rows, indent, chunk):
    text = json.dumps(rows, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "CHUNK_CHARACTERS", chunk)
        assert list(json_rows.json_rows(io.StringIO(text), lambda _: None)) == rows
