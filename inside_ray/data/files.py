"""Reads CSV, TSV, JSON, JSON Lines, Parquet and Excel files as records. Values stay text."""

import codecs
import io
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

import fsspec

from inside_ray.config.text import redact
from inside_ray.data.messages import is_message
from inside_ray.data.parsers.delimited import delimited_records
from inside_ray.data.parsers.json_rows import JSON, json_rows
from inside_ray.data.parsers.json_tables import rows_inside, rows_under_a_key
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.record import Record
from inside_ray.errors import InsideRayError, first_line

MAX_LINE_CHARACTERS = 20_000_000
_BYTE_ORDER_MARKS = {  # UTF-32's starts with UTF-16's
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}


def suffix(path: str) -> str:
    return PurePosixPath(redact(path).lower().removesuffix(".gz")).suffix


def read_file(path: str, options: FileOptions) -> Iterator[Record]:
    if suffix(path) not in _READERS:
        raise InsideRayError(f"{path} is no kind of file that can be read ({', '.join(_READERS)})")
    store, inner = fsspec.core.url_to_fs(path)
    opened = partial(store.open, inner, "rb", compression="gzip" if path.lower().endswith(".gz") else None)
    try:
        with opened() as file:
            options = _with_marked_encoding(options, file.read(4))
        with opened() as file:
            yield from _READERS[suffix(path)](file, path, options)
    except UnicodeError as error:
        raise InsideRayError(
            f"{path} is not in the encoding {options.data.encoding.removesuffix('-sig')}. "
            "Name its encoding, such as data.encoding=cp1252, or save it as UTF-8"
        ) from error
    except RecursionError as error:
        raise InsideRayError(f"{path} is nested too deeply") from error
    except (OSError, EOFError, LookupError, ValueError, zlib.error) as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


def _with_marked_encoding(options: FileOptions, start: bytes) -> FileOptions:
    marked = next((encoding for encoding, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks)), None)
    return replace(options, data=options.data.replace(encoding=marked)) if marked else options


def _lines(file: IO[bytes], path: str, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding, newline="")
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InsideRayError(f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line.removeprefix("\ufeff")  # joined files each bring their byte-order mark


def _delimited(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    return delimited_records(_lines(file, path, options.data.encoding), path, options, tabs=suffix(path) == ".tsv")


def _excel(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    from inside_ray.data.parsers.sheets import sheet_records  # openpyxl is slow to import

    return sheet_records(file, path, options)


def _record(value: Any, where: str) -> Record:
    if isinstance(value, list) and any(map(is_message, value)):
        value = {"messages": value}
    if not isinstance(value, dict):
        raise InsideRayError(f"{where} is not an object with named fields")
    return Record.of(where, value.items())


def _json_lines(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    start = file.read(64).decode(options.data.encoding, errors="ignore")
    file.seek(0)
    if start.lstrip("\ufeff \t\r\n").startswith("["):  # plain JSON under this suffix
        yield from _json(file, path, options)
        return
    for number, line in enumerate(_lines(file, path, options.data.encoding), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            value = JSON.decode(line)
        except json.JSONDecodeError as error:
            raise InsideRayError(f"{where} is not JSON: {error.msg}") from error
        rows = rows_under_a_key(value, path, options) if isinstance(value, dict) and len(value) == 1 else None
        if rows is None:
            yield _record(value, where)
        else:
            yield from (_record(row, f"{where}, row {at}") for at, row in enumerate(rows, 1))


def _json(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    rows = json_rows(io.TextIOWrapper(file, options.data.encoding), partial(rows_inside, path=path, options=options))
    number = 0
    try:
        for number, value in enumerate(rows, 1):
            yield _record(value, f"{path}, row {number}")
    except json.JSONDecodeError as error:
        raise InsideRayError(
            f"{path}, row {number + 1} is not JSON, on its line {error.lineno}: {error.msg}"
        ) from error


def _parquet(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file, page_checksum_verification=True)
        Record.of(path, ((name, None) for name in table.schema_arrow.names))  # checks the names
        rows = chain.from_iterable(map(_parquet_rows, table.iter_batches(batch_size=1024)))
        number = 0
        for number, value in enumerate(rows, 1):
            yield _record(value, f"{path}, row {number}")
        if number != table.metadata.num_rows:
            raise ValueError(f"it holds {number:,} of its {table.metadata.num_rows:,} rows")
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


def _parquet_rows(batch: Any) -> list[dict[str, Any]]:
    """A 32-bit 0.1 goes by way of its text, or it would be 0.10000000149011612."""
    columns = [column.cast("string").cast("double") if column.type == "float" else column for column in batch.columns]
    return list(batch.from_arrays(columns, batch.schema.names).to_pylist())


_READERS: dict[str, Callable[[IO[bytes], str, FileOptions], Iterator[Record]]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _excel,
}
SUFFIXES = tuple(_READERS)
