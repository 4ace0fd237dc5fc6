"""Logs a run to MLflow from a second process, which imports MLflow and opens its store while the run is at work."""

import gc
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from inside_ray.config.schema import Tracking
from inside_ray.errors import InsideRayError, first_line
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.scores_only import Json
from inside_ray.runs.store import open_experiment, talking_to, tracking_uri
from inside_ray.runs.tracking import log_run

Log = Callable[[list[Json]], str]  # from the run's score tables to MLflow's id for it


@contextmanager
def tracker(settings: Tracking, runs: Path, folder: RunFolder) -> Iterator[Log]:
    """Gives the function to call once the folder is finished."""
    if "mlflow" in sys.modules:  # the slow part is done
        yield partial(log_run, settings, runs, folder)
        return
    # In a session of its own, and never killed: a new database whose making is broken off cannot be opened again.
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.main()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    with _closing(child.stdin) as asked, child.stdout as answers:
        # Not as arguments, which anyone can list: a URI may hold a password.
        asked.write(json.dumps([settings.model_dump(), str(runs), str(folder.path)]).encode() + b"\n")
        asked.flush()

        def finish(score_tables: list[Json]) -> str:
            asked.write(json.dumps(score_tables).encode() + b"\n")
            asked.flush()
            answer = json.loads(answers.readline() or '{"error": "the process that logs it has died"}')
            if "error" in answer:
                raise InsideRayError(answer["error"])
            return str(answer["run"])

        yield finish


@contextmanager
def _closing(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        yield pipe
    finally:
        with suppress(BrokenPipeError):  # the process has died, which `finish` has reported
            pipe.close()


def main() -> None:
    gc.disable()  # it would walk the libraries again and again as they are imported
    answers, sys.stdout = sys.stdout, sys.stderr  # MLflow prints links
    values, runs, folder = json.loads(sys.stdin.readline())
    settings = Tracking(**values)
    uri = tracking_uri(settings, Path(runs))
    with suppress(Exception), talking_to(uri):  # it is tried again below, and the store may be back by then
        open_experiment(uri, settings.experiment)
    if not (score_tables := sys.stdin.readline()):  # the run has failed
        return
    try:
        answer = {"run": log_run(settings, Path(runs), RunFolder(folder), json.loads(score_tables))}
    except Exception as error:
        answer = {"error": first_line(error)}
    print(json.dumps(answer), file=answers, flush=True)
