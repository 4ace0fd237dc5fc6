"""What every command does around its work: claim the folder, keep the log, count the cost, record it."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from inside_ray import __version__
from inside_ray.config.schema import Config
from inside_ray.config.text import redact
from inside_ray.errors import first_line
from inside_ray.pipeline.session import output_to, users_errors
from inside_ray.report.page import render_page
from inside_ray.runs.folder import FORMAT_VERSION, LOG, REPORT, SUMMARY, Manifest, RunFolder
from inside_ray.runs.stored import StoredRun
from inside_ray.runs.tracking import log_run, tracking_uri


class Progress(Protocol):
    def update(self, activity: str, done: int, total: int) -> None: ...


@dataclass(frozen=True)
class Place:
    """Where a command writes, and whom it tells."""

    folder: RunFolder
    runs: Path  # home of the default MLflow store
    progress: Progress
    tracked: bool = True  # a sweep logs its points itself
    started: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    tracking: str  # where MLflow has the run, or why it does not


@dataclass
class Run:
    folder: RunFolder
    manifest: Manifest
    progress: Progress
    _counted: float

    def note(self, text: str) -> None:
        if text not in self.manifest.notes:
            self.manifest.notes.append(text)

    def spend(self, **costs: float) -> None:
        """Adds to the stored cost, with the time since the last call, so that it adds up over resumes."""
        now = time.monotonic()
        for name, amount in {**costs, "seconds": now - self._counted}.items():
            self.manifest.cost[name] = self.manifest.cost.get(name, 0) + amount
        self._counted = now
        self.folder.save(self.manifest)


def carry_out(config: Config, place: Place, wanted: Manifest, work: Callable[[Run], dict[str, Any]]) -> Outcome:
    """`work` does what is left to do, and returns the summary's `rows`, `metrics` and any more."""
    folder = place.folder
    with folder.claim(wanted) as manifest, logged(folder):
        summary = folder.read_json(SUMMARY)
        if summary is None:
            run = Run(folder, manifest, place.progress, place.started)
            results = work(run)
            run.spend()
            packages = {name: version(name) for name in ("ray", "torch", "transformers")}
            summary = {
                "format_version": FORMAT_VERSION,
                "command": manifest.command,
                **results,
                "cost": manifest.cost,
                "notes": manifest.notes,
                "versions": {"inside-ray": __version__, **packages},
                "model_revision": manifest.inputs.get("model revision"),
            }
            folder.write_text(REPORT, render_page([StoredRun(folder.path.name, folder, config, summary)]))
            folder.write_json(SUMMARY, summary)
        return Outcome(summary, track(config, place, manifest, summary) if place.tracked else "")


@contextmanager
def logged(folder: RunFolder) -> Iterator[None]:
    """All output goes to the run's log. A store cannot append, so it gets the log at the end."""
    with ExitStack() as stack:
        log = folder.path / LOG
        if not isinstance(log, Path):
            earlier = log.read_bytes() if log.exists() else b""
            log = Path(stack.enter_context(tempfile.TemporaryDirectory()), LOG)
            log.write_bytes(earlier)
            stack.callback(folder.write, LOG, partial(shutil.copyfile, log))
        stack.enter_context(output_to(log))
        try:
            with users_errors():
                yield
        except Exception as error:
            logging.getLogger(__name__).error("The run stopped: %s", redact(first_line(error)))
            raise


def track(config: Config, place: Place, manifest: Manifest, summary: dict[str, Any], parent: str | None = None) -> str:
    """Logs the run to MLflow, once. Returns where it is, or why it is not there."""
    uri = redact(tracking_uri(config.tracking, place.runs))
    if manifest.mlflow_run is None:
        try:
            manifest.mlflow_run = log_run(config.tracking, place.runs, place.folder, manifest, summary, parent)
        except Exception as error:  # whatever ails the store, the results are safe in the folder
            cause = redact(first_line(error))[:200]
            return f"not logged to {uri} ({cause}). Run the same command with --out {place.folder.path} to try again"
        place.folder.save(manifest)
    return f"{uri} (run {manifest.mlflow_run})"
