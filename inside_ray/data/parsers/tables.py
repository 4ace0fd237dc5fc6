"""From rows of cells to records: which row is the header, and which rows are no data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from inside_ray.config.schema import Data
from inside_ray.data.columns import named_columns, names_of
from inside_ray.data.readout import Readout, listed
from inside_ray.data.record import MAX_COLUMNS, Record, column_key, is_row_number
from inside_ray.errors import InsideRayError

HEADER_SEARCH_ROWS = 30
INDEX = "row_label"  # the name of an unnamed first column that holds more than row numbers
_DATE = re.compile(r"\b(19|20)\d\d\b|\b\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d\b")
_AMOUNT = r"[-+(]?[^\w\s]?\d[\d.,' ]{0,30}%?\)?( ?[^\W\d]{1,12})?"
_TOTAL = re.compile(
    rf"((grand |sub-?)?totals?|sum|average|mean|summe|gesamt|合計|合计)( ?:)?( (?P<amount>{_AMOUNT}))?", re.IGNORECASE
)
_FIGURE = re.compile(rf"{_AMOUNT}|=[A-Z]+\(.*\)")
Rows = Iterable[tuple[int, list[str]]]  # each line's number, and its cells


@dataclass(frozen=True)
class FileOptions:
    data: Data = field(default_factory=Data)
    names: frozenset[str] = frozenset()  # the keys that mark a header
    readout: Readout = field(default_factory=Readout)


class Line(NamedTuple):
    number: int
    cells: list[str]
    after_gap: bool = False  # an empty row is right above it

    @property
    def keys(self) -> list[str]:
        """Of the filled cells."""
        return [column_key(cell[:200]) for cell in self.cells[: MAX_COLUMNS + 1] if cell.strip()]

    @property
    def reach(self) -> int:
        return max(at for at, cell in enumerate(self.cells, 1) if cell.strip())

    def known(self, names: frozenset[str]) -> int:
        return len(names.intersection(self.keys))

    @property
    def is_dated(self) -> bool:
        """As a title is that has its date far to the right."""
        *before, last = self.cells[: self.reach]
        return 2 <= len(self.keys) <= 3 and not before[-1].strip() and len(last) < 60 and bool(_DATE.search(last))

    @property
    def is_total(self) -> bool:
        """A word such as Total, and nothing else but figures."""
        label, *others = (cell.strip() for cell in self.cells if cell.strip())
        match = _TOTAL.fullmatch(label)
        return bool(match and (others or match["amount"]) and all(map(_FIGURE.fullmatch, others)))


def filled_lines(rows: Rows, options: FileOptions) -> Iterator[Line]:
    """Without empty rows, and without the fence around a table that was pasted from Markdown."""
    gap = False
    fenced = None
    for number, cells in rows:
        text = "".join(cells).strip()
        if text and fenced is None:
            fenced = bool(re.fullmatch(r"```\w*", text))
        if not text or (fenced and re.fullmatch(r"```\w*", text)):
            gap = True
        elif number >= (options.data.header_line or 0):
            yield Line(number, cells, gap)
            gap = False


def find_header(top: Sequence[Line], options: FileOptions) -> tuple[int, int]:
    """Where the header is among the top lines, and where the line with the most known names is."""
    if options.data.header_line:
        return 0, 0
    start = next((at for at, line in enumerate(top) if len(line.keys) > 1 and not line.is_dated), 0)
    dated = {at for at, line in enumerate(top[:start]) if line.is_dated and line.known(options.names) < 2}
    candidates = [at for at in range(len(top)) if at not in dated]
    likeliest = max(candidates, key=lambda at: top[at].known(options.names))
    if not top[likeliest].known(options.names):
        return start, start
    for at in candidates:
        set_apart = any(below.after_gap for below in top[at + 1 : likeliest + 1])
        if at == likeliest or not _is_title(top[at], top[likeliest], options.names, set_apart):
            break
    while at + 1 < len(top) and _heads_groups(top[at], top[at + 1], options):
        at += 1
    return at, max(at, likeliest)


def _heads_groups(line: Line, below: Line, options: FileOptions) -> bool:
    """Such as `Input, Output` right above `question, answer`."""
    known = below.known(options.names)
    keys = below.keys
    if known < 2 or len(set(keys)) < len(keys):
        return False
    names = line.cells + [""] * (len(below.cells) - len(line.cells))
    has_gaps = any(cell.strip() and not name.strip() for name, cell in zip(names[1:], below.cells[1:], strict=False))
    if has_gaps or len(set(line.keys)) < len(line.keys):  # as a header, it would be refused
        return True
    return 2 * known >= len(keys) and _main_names(options).isdisjoint(line.keys)


def _main_names(options: FileOptions) -> set[str]:
    """These leave no doubt that a line is a header."""
    return {"question", "dialogue", *named_columns(options.data.columns).values()}


def has_header(rows: Rows, options: FileOptions) -> bool:
    """Whether the lines plainly start a table of data, and are no cover sheet."""
    top = list(islice(filled_lines(rows, options), HEADER_SEARCH_ROWS))
    if not top:
        return False
    at, _ = find_header(top, options)
    header = top[at]
    asks = _main_names(options).union(names_of("question")) - {"questions"}
    return at + 1 < len(top) and (header.known(options.names) > 1 or not asks.isdisjoint(header.keys))


def _is_title(line: Line, header: Line, names: frozenset[str], set_apart: bool) -> bool:
    if len(line.keys) == 1 < len(header.keys):  # but pandas heads a single column `,name`
        return line.reach < header.reach or header.known(names) > 1
    if header.known(names) < min(2, len(header.keys)):  # one known name may be a value
        return False
    return line.reach < header.reach or (set_apart and not line.known(names))


def table_records(rows: Rows, path: str, options: FileOptions) -> Iterator[Record]:
    lines = filled_lines(rows, options)
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    if not top:
        return
    at, likeliest = find_header(top, options)
    header = top[at]
    readout = options.readout
    for title in top[:at]:
        text = " ".join(title.cells).strip()[:60]
        readout.warn("title", f"{path}, line {title.number} is taken for a title, and skipped: {text}")
    if at != likeliest:
        number = top[likeliest].number
        readout.other_reading = f"Or, if the header is on line {number}, say data.header_line={number}"
    if header.reach > MAX_COLUMNS:
        raise InsideRayError(f"{path} is past the limit of {MAX_COLUMNS:,} columns")
    if not options.data.header_line and at + 1 < len(top):
        _check_first_row(top[at + 1], header, path, options)
    names = header.cells[: header.reach]
    keys = header.keys
    count = repeats = 0
    numbered = None  # whether a first column with no name holds row numbers; the first row says
    for line in chain(top[at + 1 :], lines):
        where = f"{path}, line {line.number}"
        if not options.data.header_line and _repeats(line, header, keys, where, options):
            repeats += 1
            continue
        if line.is_total and _skips_total(line, header, where, options):
            continue
        count += 1
        if len(line.cells) < len(names):
            readout.warn("short", f"{where} has {len(line.cells)} of {len(names)} cells; the last are taken as empty")
        cells = line.cells + [""] * (len(names) - len(line.cells))
        if numbered is None and not names[0].strip() and cells[0].strip():
            numbered = is_row_number(cells[0])
            names = names if numbered else [INDEX, *names[1:]]
        if numbered and is_row_number(cells[0]):
            cells[0] = ""
        _check_cells(cells, names, where, len(header.cells))
        yield Record.of(where, zip(names, cells, strict=False))
    if repeats and not count:
        raise InsideRayError(f"{path} only repeats its header. If those are rows, say data.header_line={header.number}")


def _check_first_row(row: Line, header: Line, path: str, options: FileOptions) -> None:
    """Names right under the header may be the true header."""
    only_names = len(row.keys) > 1 and row.known(options.names) == len(row.keys)
    pairs = zip(map(column_key, header.cells), (column_key(cell[:200]) for cell in row.cells), strict=False)
    renames = any(cell == "question" and name in names_of("question")[1:] for name, cell in pairs)
    if row.cells != header.cells and (only_names or renames):
        raise InsideRayError(
            f"{path}, line {row.number} looks like a second header ({listed(row.keys)}). If it is the header, "
            f"say data.header_line={row.number}. If it is a row, say data.header_line={header.number}"
        )


def _skips_total(line: Line, header: Line, where: str, options: FileOptions) -> bool:
    """Under a header that the user has named, every line is a row."""
    problem = f"{where} looks like a row of totals ({listed(cell for cell in line.cells if cell.strip())})"
    if options.data.header_line:
        advice = "If it is no data, delete it"
        options.readout.warn("total", f"{problem}, but is read, as data.header_line is set. {advice}")
        return False
    options.readout.warn("total", f"{problem}, and is skipped. If it is a row, say data.header_line={header.number}")
    return True


def _repeats(line: Line, header: Line, keys: list[str], where: str, options: FileOptions) -> bool:
    """Joined files repeat their header. Under another one, the rows would be misread."""
    as_row = f"If it is a row, say data.header_line={header.number}"
    if line.cells == header.cells:
        options.readout.warn("header", f"{where} repeats the header, and is skipped. {as_row}")
        return True
    if all(len(cell) < 200 for cell in line.cells):
        names = set(line.keys)
        if len(names.intersection(keys)) > 1 and names <= options.names.union(keys):
            raise InsideRayError(
                f"{where} looks like a second header ({listed(line.keys)}). Give each table as a file of its names. "
                + as_row
            )
    return False


def _check_cells(cells: list[str], names: list[str], where: str, width: int) -> None:
    advice = "or put quotes around text that holds the separator"
    if any(cell.strip() for cell in cells[width:]):
        raise InsideRayError(f"{where} has {len(cells)} cells, but the header has {width}. Name each column, {advice}")
    for at, cell in enumerate(cells):
        if cell.strip() and (at >= len(names) or not names[at].strip()):
            raise InsideRayError(f"{where} has a cell under no header, in column {at + 1}. Name that column, {advice}")
