"""Logs a run from a second process, which imports MLflow while the run is at work.

That takes seconds. A thread would slow the model, and race the run's own imports.
The standard library's pool would run the user's main script again; loky's does not.
"""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from loky import ProcessPoolExecutor

from inside_ray.config.schema import Tracking
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.scores_only import Json
from inside_ray.runs.store import database_of, import_mlflow, open_experiment, tracking_uri
from inside_ray.runs.tracking import log_run

Log = Callable[[list[Json]], str]  # from the run's score tables to MLflow's id for it


@contextmanager
def tracker(settings: Tracking, runs: Path, folder: RunFolder) -> Iterator[Log]:
    """Gives the function to call once the folder is finished."""
    log = partial(log_run, settings, runs, RunFolder(folder.path))
    if "mlflow" in sys.modules:  # the slow part is done
        yield log
        return
    # Out of Ctrl-C's reach: a database whose making is broken off can never be opened.
    with ProcessPoolExecutor(1, initializer=os.setsid) as pool:
        pool.submit(_start, tracking_uri(settings, runs), settings.experiment, os.getpid())
        yield lambda score_tables: pool.submit(log, score_tables).result()


def _start(uri: str, experiment: str, parent: int) -> None:
    """What fails here is tried again, and reported, when the run is logged."""
    gc.disable()  # it would walk the libraries again and again as they are imported
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):  # a client's warnings may quote a password
        os.dup2(nowhere, stream.fileno())
    try:
        import_mlflow()
        if database_of(uri):
            open_experiment(uri, experiment)
    finally:
        gc.freeze()
        threading.Thread(target=_end_with_parent, args=[parent], daemon=True).start()


def _end_with_parent(parent: int) -> None:
    """A pool's worker outlives a parent that is killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)
