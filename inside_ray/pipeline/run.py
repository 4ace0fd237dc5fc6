"""What every command does around its work: claim the folder, keep the log, count the cost, record it."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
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


def execute(
    wanted: Manifest, destination: Destination, tracking: Tracking, work: Callable[[Run], dict[str, Any]]
) -> Outcome:
    """`work` does what is left to do, and returns the summary's `rows`, `metrics` and any more."""
    folder = destination.folder
    if destination.tracked:
        tracking_uri(tracking, destination.runs)  # refuses a bad one before any work
    with folder.claim(wanted) as manifest, logged(folder), ExitStack() as stack:
        if damage := clear_damage(folder, manifest):
            destination.say([f"Warning: {folder.path} is damaged: {'; '.join(damage)}. What it lost is made again"])
        if failed := clear_failed(folder, manifest):
            destination.say([f"The requests of {failed} rows failed last time, and are sent again"])
        to_log = destination.tracked and manifest.mlflow_run is None
        log = stack.enter_context(tracker(tracking, destination.runs, folder)) if to_log else None
        summary = folder.read_json(SUMMARY)
        if summary is None:
            run = Run(folder, manifest, destination.progress, destination.started)
            results = work(run)
            run.spend()
            packages = {name: version(name) for name in ("ray", "torch", "transformers")}
            summary = {
                "format_version": FORMAT_VERSION,
                "command": manifest.command,
                "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
                **results,
                "cost": manifest.cost,
                "notes": manifest.notes + _failure_notes(folder, manifest),
                "versions": {"inside-ray": __version__, **packages},
                "model_revision": manifest.inputs.get(MODEL_REVISION),
            }
            folder.write_text(
                REPORT, render_page([replace(StoredRun.unfinished(folder, manifest), summary=summary)], TASKS)
            )
            folder.write_json(SUMMARY, summary)
        return Outcome(summary, track(tracking, destination, manifest, log=log) if destination.tracked else "")


def _failure_notes(folder: RunFolder, manifest: Manifest) -> list[str]:
    if not (failed := failed_rows(folder, manifest)) or manifest.settings.get("from_run"):
        return []
    return [f"The requests of {failed} rows failed. The same command, with this folder as --out, sends them again."]


def track(
    tracking: Tracking,
    destination: Destination,
    manifest: Manifest,
    parent: str | None = None,
    log: Log | None = None,
) -> str:
    """Logs the run to MLflow, once, by `log` if one is waiting to. Returns where it is, or why it is not there."""
    uri = redact(tracking_uri(tracking, destination.runs))
    with_texts = gets_texts(tracking, destination.runs)
    if manifest.mlflow_run is None:
        log = log or partial(log_run, tracking, destination.runs, destination.folder, parent=parent)
        score_tables = [] if with_texts else score_tables_of(StoredRun.unfinished(destination.folder, manifest))
        try:
            manifest.mlflow_run = log(list(map(score_table_to_json, score_tables)))
        except Exception as error:  # whatever ails the store, the results are safe in the folder
            cause = redact(first_line(error))[:200]
            return (
                f"not logged to {uri} ({cause}). Run the same command with --out {destination.folder.path} to try again"
            )
        destination.folder.save(manifest)
    return f"{uri} (run {manifest.mlflow_run}){'' if with_texts else NO_TEXTS}"
