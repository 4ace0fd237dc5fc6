"""A sheet of an Excel workbook, as it is shown.

openpyxl's public rows are as wide and as long as the sheet's stored dimension, which may be stale or span every
cell there is. Its parser gives just the cells that exist, and is private: hence the narrow range of versions.
python-calamine is faster, but gives no number formats, so 007 would be 7.
"""

import io
import warnings
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from inside_ray.data.cell_formats import UnknownFormat, plain, shown
from inside_ray.data.readout import Readout, listed
from inside_ray.data.record import MAX_COLUMNS, Record
from inside_ray.data.tables import HEADER_SEARCH_ROWS, FileOptions, filled_lines, has_header, table_records
from inside_ray.errors import InsideRayError, first_line

MAX_UNPACKED_BYTES = 500_000_000
Grid = dict[int, dict[int, str]]  # the filled cells, by row and column


class _Parser(WorkSheetParser):
    def parse_cell(self, element: Any) -> dict[str, Any]:
        """A formula whose result was never saved keeps its text."""
        cell, formula = super().parse_cell(element), element.find(FORMULA_TAG)
        if formula is not None and cell["value"] is None and cell["data_type"] != "str":
            return cell | {"value": f"={formula.text or ''}", "data_type": "f"}
        return cell


def sheet_records(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    try:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise InsideRayError(f"{path} is past the limit of {MAX_UNPACKED_BYTES // 10**6} MB, once unpacked")
        # openpyxl warns of extensions that it does not read, and prints a line of its own about a broken style.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            grid = _chosen_grid(openpyxl.load_workbook(file, read_only=True, data_only=True), path, options)
    except InsideRayError:
        raise
    except Exception as error:  # a damaged workbook fails anywhere in openpyxl, with any kind of error
        raise InsideRayError(f"cannot read {path} as a workbook: {first_line(error)}") from error
    return table_records(filled_lines(_rows(grid), options), path, options)


def _rows(grid: Grid) -> Iterator[tuple[int, list[str]]]:
    width = max((max(cells) for cells in grid.values()), default=0)
    for number in sorted(grid):
        if number - 1 not in grid:
            yield number - 1, []
        yield number, [grid[number].get(column, "") for column in range(1, width + 1)]


def _chosen_grid(book: Any, path: str, options: FileOptions) -> Grid:
    if name := options.data.sheet:
        for sheet in book.worksheets:
            if sheet.title.strip().lower() == name.strip().lower():
                return _grid(sheet, path, options)
        raise InsideRayError(f"{path} has no sheet {name!r} (found: {listed(book.sheetnames)})")
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    chosen = None  # the first that has a header, or else the first that is filled
    for sheet in sheets:
        own = replace(options, readout=Readout())  # what is wrong on a cover is no matter
        grid = _grid(sheet, path, own)
        is_data = has_header(list(islice(filled_lines(_rows(grid), own), HEADER_SEARCH_ROWS)), own)
        if is_data or (grid and not chosen):
            chosen = sheet, grid, own.readout
        if is_data:
            break
    if not chosen:
        return {}
    sheet, grid, readout = chosen
    options.readout.adopt_warnings(readout)
    if others := listed(other.title for other in sheets if other is not sheet and _is_filled(other)):
        advice = f"Only the sheet {sheet.title} is read; name another ({others}) with data.sheet"
        options.readout.warn("sheets", f"{path} has several sheets. {advice}")
        options.readout.other_reading = advice
    return grid


def _is_filled(sheet: Any) -> bool:
    with sheet._get_source() as source:
        rows = _Parser(source, sheet._shared_strings, data_only=True).parse()
        return any(cell["value"] is not None for _, cells in rows for cell in cells)


def _grid(sheet: Any, path: str, options: FileOptions) -> Grid:
    book, grid = sheet.parent, Grid()
    with sheet._get_source() as source:
        dates = {"epoch": book.epoch, "date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
        parser = _Parser(source, sheet._shared_strings, data_only=True, **dates)
        for _, cells in parser.parse():
            for cell in (ReadOnlyCell(sheet, **cell) for cell in cells if cell["value"] is not None):
                if not (text := _text(cell, path, options)).strip():
                    continue
                if cell.column > MAX_COLUMNS:
                    raise InsideRayError(f"{path}, cell {cell.coordinate} is past the limit of {MAX_COLUMNS:,} columns")
                grid.setdefault(cell.row, {})[cell.column] = text
    _fill_merged(grid, parser.merged_cells.mergeCell if parser.merged_cells else ())
    return grid


def _text(cell: ReadOnlyCell, path: str, options: FileOptions) -> str:
    if cell.data_type == "f":
        options.readout.warn(
            "formula",
            f"{path}, cell {cell.coordinate} is a formula with no saved result, and is read as {cell.value[:60]}. "
            "Save the file from a spreadsheet program to compute it",
        )
    if isinstance(cell.value, str):
        return unescape(cell.value)
    try:
        return shown(cell.value, cell.number_format)
    except UnknownFormat:
        problem = f"has the unknown format {cell.number_format[:60]}, and is read as {plain(cell.value)}"
        options.readout.warn("format", f"{path}, cell {cell.coordinate} {problem}")
        return plain(cell.value)


def _fill_merged(grid: Grid, merged: Any) -> None:
    """A cell that is merged down over several rows belongs to each of them."""
    numbers = sorted(grid)
    for area in merged:
        if text := grid.get(area.min_row, {}).get(area.min_col):
            for number in numbers[bisect_right(numbers, area.min_row) : bisect_right(numbers, area.max_row)]:
                grid[number][area.min_col] = text
