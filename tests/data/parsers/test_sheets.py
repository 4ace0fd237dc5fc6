"""Spreadsheets, as they are shown."""

import re
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.styles.numbers import BUILTIN_FORMATS

from inside_ray.data.parsers.cell_formats import shown
from tests.reading import FILES, pairs, refusal, rows, said

MOMENT = datetime(1969, 7, 20, 20, 7, 5)


@pytest.mark.parametrize("name", ["stale-dimension.xlsx", "far-empty-cell.xlsx"])
def test_the_stored_dimension_is_not_trusted(name):
    assert [row.id for row in rows(FILES / name)] == ["s1", "s2", "s3"]


def test_cells_are_read_as_they_are_shown_and_an_uncomputed_formula_is_named():
    found = [reference for _, reference in pairs(FILES / "formatted.xlsx")]
    assert found == ["1969-07-20", "50%", "007", "=1+1", "True", "1.10", "#N/A"]
    assert "cell B5 is a formula with no saved result" in said(FILES / "formatted.xlsx")


def test_a_workbook_that_is_cut_short_is_refused():
    assert "as a workbook" in refusal(FILES / "cut-short.xlsx")


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1 / 3, "General", "0.3333333333333333"),
        (2.675, "0.00", "2.68"),
        (0.125, "0.0%", "12.5%"),
        (0.5, "#.##", ".5"),
        (0, "#,##0", "0"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (12, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$12.00"),
        (12, BUILTIN_FORMATS[44], "$12.00"),
        (0.285, "0%", "29%"),
        (1234567, '0.0,," M"', "1.2 M"),
        (5, '0 "km; or so"', "5 km; or so"),
        (5550123, "000-0000", "555-0123"),
        (99999, "0.00E+00", "1.00E+05"),
        (0.00123, "0.0E+00", "1.2E-03"),
        (2.5, "# ?/?", "2 1/2"),
        (MOMENT, "mm-dd-yy", "1969-07-20"),
        (MOMENT, "dd/mm/yyyy", "20/07/1969"),
        (MOMENT, "[$-409]dddd, mmmm d, yyyy;@", "Sunday, July 20, 1969"),
        (MOMENT, "d-mmm-yy h:mm AM/PM", "20-Jul-69 8:07 PM"),
        (time(0, 3, 59, 400_000), "m:ss.0", "3:59.4"),
        (timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
    ],
)
def test_a_number_format_is_applied(value, code, text):
    assert shown(value, code) == text


def test_merged_cells_other_sheets_and_unknown_formats_lose_nothing_in_silence(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    first, second = book.create_sheet("First"), book.create_sheet("Second")
    for cells in [["context", "question", "answer"], ["c", "q", 7], [None, "r", 8]]:
        first.append(cells)
    first.merge_cells("A2:A3")
    first["C2"].number_format = "[>5]0.0;0"
    second["B2"], second["B3"] = "question", "s"
    book.save(path)
    assert [(row.context, *row.references) for row in rows(path)] == [("c", "7"), ("c", "8")]
    assert "name another (Second) with data.sheet" in said(path)
    assert "C2 has the unknown format" in said(path)
    assert pairs(path, "data.sheet=second") == [("s",)]
    first.cell(2, 1001, "far")
    book.save(path)
    assert "limit of 1,000 columns" in refusal(path)


def edited_sheet(path, pattern, replacement):
    """Three rows, with a change that openpyxl would not write."""
    book = openpyxl.Workbook()
    for cells in [["question", "answer"], ["q", "=A1"], ["r", "b"]]:
        book.active.append(cells)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet], changes = re.subn(pattern, replacement, members[sheet])
    assert changes
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(("saved", "row"), [("", ("q",)), ("a", ("q", "a"))])
def test_a_formula_is_its_saved_result_even_an_empty_one(tmp_path, saved, row):
    path = edited_sheet(tmp_path / "a.xlsx", '<c r="B2">.*?</c>', f'<c r="B2" t="str"><f>A1</f><v>{saved}</v></c>')
    assert pairs(path)[0] == row
    assert "no saved result" not in said(path)


def test_cells_need_no_coordinates(tmp_path):
    path = edited_sheet(tmp_path / "a.xlsx", r' r="\w+"', "")
    assert pairs(path) == [("q", "=A1"), ("r", "b")]


def test_rows_out_of_order_are_not_lost_in_silence(tmp_path):
    path = edited_sheet(tmp_path / "a.xlsx", '(<row r="2".*?</row>)(<row r="3".*?</row>)', r"\2\1")
    assert "out of order" in refusal(path)


def test_a_merge_to_the_sheets_end_adds_no_rows(tmp_path):
    merge = '<mergeCells><mergeCell ref="B3:XFD1048576"/></mergeCells>'
    assert len(rows(edited_sheet(tmp_path / "a.xlsx", "(?<=</sheetData>)", merge))) == 2
