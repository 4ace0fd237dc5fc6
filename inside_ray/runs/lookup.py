"""Finished runs by what users call them: a folder, a sweep's folder, or a name in MLflow."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inside_ray.config.load import build_config, read_settings, without_stored_secrets
from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError
from inside_ray.runs.folder import ANSWERS, CONFIG, MANIFEST, SUMMARIES, SUMMARY, SWEEP_RESULTS, RunFolder
from inside_ray.runs.scores_only import SCORE_TABLES, SCORES, score_tables_from_json
from inside_ray.runs.store import StoreError, database_of, open_client, talking_to
from inside_ray.runs.stored import StoredRun


def runs_in(path: str, warn: Callable[[str], None]) -> list[StoredRun]:
    """The run in a folder, or the finished points of the sweep in it."""
    folder = RunFolder(path)
    manifest = folder.manifest()
    if manifest is None or manifest.command != "sweep":
        return [StoredRun.open(path)]
    if (results := folder.read_json(SWEEP_RESULTS)) is None:
        raise InsideRayError(f"{path} is not finished. Run its command again first")
    runs = []
    for point in results["points"]:
        if point["error"]:
            warn(f"{path}/{point['folder']} failed, and is left out: {point['error']}")
        else:
            runs.append(StoredRun.open(folder.path / point["folder"]))
    if not runs:
        raise InsideRayError(f"every point of the sweep {path} failed")
    return runs


@dataclass(frozen=True)
class TrackedRuns:
    """An MLflow store's runs. Their files are fetched into `scratch`."""

    uri: str
    experiment: str
    scratch: Path

    def find(self, name: str, warn: Callable[[str], None]) -> list[StoredRun]:
        """In the folder of this name, or else in the store."""
        is_folder = "://" in name or Path(name, MANIFEST).is_file()
        return runs_in(name, warn) if is_folder else self.named(name)

    def named(self, name: str) -> list[StoredRun]:
        """The latest run with this name or id, or a sweep's points; else an experiment's runs."""
        missing = f"{name} is no run folder, and no run or experiment in {redact(self.uri)}"
        if (database := database_of(self.uri)) and not database.is_file():
            raise InsideRayError(missing)  # opening it would make one
        try:
            with talking_to(self.uri):
                runs = self._find(open_client(self.uri), name)
        except StoreError as error:
            raise InsideRayError(f"cannot read {name} from {redact(self.uri)}: {error}") from error
        if not runs:
            raise InsideRayError(missing)
        return runs

    def _find(self, client: Any, name: str) -> list[StoredRun]:
        stored = _runs_of(client, self.experiment)
        named = [run for run in stored if name in (run.info.run_name, run.info.run_id)]
        if named:
            parent = named[-1].info.run_id
            points = [run for run in stored if run.data.tags.get("mlflow.parentRunId") == parent]
            chosen = [named[-1], *points]
        else:
            chosen = _runs_of(client, name)
        return [self._fetch(client, run) for run in chosen if run.data.tags["command"] != "sweep"]

    def _fetch(self, client: Any, run: Any) -> StoredRun:
        folder = RunFolder(path := self.scratch / run.info.run_id)
        path.mkdir(exist_ok=True)
        for artifact in client.list_artifacts(run.info.run_id):
            if artifact.path in (CONFIG, MANIFEST, SUMMARY, SCORE_TABLES, SCORES, ANSWERS, SUMMARIES):
                client.download_artifacts(run.info.run_id, artifact.path, str(path))
        if (summary := folder.read_json(SUMMARY)) is None:
            raise InsideRayError(f"the MLflow run {run.info.run_name} has no {SUMMARY} among its artifacts")
        config = build_config(without_stored_secrets(read_settings(path / CONFIG)))
        stored = folder.read_json(SCORE_TABLES)
        score_tables = score_tables_from_json(stored["score_tables"]) if stored else None
        return StoredRun(run.info.run_name, folder, config, summary, score_tables)


def _runs_of(client: Any, name: str) -> list[Any]:
    """Those that inside-ray logged in an experiment, oldest first, but for any that broke off."""
    if not (experiment := client.get_experiment_by_name(name)):
        return []
    page = client.search_runs([experiment.experiment_id])
    runs = list(page)
    while page.token:
        page = client.search_runs([experiment.experiment_id], page_token=page.token)
        runs += page
    ours = (run for run in runs[::-1] if "command" in run.data.tags)
    return [run for run in ours if run.info.status != "RUNNING" or run.data.tags["command"] == "sweep"]


def named_apart(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Runs that share a name are numbered, in their order."""
    totals = Counter(run.name for run in runs)
    seen = Counter[str]()
    renamed = []
    for run in runs:
        seen[run.name] += 1
        number = f" ({seen[run.name]})" if totals[run.name] > 1 else ""
        renamed.append(replace(run, name=run.name + number))
    return renamed
