"""A sheet of an Excel workbook, as it is shown.

openpyxl streams the cells. In that mode it tells of no merged cells, nor of formulas with no saved
result, so those two come from the sheet's XML. python-calamine gives no number formats: 007 is 7.
"""

import io
import warnings
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.cell.read_only import EMPTY_CELL, ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import MAX_ROW, SHEET_MAIN_NS

from inside_ray.data.parsers.cell_formats import UnknownFormat, plain, shown
from inside_ray.data.parsers.tables import FileOptions, has_header, table_records
from inside_ray.data.readout import Readout, listed
from inside_ray.data.record import MAX_COLUMNS, Record
from inside_ray.errors import InsideRayError, first_line

MAX_UNPACKED_BYTES = 500_000_000
Grid = dict[int, dict[int, str]]  # the filled cells, by row and column


def sheet_records(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    try:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise InsideRayError(f"{path} is past the limit of {MAX_UNPACKED_BYTES // 10**6} MB, once unpacked")
        # openpyxl warns of extensions that it skips, and prints a line about a broken style.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            book = ExcelReader(file, read_only=True, data_only=True)
            book.read()
            grid = _chosen_grid(book, path, options)
    except InsideRayError:
        raise
    except Exception as error:  # a damaged workbook fails anywhere in openpyxl, with any error
        raise InsideRayError(f"cannot read {path} as a workbook: {first_line(error)}") from error
    return table_records(_rows(grid), path, options)


def _chosen_grid(book: ExcelReader, path: str, options: FileOptions) -> Grid:
    """Of the sheet that is named; or else the first with a header; or else the first filled one."""
    if name := options.data.sheet:
        for sheet in book.wb.worksheets:
            if sheet.title.strip().lower() == name.strip().lower():
                return _grid(book, sheet, path, options.readout)
        raise InsideRayError(f"{path} has no sheet {name!r} (found: {listed(book.wb.sheetnames)})")
    visible = [sheet for sheet in book.wb.worksheets if sheet.sheet_state == "visible"]
    filled = [sheet for sheet in visible if any(_filled_cells(book, sheet))]
    if not filled:
        return {}
    chosen = filled[0]
    if len(filled) > 1:
        grids = ((sheet, _grid(book, sheet, path, Readout())) for sheet in filled)  # a cover warns of nothing
        chosen = next((sheet for sheet, grid in grids if has_header(_rows(grid), options)), chosen)
    grid = _grid(book, chosen, path, options.readout)
    if others := listed(sheet.title for sheet in filled if sheet is not chosen):
        advice = f"Only the sheet {chosen.title} is read; name another ({others}) with data.sheet"
        options.readout.warn("sheets", f"{path} has several sheets. {advice}")
        options.readout.other_reading = advice
    return grid


def _grid(book: ExcelReader, sheet: Any, path: str, readout: Readout) -> Grid:
    grid: Grid = {}
    for cell, formula in _filled_cells(book, sheet):
        where = f"{path}, cell {cell.coordinate}"
        if cell.column > MAX_COLUMNS:
            raise InsideRayError(f"{where} is past the limit of {MAX_COLUMNS:,} columns")
        if formula:
            problem = f"{where} is a formula with no saved result, and is read as {formula[:60]}"
            readout.warn("formula", f"{problem}. Save the file from a spreadsheet program to compute it")
        if (text := formula or _text(cell, where, readout)).strip():
            grid.setdefault(cell.row, {})[cell.column] = text
    # A cell that is merged down over several rows belongs to each of them.
    numbers = sorted(grid)
    for area in _elements(book, sheet, "mergeCell"):
        column, first, _, last = range_boundaries(area.attrib["ref"])
        if text := grid.get(first, {}).get(column, ""):
            for number in numbers[bisect_right(numbers, first) : bisect_right(numbers, last)]:
                grid[number][column] = text
    return grid


def _filled_cells(book: ExcelReader, sheet: Any) -> Iterator[tuple[ReadOnlyCell, str | None]]:
    """Each with its formula, if that has no saved result."""
    sheet.reset_dimensions()  # the stored ones may be stale, or span every cell there is
    cells = (cell for row in sheet.iter_rows(max_row=MAX_ROW) for cell in row if cell is not EMPTY_CELL)
    for element in _elements(book, sheet, "c"):
        cell = next(cells, None)
        if cell is None:  # openpyxl has passed over some
            raise ValueError(f"the cells of the sheet {sheet.title} are out of order. Save it anew")
        formula = element.findtext(f"{{{SHEET_MAIN_NS}}}f")
        if cell.value is not None and str(cell.value).strip():
            yield cell, None
        elif formula is not None and cell.value is None and element.get("t") != "str":
            yield cell, f"={formula}"


def _elements(book: ExcelReader, sheet: Any, name: str) -> Iterator[Element]:
    member = next(link.target for entry, link in book.parser.find_sheets() if entry.name == sheet.title)
    with book.archive.open(member) as xml:
        for _, element in iterparse(xml):
            if element.tag == f"{{{SHEET_MAIN_NS}}}{name}":
                yield element
            elif element.tag == f"{{{SHEET_MAIN_NS}}}row":
                element.clear()


def _text(cell: ReadOnlyCell, where: str, readout: Readout) -> str:
    if isinstance(cell.value, str):
        return unescape(cell.value)
    try:
        return shown(cell.value, cell.number_format)
    except UnknownFormat:
        text = plain(cell.value)
        readout.warn("format", f"{where} has the unknown format {cell.number_format[:60]}, and is read as {text}")
        return text


def _rows(grid: Grid) -> Iterator[tuple[int, list[str]]]:
    width = max((max(cells) for cells in grid.values()), default=0)
    for number in sorted(grid):
        if number - 1 not in grid:
            yield number - 1, []
        yield number, [grid[number].get(column, "") for column in range(1, width + 1)]
