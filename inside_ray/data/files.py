"""Reads CSV, TSV, JSON, JSON Lines, Parquet and Excel files as records. Values stay text."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import IO, Any

import fsspec

from inside_ray.config.text import redact
from inside_ray.data.json_rows import JSON, json_rows
from inside_ray.data.record import MAX_FIELD_CHARACTERS, Record, column_key
from inside_ray.errors import InsideRayError, first_line, import_extra
from inside_ray.stores import located

MAX_LINE_CHARACTERS = 20_000_000
HEADER_SEARCH_ROWS = 30
SEPARATORS = ",;\t|"

_BLANK = re.compile(r"\s*(```\w*\s*)?")  # also the fence around a table pasted from Markdown

Cells = tuple[int, list[Any]]  # line number, values


def suffix(path: str) -> str:
    return PurePosixPath(redact(path).lower().removesuffix(".gz")).suffix


def find_files(source: str) -> list[str]:
    """The files that a path, a folder or a glob stands for."""
    located(source)  # says what is wrong with a store
    try:
        store, path = fsspec.core.url_to_fs(source)
        if store.isfile(path):
            return [source]
        found = store.ls(path, detail=False) if store.isdir(path) else store.glob(path)
    except (OSError, ImportError, ValueError) as error:
        raise InsideRayError(f"cannot open {source}: {first_line(error)}") from error
    return [
        store.unstrip_protocol(name) if "://" in source else name
        for name in sorted(found)
        if suffix(name) in _READERS and not PurePosixPath(name).name.startswith(("_", ".", "~$"))
    ]


def read_file(path: str, encoding: str, columns: frozenset[str]) -> Iterator[Record]:
    """`columns` are the keys that mark a table's header row."""
    if suffix(path) not in _READERS:
        raise InsideRayError(f"{path} is no kind of file that can be read ({', '.join(_READERS)})")
    store, inner = fsspec.core.url_to_fs(path)
    try:
        with store.open(inner, "rb", compression="gzip" if path.lower().endswith(".gz") else None) as file:
            yield from _READERS[suffix(path)](file, path, encoding, columns)
    except UnicodeError as error:
        raise InsideRayError(
            f"{path} is not in the encoding {encoding.removesuffix('-sig')}. "
            "Name its encoding, such as data.encoding=cp1252 or data.encoding=utf-16"
        ) from error
    except RecursionError as error:
        raise InsideRayError(f"{path} is nested too deeply") from error
    except (OSError, EOFError, LookupError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


def _lines(file: IO[bytes], path: str, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding, newline="")
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InsideRayError(f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line


def _delimited(file: IO[bytes], path: str, encoding: str, columns: frozenset[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    lines = _lines(file, path, encoding)
    top = list(islice(lines, HEADER_SEARCH_ROWS))

    def best_header(separator: str) -> tuple[int, int]:
        rows = csv.reader((line[:10_000] for line in top), delimiter=separator, skipinitialspace=True)
        return max((_header_fit(cells, columns) for cells in rows), default=(0, 0))

    separator = max(SEPARATORS, key=best_header)
    # Strict, since a quote that never closes would swallow the rows after it.
    reader = csv.reader(chain(top, lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from _table(((reader.line_num, cells) for cells in reader), path, columns)
    except csv.Error as error:
        raise InsideRayError(f"{path}, line {reader.line_num}: {error}. Check its quotes") from error


def _header_fit(cells: list[Any], columns: frozenset[str]) -> tuple[int, int]:
    keys = [key for cell in cells if (key := column_key(cell))]
    return len(columns.intersection(keys)), len(keys)


def _table(rows: Iterable[Cells], path: str, columns: frozenset[str]) -> Iterator[Record]:
    """The header is the top row with the most known names; titles above it and empty rows are no data."""
    filled = ((number, cells) for number, cells in rows if not _BLANK.fullmatch("".join(map(str, cells))))
    top = list(islice(filled, HEADER_SEARCH_ROWS))
    if not top:
        return
    fits = [_header_fit(cells, columns) for _, cells in top]
    most = max(known for known, _ in fits)
    at = next(i for i, fit in enumerate(fits) if fit[0] == most and (most or fit == max(fits)))
    header = [str(cell) for cell in top[at][1]]
    for number, cells in chain(top[at + 1 :], filled):
        where = f"{path}, line {number}"
        if any(str(cell).strip() for cell in cells[len(header) :]):
            raise InsideRayError(
                f"{where} has {len(cells)} cells, but the header has {len(header)}. "
                "Put quotes around text that holds the separator"
            )
        if cells != header:  # files joined end to end repeat it
            yield Record.of(where, zip(header, chain(cells, [""] * len(header)), strict=False))


def _excel(file: IO[bytes], path: str, encoding: str, columns: frozenset[str]) -> Iterator[Record]:
    book = import_extra("openpyxl", "xlsx").load_workbook(file, read_only=True, data_only=True)
    rows = ([("" if cell is None else cell) for cell in row] for row in book.worksheets[0].values)
    yield from _table(enumerate(rows, 1), path, columns)


def _record(value: Any, where: str) -> Record:
    if not isinstance(value, dict):
        raise InsideRayError(f"{where} is not an object with named fields")
    return Record.of(where, value.items())


def _json_lines(file: IO[bytes], path: str, encoding: str, columns: frozenset[str]) -> Iterator[Record]:
    is_list = file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")  # plain JSON under this suffix
    file.seek(0)
    if is_list:
        yield from _json(file, path, encoding, columns)
        return
    for number, line in enumerate(_lines(file, path, encoding), 1):
        if line.strip():
            try:
                yield _record(JSON.decode(line), f"{path}, line {number}")
            except json.JSONDecodeError as error:
                raise InsideRayError(f"{path}, line {number} is not JSON: {error.msg}") from error


def _json(file: IO[bytes], path: str, encoding: str, columns: frozenset[str]) -> Iterator[Record]:
    number = 0
    try:
        for number, value in enumerate(json_rows(io.TextIOWrapper(file, encoding)), 1):
            yield _record(value, f"{path}, row {number}")
    except json.JSONDecodeError as error:
        raise InsideRayError(
            f"{path}, row {number + 1} is not JSON, on its line {error.lineno}: {error.msg}"
        ) from error


def _parquet(file: IO[bytes], path: str, encoding: str, columns: frozenset[str]) -> Iterator[Record]:
    import pyarrow.parquet as pq

    batches = pq.ParquetFile(file).iter_batches(batch_size=1024)
    for number, value in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
        yield _record(value, f"{path}, row {number}")


_READERS: dict[str, Callable[[IO[bytes], str, str, frozenset[str]], Iterator[Record]]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _excel,
}
