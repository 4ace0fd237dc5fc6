"""Where results go."""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from fsspec.utils import glob_translate

from inside_ray.errors import InsideRayError, first_line, lack_of_room
from inside_ray.stores import Location, located, make_folder


def _is_job_copy(folder: Path) -> bool:
    return "runtime_resources" in folder.parts and "working_dir_files" in folder.parts


def base_folder() -> Path:
    """What relative output paths start from: the current folder.

    Under `ray job submit --working-dir` that is a copy which Ray deletes, so the folder in which the
    node was started takes its place, as it does for a job with no working directory.
    """
    here = Path.cwd()
    if not _is_job_copy(here):
        return here
    started_in = (Path(process.cwd()) for process in psutil.Process().parents())
    return next(folder for folder in started_in if not _is_job_copy(folder))


def run_folder(out: str | None, command: str) -> Location:
    if out and "://" in out:
        return located(out)
    name = f"runs/{command}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    return base_folder() / Path(out or name).expanduser()


def check_apart(source: str, out: Location) -> None:
    """Refuses a run folder whose own files would be read as the data of `source`."""

    def resolved(name: str) -> str:
        return name.rstrip("/") if "://" in name else os.path.realpath(os.path.expanduser(name))

    pattern = resolved(source)
    folder = resolved(str(out))
    own_files = (f"{folder}/{name}" for name in ("run.json", "summary.json", "answers/part-0.parquet"))
    is_glob = bool(re.search(r"[*?[]", source)) and not os.path.exists(source)
    is_folder = pattern == folder and ("://" in source or os.path.isdir(pattern))
    if is_folder or (is_glob and any(re.match(glob_translate(pattern), name) for name in own_files)):
        raise InsideRayError(
            f"the data is read from {source}, so a run in {out} would read its own files. "
            "Choose an --out elsewhere, or name the data's files one by one"
        )


@contextmanager
def writing(path: Location) -> Iterator[None]:
    """Around the writing of a file that `--out` names."""
    try:
        make_folder(path.parent)
        yield
    except OSError as error:
        advice = "Make room, or choose another --out" if lack_of_room(error) else "Choose another --out"
        raise InsideRayError(f"cannot write {path}: {error.strerror or first_line(error)}. {advice}") from error
