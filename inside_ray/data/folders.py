"""The data files that a path, a folder or a glob stands for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import fsspec

from inside_ray.data.files import SUFFIXES, read_file, suffix
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.readout import Readout, listed
from inside_ray.data.record import Record
from inside_ray.data.splits import named_split
from inside_ray.errors import InsideRayError, first_line
from inside_ray.records import Split
from inside_ray.stores import located

_DOCUMENT = re.compile(
    r"(read_?me|licen[cs]e|copying|changelog|notice|citation)([-_. ].*)?\.(txt|md|rst|html|pdf|cff)"
    r"|read_?me|licen[cs]e|copying|notice|dataset[-_](infos?|metadata|dict)\.json"
)
# Tables in a form that no reader takes. Without them, the figures would be of a part of the data.
_OTHER_TABLES = re.compile(
    r".*\.(xls|xlsm|xlsb|ods|numbers|arrow|feather|orc|avro|(csv|tsv|json|jsonl|ndjson)\.(xz|bz2|zst))"
)
_TRACKING = ("mlflow.db", "mlflow.db.lock", "mlartifacts", "mlruns")
Entry = dict[str, Any]  # as fsspec lists it


class DataFile(NamedTuple):
    path: str
    folders: tuple[str, ...] = ()  # between the source and the file

    @property
    def name(self) -> str:
        return "/".join([*self.folders, PurePosixPath(self.path).name])

    @property
    def split(self) -> Split | None:
        return named_split(PurePosixPath(self.path).name) or named_split(" ".join(self.folders))

    def records(self, options: FileOptions) -> Iterator[Record]:
        """With the columns that Spark, pandas and Ray keep in folders' names, as in `lang=en/`."""
        pieces = (folder.partition("=") for folder in self.folders)
        pairs = [(column, unquote(value)) for column, sign, value in pieces if column and sign]
        shared = Record.of(self.path, pairs).values
        for record in read_file(self.path, options):
            yield replace(record, values=shared | record.values) if shared else record


def find_files(source: str, readout: Readout) -> list[DataFile]:
    """A folder's subfolders are part of it, but for hidden ones and those of runs and of MLflow."""
    located(source)  # says what is wrong with a store
    try:
        store, path = fsspec.core.url_to_fs(source)
        if store.isfile(path):
            return [DataFile(source)]
        entries = _inside(store, path) if store.isdir(path) else store.glob(path, detail=True).values()
        if store.isdir(path) and _is_run(entries):
            raise InsideRayError(f"{source} is a run's folder. Name the data's own files, or its summaries/ folder")
        by_path = {file.path: file for file in _walk(store, entries, (), readout)}
    except (OSError, ImportError, ValueError) as error:
        raise InsideRayError(f"cannot open {source}: {first_line(error)}") from error
    files = _readable(sorted(by_path.values()), source, readout)
    readout.files = [file.name for file in files]
    return [file._replace(path=store.unstrip_protocol(file.path)) for file in files] if "://" in source else files


def _walk(store: Any, entries: Iterable[Entry], folders: tuple[str, ...], readout: Readout) -> Iterator[DataFile]:
    for entry in sorted(entries, key=lambda entry: entry["name"]):
        path = entry["name"]
        name = _name(entry)
        if name.startswith((".", "~$")) or name in _TRACKING:
            continue
        if entry["type"] == "file" or not store.isdir(path):
            yield DataFile(path, folders)
        elif name.startswith("_") or entry.get("islink"):  # a link may lead back up
            readout.warn("folder", f"the folder {path} is not read. If it is data, give it a --data of its own")
        elif not _is_run(inside := _inside(store, path)):
            yield from _walk(store, inside, (*folders, name), readout)


def _inside(store: Any, folder: str) -> list[Entry]:
    """An object store may list the folder's own mark."""
    return [entry for entry in store.ls(folder, detail=True) if entry["name"].rstrip("/") != folder.rstrip("/")]


def _name(entry: Entry) -> str:
    return PurePosixPath(entry["name"]).name


def _is_run(entries: Iterable[Entry]) -> bool:
    names = set(map(_name, entries))
    return bool(names & {"run.json", "sweep.json"} and names & {"config.yaml", "run.log"})


def _readable(files: list[DataFile], source: str, readout: Readout) -> list[DataFile]:
    readable: list[DataFile] = []
    others: list[DataFile] = []
    for file in files:
        name = PurePosixPath(file.path).name.lower()
        if _DOCUMENT.fullmatch(name) or (name.startswith("_") and not suffix(name)):  # such as Spark's _SUCCESS
            continue
        if _OTHER_TABLES.fullmatch(name):
            raise InsideRayError(
                f"{file.path} is no kind of file that can be read ({', '.join(SUFFIXES)}). "
                "Save it as one of those, or name the other files with a glob such as '*.csv'"
            )
        (readable if suffix(name) in SUFFIXES and not name.startswith("_") else others).append(file)
    if others:
        names = listed(file.name for file in others)
        if not readable:
            raise InsideRayError(f"no data file at {source} (found: {names}; can be read: {', '.join(SUFFIXES)})")
        readout.warn("files", f"{source} has files that are not read: {names}")
    return readable
