"""What stands around a table's rows, and how its values are stored."""

from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from inside_ray.data.literals import parse_literal
from tests.reading import FILES, SCORE, TAG, hints, pairs, refusal, rows, said


def test_a_group_header_is_no_header():
    assert pairs(FILES / "group-header.csv") == [("When does it open?", "At noon")]


@pytest.mark.parametrize(
    "above",
    [
        ["Input,,Output"],
        ["Input,Input,Output"],
        ["Prompt,Meta,Model"],
        ["My quiz,,2024-05-01"],
        ["Questions,,,,,1 May 2024"],
        ["My quiz,,01/05/24", "", "Input,,Output"],
    ],
)
def test_groups_and_titles_above_the_header_are_skipped_aloud(saved, above):
    path = saved("a.csv", *above, "question,topic,answer", "q,t,a")
    assert pairs(path) == [("q", "a")]
    assert "line 1 is taken for a title" in said(path)


def test_a_dated_title_is_no_header_even_above_unknown_names(saved):
    assert pairs(saved("a.csv", "Questions,,2024-05-01", "question,topic,gold", "q,t,a")) == [("q",)]
    assert "(found: ask, topic, gold)" in refusal(saved("b.csv", "Quiz,,2024-05-01", "ask,topic,gold", "q,t,a"))


@pytest.mark.parametrize("lines", [("Question,Answer", "prompt,target"), ("Input,Output", "question,reply")])
def test_names_under_the_header_have_two_readings(saved, lines):
    as_header, as_row = hints(refusal(path := saved("a.csv", *lines, "q,a")))
    assert len(rows(path, as_header)) == 1
    assert len(rows(path, as_row)) == 2


def test_a_row_of_totals_is_skipped_aloud():
    path = FILES / "total-row.csv"
    assert [row.answer for row in rows(path, reading=SCORE)] == ["At noon", "Ida"]
    assert "line 4 looks like a row of totals (Total, 2, 1)" in (warning := said(path, reading=SCORE))
    assert len(rows(path, *hints(warning), reading=SCORE)) == 3


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("Grand total:,,50%", 1),
        (",Average,0.5", 1),
        ("Total: 1 question,,", 1),
        ("TOTAL,,=SUM(C2:C2)", 1),
        ("total,What is 2+2?,4", 2),
        (",Total eclipse of 1999?,11", 2),
        (",mean,", 2),
    ],
)
def test_only_a_word_for_totals_with_figures_is_no_row(saved, line, count):
    assert len(rows(saved("a.csv", "id,question,answer", "1,q,a", line))) == count


@pytest.mark.parametrize("cover", [[["Questions"], ["Made by HR"]], [["Source", "HR"], ["Rows", "=1+1"]]])
def test_the_data_behind_a_cover_sheet_is_read(tmp_path, cover):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for cells in cover:
        book.active.append(cells)
    sheet = book.create_sheet("Data")
    for cells in [["Quiz", None, None, datetime(2024, 5, 1)], ["question", "answer"], ["q", "a"]]:
        sheet.append(cells)
    book.save(path)
    assert pairs(path) == [("q", "a")]
    assert "Only the sheet Data is read" in said(path)
    assert "formula" not in said(path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "question\tanswer\r\nOù?\t東京"),
        ("a.jsonl", '{"question": "Où?", "answer": "東京"}'),
        ("list.jsonl", '[\n{"question": "Où?", "answer": "東京"}]'),
    ],
)
def test_a_byte_order_mark_names_the_encoding(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(f"\ufeff{text}".encode(encoding))
    assert pairs(tmp_path / name) == [("Où?", "東京")]


@pytest.mark.parametrize(
    ("cells", "references"),
    [
        ([1969, None], ["1969"]),
        ([[1969.0, 0.5], []], ["1969", "0.5"]),
        (np.array([0.1, 1969], np.float32), ["0.1", "1969"]),
        (pd.to_datetime(["1969-07-20 00:00", "1969-07-20 20:17"]), ["1969-07-20", "1969-07-20 20:17:00"]),
    ],
)
def test_parquet_gives_numbers_and_dates_as_people_write_them(tmp_path, cells, references):
    pd.DataFrame({"question": ["q", "r"], "answer": cells}).to_parquet(tmp_path / "a.parquet")
    assert [text for row in rows(tmp_path / "a.parquet") for text in row.references] == references


ROWS = [{"question": "q", "answer": "a"}, {"question": "r", "answer": "b"}]


def test_rows_under_a_key_are_all_read():
    assert [(row.id, row.text) for row in rows(FILES / "rows-under-a-key.json", reading=TAG)] == [
        ("a", "Mara"),
        ("b", "Ida"),
    ]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.json", {"data": ROWS}),
        ("a.json", {"questions": ROWS}),
        ("a.json", {"model": "m", "errors": [], "evals": ROWS}),
        ("a.json", {"first": ROWS[0], "second": ROWS[1]}),
        ("a.json", pd.DataFrame(ROWS, ["first", "second"]).to_dict()),
        ("a.jsonl", {"results": ROWS}),
    ],
)
def test_a_table_inside_an_object_gives_every_row(saved, name, table):
    assert pairs(saved(name, table)) == [("q", "a"), ("r", "b")]


def test_the_advice_on_rows_under_a_key_reads_them_all(saved):
    path = saved("a.json", {"model": "m", "results": [{"ask": "q"}, {"ask": "r"}]})
    assert pairs(path, *hints(refusal(path))) == [("q",), ("r",)]
    assert "no column 'results.0.question'" in refusal(
        FILES / "rows-under-a-key.json", "data.columns.question=results.0.question"
    )
    assert not hints(refusal(saved("b.jsonl", {"id": 1, "turns": [{"ask": "q"}, {"ask": "r"}]})))


def test_nothing_beside_the_rows_of_a_key_is_lost_in_silence(saved):
    path = saved("a.json", {"context": "c", "model": "m", "qas": ROWS})
    assert [row.context for row in rows(path)] == ["c", "c"]
    assert "Not read: model" in said(path)
    assert "several keys (train, test)" in refusal(saved("b.json", {"train": ROWS, "test": ROWS}))


@pytest.mark.parametrize("cell", ["(" + '"",' * 300_000 + "x", "['" + "\\'" * 400_000 + "]"], ids=["tuple", "quotes"])
def test_a_long_cell_that_never_closes_is_one_text(saved, cell):
    """Were the time to grow with the square, this would take hours."""
    assert parse_literal(cell) == cell
    assert pairs(saved("a.jsonl", {"question": "q", "answer": cell})) == [("q", cell)]
