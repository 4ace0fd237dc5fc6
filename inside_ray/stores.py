"""Paths on a disk or any fsspec store, such as S3, and local copies of what is elsewhere."""

import errno
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from upath import UPath

from inside_ray.errors import InsideRayError, first_line, import_extra

Location = Path | UPath
LARGE_FILE_BYTES = 2**28
# These have no folders, and an upload appears whole.
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")


def located(name: str | Location) -> Location:
    if not isinstance(name, str):
        return name
    if "://" not in name:
        return Path(name)
    if name.startswith("s3"):
        import_extra("s3fs", "s3")
    try:
        path = UPath(name, use_listings_cache=False)
        path.fs.exists(path.path)
    except Exception as error:  # each store's client has its own kinds
        raise InsideRayError(f"cannot open {name}: {first_line(error)}") from error
    return path


def make_folder(path: Location) -> None:
    """Not on an object store, where that would make a bucket of a misspelt name."""
    if not isinstance(path, UPath):
        path.mkdir(parents=True, exist_ok=True)
    elif path.protocol not in _OBJECT_STORES:
        path.fs.makedirs(path.path, exist_ok=True)


def remove_folder(path: Location) -> None:
    with suppress(OSError):
        if isinstance(path, UPath):
            path.fs.rm(path.path, recursive=True)
        else:
            shutil.rmtree(path)


def write_whole(path: Location, writer: Callable[[Path], object]) -> None:
    """The file appears whole or not at all, and no other is touched.

    Its draft has a name that no user's file has. Parquet readers skip those that start with `_`.
    """
    make_folder(path.parent)
    name = f"_draft-{secrets.token_hex(4)}-{path.name[-50:]}"
    if not isinstance(path, UPath):
        draft = path.with_name(name)
        try:
            writer(draft)
            with draft.open("rb") as file:  # or a crash, or a full network disk, leaves it empty
                os.fsync(file.fileno())
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        return
    with tempfile.TemporaryDirectory() as scratch:
        writer(local := Path(scratch, path.name))
        sent = path if path.protocol in _OBJECT_STORES else path.with_name(name)
        path.fs.put_file(str(local), sent.path)
        if sent is not path:
            path.fs.mv(sent.path, path.path)


def write_new(path: Location, content: bytes) -> None:
    """Raises `FileExistsError` rather than replace a file that holds anything."""
    if path.exists() and not is_empty_file(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    write_whole(path, lambda draft: draft.write_bytes(content))


def is_empty_file(path: Location) -> bool:
    return path.is_file() and not path.stat().st_size


@contextmanager
def on_disk(path: Location) -> Iterator[Path]:
    """A file or folder, for a library that reads only local ones."""
    if not isinstance(path, UPath):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        path.fs.get(path.path, str(local := Path(scratch, path.name)), recursive=True)
        yield local


def files_of(path: Location) -> list[Location]:
    """The file itself, or those that lie in the folder itself: a model keeps none deeper."""
    return [path] if path.is_file() else sorted(file for file in path.iterdir() if file.is_file())


def cached_copy(name: str, identity: object, files: Mapping[str, Callable[[Path], object]]) -> Path:
    """Fills a place in the hub's cache, once for each `identity`. A lone file's name is empty."""
    from huggingface_hub import cached_assets_path

    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    home = cached_assets_path("inside-ray", "copies", digest[:16])
    with FileLock(home.with_suffix(".lock")):
        for inner, fetch in files.items():
            if not (path := home / name / inner).exists():
                write_whole(path, fetch)
                os.utime(path, (0, 0))  # so that a folder's revision is the same on every machine
    return home / name


def downloaded(url: str) -> str:
    """A local copy of a model's folder, or of a file."""
    path = located(url)
    assert isinstance(path, UPath)
    if not path.exists():
        raise InsideRayError(f"there is nothing at {url}")
    names = ["" if file == path else file.name for file in files_of(path)]
    files = {name: (path / name).path for name in names}
    identity = [url, *((name, path.fs.checksum(file)) for name, file in files.items())]
    fetchers = {name: partial(_fetch, path.fs, file) for name, file in files.items()}
    return str(cached_copy(path.name, identity, fetchers))


def _fetch(store: Any, file: str, local: Path) -> None:
    store.get_file(file, str(local))


def file_digest(path: Path) -> str:
    """Of its content. A large file's is cached for as long as its size and time stay."""

    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    stat = path.stat()
    if stat.st_size < LARGE_FILE_BYTES:
        return compute()
    identity = str(path.resolve()), stat.st_size, stat.st_mtime_ns
    return cached_copy("sha256", identity, {"": lambda kept: kept.write_text(compute())}).read_text()
