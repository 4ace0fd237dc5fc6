"""Where results go."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from inside_ray.errors import InsideRayError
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


@contextmanager
def writing(path: Location) -> Iterator[None]:
    """Around the writing of a file that `--out` names."""
    try:
        make_folder(path.parent)
        yield
    except OSError as error:
        raise InsideRayError(f"cannot write {path}: {error.strerror}. Choose another --out") from error
