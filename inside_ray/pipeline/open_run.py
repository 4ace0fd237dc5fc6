"""What every command does around its work: claim the folder, keep the log, write the report, track it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from inside_ray import __version__
from inside_ray.components import MODEL_REVISION
from inside_ray.config.schema import Tracking
from inside_ray.config.text import redact
from inside_ray.errors import first_line
from inside_ray.pipeline.logs import logged
from inside_ray.report.page import render_page
from inside_ray.runs.damage import clear_damage
from inside_ray.runs.folder import FORMAT_VERSION, REPORT, SUMMARY, Manifest, RunFolder
from inside_ray.runs.retries import clear_failed, failed_rows
from inside_ray.runs.run import Progress, Run
from inside_ray.runs.scores_only import score_table_to_json
from inside_ray.runs.store import gets_texts, tracking_uri
from inside_ray.runs.stored import StoredRun
from inside_ray.runs.tracker import Log, tracker
from inside_ray.runs.tracking import log_run
from inside_ray.tasks.registry import TASKS, score_tables_of

NO_TEXTS = ". It gets texts only with tracking.texts=true"


@dataclass(frozen=True)
class Destination:
    """Where a command writes, and whom it tells."""

    folder: RunFolder
    runs: Path  # home of the default MLflow store
    progress: Progress
    tracked: bool = True  # a sweep logs its points itself
    started: float = field(default_factory=time.monotonic)
    say: Callable[[Iterable[str]], None] = lambda lines: None  # shows them to the user at once


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    tracking: str  # where MLflow has the run, or why it does not


class OpenRun(Run):
    """A run whose folder is held. It may have been finished before."""

    def __init__(self, manifest: Manifest, destination: Destination, tracking: Tracking, log: Log | None) -> None:
        super().__init__(destination.folder, manifest, destination.progress, destination.started)
        self._destination = destination
        self._tracking = tracking
        self._log = log
        self._summary = self.folder.read_json(SUMMARY)

    @property
    def is_finished(self) -> bool:
        return self._summary is not None

    def finish(self, results: dict[str, Any]) -> None:
        """Writes the report and then the summary, whose `rows`, `metrics` and any more are given."""
        self.spend()
        packages = {name: version(name) for name in ("ray", "torch", "transformers")}
        summary = {
            "format_version": FORMAT_VERSION,
            "command": self.manifest.command,
            "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
            **results,
            "cost": self.manifest.cost,
            "notes": self.manifest.notes + self._failure_notes(),
            "versions": {"inside-ray": __version__, **packages},
            "model_revision": self.manifest.inputs.get(MODEL_REVISION),
        }
        stored = replace(StoredRun.unfinished(self.folder, self.manifest), summary=summary)
        self.folder.write_text(REPORT, render_page([stored], TASKS))
        self.folder.write_json(SUMMARY, summary)
        self._summary = summary

    def track(self) -> Outcome:
        assert self._summary is not None
        if not self._destination.tracked:
            return Outcome(self._summary, "")
        return Outcome(self._summary, track(self._tracking, self._destination, self.manifest, log=self._log))

    def _failure_notes(self) -> list[str]:
        failed = failed_rows(self.folder, self.manifest)
        if not failed or self.manifest.settings.get("from_run"):
            return []
        again = "The same command, with this folder as --out, sends them again."
        return [f"The requests of {failed} rows failed. {again}"]


@contextmanager
def open_run(wanted: Manifest, destination: Destination, tracking: Tracking) -> Iterator[OpenRun]:
    """Claims the folder for a new run or the rest of the same one. All output goes to its log."""
    folder = destination.folder
    if destination.tracked:
        tracking_uri(tracking, destination.runs)  # refuses a bad one before any work
    with folder.claim(wanted) as manifest, logged(folder):
        if damage := "; ".join(clear_damage(folder, manifest)):
            destination.say([f"Warning: {folder.path} is damaged: {damage}. What it lost is made again"])
        if failed := clear_failed(folder, manifest):
            destination.say([f"The requests of {failed} rows failed last time, and are sent again"])
        to_log = destination.tracked and manifest.mlflow_run is None
        with tracker(tracking, destination.runs, folder) if to_log else nullcontext() as log:
            yield OpenRun(manifest, destination, tracking, log)


def track(
    tracking: Tracking,
    destination: Destination,
    manifest: Manifest,
    parent: str | None = None,
    log: Log | None = None,
) -> str:
    """Logs the run to MLflow, once, by `log` if one is waiting to. Says where it is, or why not."""
    folder = destination.folder
    uri = redact(tracking_uri(tracking, destination.runs))
    with_texts = gets_texts(tracking, destination.runs)
    if manifest.mlflow_run is None:
        log = log or partial(log_run, tracking, destination.runs, folder, parent=parent)
        score_tables = [] if with_texts else score_tables_of(StoredRun.unfinished(folder, manifest))
        try:
            manifest.mlflow_run = log(list(map(score_table_to_json, score_tables)))
        except Exception as error:  # whatever ails the store, the results are safe in the folder
            cause = redact(first_line(error))[:200]
            return f"not logged to {uri} ({cause}). Run the same command with --out {folder.path} to try again"
        folder.save(manifest)
    return f"{uri} (run {manifest.mlflow_run}){'' if with_texts else NO_TEXTS}"
