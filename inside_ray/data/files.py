"""Reads CSV, TSV, JSON, JSON Lines, Parquet and Excel files as records. Values stay text."""

import io
import json
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

import fsspec

from inside_ray.config.text import redact
from inside_ray.data.columns import holds_text
from inside_ray.data.delimited import delimited_records
from inside_ray.data.json_rows import JSON, json_rows
from inside_ray.data.record import Record
from inside_ray.data.tables import FileOptions
from inside_ray.errors import InsideRayError, first_line
from inside_ray.stores import located

MAX_LINE_CHARACTERS = 20_000_000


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


def read_file(path: str, options: FileOptions) -> Iterator[Record]:
    if suffix(path) not in _READERS:
        raise InsideRayError(f"{path} is no kind of file that can be read ({', '.join(_READERS)})")
    store, inner = fsspec.core.url_to_fs(path)
    try:
        with store.open(inner, "rb", compression="gzip" if path.lower().endswith(".gz") else None) as file:
            yield from _READERS[suffix(path)](file, path, options)
    except UnicodeError as error:
        raise InsideRayError(
            f"{path} is not in the encoding {options.data.encoding.removesuffix('-sig')}. "
            "Name its encoding, such as data.encoding=cp1252 or data.encoding=utf-16"
        ) from error
    except RecursionError as error:
        raise InsideRayError(f"{path} is nested too deeply") from error
    except (OSError, EOFError, LookupError, ValueError, zlib.error) as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


def _lines(file: IO[bytes], path: str, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding, newline="")
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InsideRayError(f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line.removeprefix("\ufeff")  # files that are joined end to end each bring their byte-order mark


def _delimited(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    return delimited_records(_lines(file, path, options.data.encoding), path, options, tabs=suffix(path) == ".tsv")


def _excel(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    from inside_ray.data.sheets import sheet_records  # openpyxl is slow to import

    return sheet_records(file, path, options)


def _record(value: Any, where: str) -> Record:
    if not isinstance(value, dict):
        raise InsideRayError(f"{where} is not an object with named fields")
    return Record.of(where, value.items())


def _json_lines(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    is_list = file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")  # plain JSON under this suffix
    file.seek(0)
    if is_list:
        yield from _json(file, path, options)
        return
    for number, line in enumerate(_lines(file, path, options.data.encoding), 1):
        if line.strip():
            try:
                yield _record(JSON.decode(line), f"{path}, line {number}")
            except json.JSONDecodeError as error:
                raise InsideRayError(f"{path}, line {number} is not JSON: {error.msg}") from error


def _json(file: IO[bytes], path: str, options: FileOptions) -> Iterator[Record]:
    number, is_row = 0, partial(holds_text, columns=options.data.columns)
    try:
        for number, value in enumerate(json_rows(io.TextIOWrapper(file, options.data.encoding), is_row), 1):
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
        Record.of(path, ((name, None) for name in table.schema_arrow.names))  # the names alone may be refused
        rows = chain.from_iterable(batch.to_pylist() for batch in table.iter_batches(batch_size=1024))
        number = 0
        for number, value in enumerate(rows, 1):
            yield _record(value, f"{path}, row {number}")
        if number != table.metadata.num_rows:
            raise ValueError(f"it holds {number:,} of its {table.metadata.num_rows:,} rows")
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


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
