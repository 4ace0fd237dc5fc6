"""Records a finished run in MLflow: its settings, metrics, cost and files."""

import os
import re
import time
from pathlib import Path
from typing import Any

from filelock import FileLock

from inside_ray.config.schema import Tracking
from inside_ray.runs.folder import ANSWERS, CONFIG, LOG, REPORT, SUMMARIES, SUMMARY, SWEEP_RESULTS, Manifest, RunFolder
from inside_ray.stores import on_disk

MAX_PARAMETER_CHARACTERS = 6000  # MLflow's limit; config.yaml, among the run's files, has the whole value
# Not signals or weights: they are large.
_FILES = (CONFIG, SUMMARY, SWEEP_RESULTS, REPORT, LOG, ANSWERS, SUMMARIES, "thresholds.*")


def tracking_uri(settings: Tracking, runs: Path) -> str:
    return settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{runs / 'mlflow.db'}"


def open_client(uri: str) -> Any:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read as mlflow is imported
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # its own default waits for minutes
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    from mlflow import MlflowClient

    return MlflowClient(uri)


def metric_name(entry: dict[str, Any]) -> str:
    """`dataset/rule/metric/method`: MLflow's charts group by the slashes, so like stands beside like."""
    parts = (entry[key] for key in ("dataset", "rule", "metric", "method"))
    return "/".join(re.sub(r"[^\w-]", "_", part)[-80:] for part in parts if part)


def log_run(
    settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest, summary: dict[str, Any], parent: str | None
) -> str:
    """Returns MLflow's id for the run."""
    client, experiment = open_experiment(tracking_uri(settings, runs), settings.experiment)
    from mlflow.entities import Metric

    values = {f"{group}/{name}": value for group in ("rows", "cost") for name, value in summary[group].items()}
    for entry in summary["metrics"]:
        for key, suffix in (("value", ""), ("low", ".low"), ("high", ".high")):
            values[metric_name(entry) + suffix] = entry[key]
    now = int(time.time() * 1000)
    metrics = [Metric(name, value, now, 0) for name, value in values.items() if value is not None]
    for point in summary.get("history", ()):
        metrics += [Metric(f"train/{k}", value, now, int(point["step"])) for k, value in point.items() if k != "step"]

    started = now - int(summary["cost"]["seconds"] * 1000)
    tags = {"command": manifest.command} | ({"mlflow.parentRunId": parent} if parent else {})
    run = client.create_run(experiment, started, tags, folder.path.name).info.run_id
    client.log_batch(run, metrics=metrics, params=_parameters(manifest))
    _log_files(client, run, folder)
    client.set_terminated(run)
    return run


def start_parent(settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest) -> str:
    """A sweep's own run, which is open while its points are logged under it."""
    client, experiment = open_experiment(tracking_uri(settings, runs), settings.experiment)
    run = client.create_run(experiment, tags={"command": manifest.command}, run_name=folder.path.name).info.run_id
    client.log_batch(run, params=_parameters(manifest))
    return run


def end_parent(settings: Tracking, runs: Path, folder: RunFolder, run: str, summary: dict[str, Any]) -> None:
    client, failed = open_client(tracking_uri(settings, runs)), sum(bool(p["error"]) for p in summary["points"])
    client.log_metric(run, "points/failed", failed)
    client.log_metric(run, "cost/tokens_forwarded", summary["cost"]["tokens_forwarded"])
    _log_files(client, run, folder)
    client.set_terminated(run, "FAILED" if failed else "FINISHED")


def _parameters(manifest: Manifest) -> list[Any]:
    from mlflow.entities import Param

    return [Param(key, str(value)[:MAX_PARAMETER_CHARACTERS]) for key, value in manifest.settings.items()]


def _log_files(client: Any, run: str, folder: RunFolder) -> None:
    for path in (path for pattern in _FILES for path in folder.path.glob(pattern)):
        with on_disk(path) as local:
            client.log_artifact(run, str(local))


def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    def find_or_create(artifacts: str | None) -> tuple[Any, str]:
        client = open_client(uri)
        found = client.get_experiment_by_name(name)
        return client, found.experiment_id if found else client.create_experiment(name, artifacts)

    if not uri.startswith("sqlite:///"):
        return find_or_create(None)
    database = Path(uri.removeprefix("sqlite:///")).absolute()
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):  # two processes that create a fresh database at once crash
        return find_or_create((database.parent / "mlartifacts").as_uri())
