"""The checks of where results go. They leave nothing behind."""

import os
import secrets
import tempfile
from pathlib import Path

from inside_ray.errors import InsideRayError
from inside_ray.runs.store import StoreError, database_of, open_client, talking_to
from inside_ray.stores import located


def check_store(out: str) -> str:
    if "://" not in out:
        return _writable(Path(out), "Choose another --out")
    probe = located(out) / f"_doctor-{secrets.token_hex(4)}"
    content = secrets.token_bytes(8)
    probe.write_bytes(content)
    try:
        if probe.read_bytes() != content:
            raise InsideRayError(f"{out} does not give back what was written to it. Choose another --out")
    finally:
        probe.unlink()
    return f"a file in {out} was written, read and deleted"


def check_tracking(uri: str, experiment: str) -> str:
    if (database := database_of(uri)) and not database.exists():  # opening it would make it
        return f"{_writable(database.parent, 'Set tracking.uri')}, for a new {database.name}"
    try:
        with talking_to(uri):
            open_client(uri).get_experiment_by_name(experiment)
    except StoreError as error:
        raise InsideRayError(f"{str(error)[:200].rstrip('.')}. Start that server, or set tracking.uri") from error
    return f"{uri} answers"


def _writable(folder: Path, advice: str) -> str:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InsideRayError(f"cannot write to {folder}: {error.strerror}. {advice}") from error
    return f"{folder} can be written to"
