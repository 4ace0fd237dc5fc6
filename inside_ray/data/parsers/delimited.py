"""CSV and TSV: the separator, and quotes."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from inside_ray.data import mmlu
from inside_ray.data.parsers.tables import (
    HEADER_SEARCH_ROWS,
    FileOptions,
    Line,
    filled_lines,
    find_header,
    table_records,
)
from inside_ray.data.record import MAX_FIELD_CHARACTERS, Record
from inside_ray.errors import InsideRayError

_OFFSETS = ("spans", "labels")  # columns that count the characters of another
_MARKDOWN_RULE = re.compile(r"\|?(\s*:?-{3,}:?\s*\|)+(\s*:?-{3,}:?)?\s*")


def delimited_records(lines: Iterator[str], path: str, options: FileOptions, *, tabs: bool) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    top = list(islice(lines, (options.data.header_line or 0) + 2 * HEADER_SEARCH_ROWS))
    if not options.data.header_line and (subject := mmlu.subject_of(path, top)):
        rows = _rows(chain(top, lines), path, options, ",", len(mmlu.COLUMNS), spaced=False)
        return mmlu.records(rows, path, subject)
    headers = {separator: _header(top, separator, options) for separator in ("\t,;|" if tabs else ",;\t|")}
    separator = max(headers, key=lambda separator: _fit(headers[separator], options))
    header = headers[separator]
    if separator == "|" and header.number < len(top) and _MARKDOWN_RULE.fullmatch(top[header.number]):
        top[header.number] = "\n"
    # People type a space after the separator. But where offsets count in a cell, it is text.
    spaced = not any(name in header.keys for name in _OFFSETS) or f"{separator} " in top[header.number - 1]
    rows = _rows(chain(top, lines), path, options, separator, len(header.cells), spaced=spaced)
    return table_records(rows, path, options)


def _header(top: list[str], separator: str, options: FileOptions) -> Line:
    starts = (line[:10_000] for line in top)
    reader = csv.reader(starts, delimiter=separator, skipinitialspace=True, quoting=_quoting(options))
    lines = list(islice(filled_lines(((reader.line_num, cells) for cells in reader), options), HEADER_SEARCH_ROWS))
    return lines[find_header(lines, options)[0]] if lines else Line(0, [])


def _fit(header: Line, options: FileOptions) -> tuple[bool, bool, bool, int, int]:
    """The best separator finds known names in several columns, the sooner the better."""
    known = header.known(options.names) > 0
    several = len(header.keys) > 1
    return known and several, known, several, -header.number, len(header.keys)


def _quoting(options: FileOptions) -> Any:
    return csv.QUOTE_NONE if options.data.quotes is False else csv.QUOTE_MINIMAL


def _rows(
    lines: Iterable[str], path: str, options: FileOptions, separator: str, width: int, *, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    # Strict, since a quote that never closes would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True, quoting=_quoting(options))
    first = 1
    try:
        for cells in reader:
            if separator == "\t" and options.data.quotes is None and _swallows_rows(cells, width):
                readings = (
                    f"{path}, lines {first} to {reader.line_num} are one row if quotes enclose a cell, and several "
                    "if the quotes are text. Say data.quotes=true for one row, or data.quotes=false for several"
                )
                if "".join(cells).count("\t") > 1:  # a lone tab in a text of two lines is no rarity
                    raise InsideRayError(readings)
                options.readout.warn("quotes", f"{readings}. They are read as one")
            yield first, cells
            first = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a field is past the limit of {MAX_FIELD_CHARACTERS:,} characters, or a quote never closes"
        else:
            problem = f"{error}. Check its quotes; if they are all text, say data.quotes=false"
        raise InsideRayError(f"{path}, line {first}: {problem}") from error


def _swallows_rows(cells: list[str], width: int) -> bool:
    """In a TSV with no quoting, a cell may open with a quote that a later row closes."""
    if not any("\t" in cell and "\n" in cell for cell in cells):
        return False
    return all(line.count("\t") == width - 1 for line in "\t".join(cells).split("\n") if line.strip())
