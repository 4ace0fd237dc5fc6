"""Logs a run to MLflow from a second process, which imports MLflow and opens its store while the run is at work."""

import gc
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from inside_ray.config.schema import Tracking
from inside_ray.errors import InsideRayError, first_line
from inside_ray.runs.folder import SUMMARY, RunFolder
from inside_ray.runs.tracking import log_run, open_experiment, tracking_uri


@contextmanager
def tracker(settings: Tracking, runs: Path, folder: RunFolder) -> Iterator[Callable[[], str]]:
    """Gives the function to call once the folder is finished, which returns MLflow's id for the run."""
    if "mlflow" in sys.modules:  # the slow part is done
        yield partial(_log, settings, runs, folder)
        return
    # In a session of its own, and never killed: a new database whose making is broken off cannot be opened again.
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.main()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    with child.stdin as asked, child.stdout as answers:
        # Not as arguments, which anyone can list: a URI may hold a password.
        asked.write(json.dumps([settings.model_dump(), str(runs), str(folder.path)]).encode() + b"\n")

        def finish() -> str:
            asked.write(b"finished\n")
            answer = json.loads(answers.readline() or '{"error": "the process that logs it has died"}')
            if "error" in answer:
                raise InsideRayError(answer["error"])
            return str(answer["run"])

        yield finish


def _log(settings: Tracking, runs: Path, folder: RunFolder) -> str:
    manifest, summary = folder.manifest(), folder.read_json(SUMMARY)
    assert manifest and summary
    return log_run(settings, runs, folder, manifest, summary, None)


def main() -> None:
    gc.disable()  # it would walk the libraries again and again as they are imported
    answers, sys.stdout = sys.stdout, sys.stderr  # MLflow prints links
    values, runs, folder = json.loads(sys.stdin.readline())
    settings = Tracking(**values)
    with suppress(Exception):  # it is tried again below, and the store may be back by then
        open_experiment(tracking_uri(settings, Path(runs)), settings.experiment)
    if not sys.stdin.readline():  # the run has failed
        return
    try:
        answer = {"run": _log(settings, Path(runs), RunFolder(folder))}
    except Exception as error:
        answer = {"error": first_line(error)}
    print(json.dumps(answer), file=answers, flush=True)
