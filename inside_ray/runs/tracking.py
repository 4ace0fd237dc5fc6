"""Records a finished run in MLflow: its settings, metrics, cost and files."""

import re
import tempfile
import time
from pathlib import Path
from typing import Any

from inside_ray.config.schema import Tracking
from inside_ray.config.text import redact
from inside_ray.runs.folder import (
    ANSWERS,
    CONFIG,
    LOG,
    MANIFEST,
    REPORT,
    SUMMARIES,
    SUMMARY,
    SWEEP_RESULTS,
    Manifest,
    RunFolder,
)
from inside_ray.runs.scores_only import Json, copy_scores, settings_without_texts, summary_without_texts
from inside_ray.runs.store import gets_texts, open_client, open_experiment, talking_to, tracking_uri
from inside_ray.stores import on_disk

MAX_PARAMETER_CHARACTERS = 6000  # MLflow's limit; the run's config.yaml has the whole value
# Not signals or weights: they are large.
_FILES = (CONFIG, MANIFEST, SUMMARY, SWEEP_RESULTS, REPORT, ANSWERS, SUMMARIES, "thresholds.*")


def metric_name(entry: dict[str, Any]) -> str:
    """`dataset/rule/metric/method`: MLflow's charts group by the slashes."""
    names = (entry[key] for key in ("dataset", "rule", "metric", "method"))
    return "/".join(re.sub(r"[^\w-]", "_", name)[-80:] for name in names if name)


def _shared_metrics(entries: list[Json], tagger: str) -> Json:
    """A run of one data set has each figure again, under a name with neither its file's nor its tagger's.

    MLflow compares runs only by the metrics whose names they share.
    """
    datasets = {entry["dataset"] for entry in entries}
    first = min(datasets, default="")
    shared = {first: "data", f"{first} sentences": "sentences"}
    if not datasets <= shared.keys():
        return {}
    values = {}
    for entry in entries:
        method = "tagger" if entry["method"] == tagger and not entry["rule"] else entry["method"]
        values[metric_name(entry | {"dataset": shared[entry["dataset"]], "method": method})] = entry["value"]
    return values


def log_run(
    settings: Tracking, runs: Path, folder: RunFolder, score_tables: list[Json], parent: str | None = None
) -> str:
    """Returns MLflow's id for the run. `score_tables` stand in for tables that are not sent."""
    uri = tracking_uri(settings, runs)
    with_texts = gets_texts(settings, runs)
    manifest = folder.manifest()
    summary = folder.read_json(SUMMARY)
    assert manifest and summary
    if not with_texts:
        summary = summary_without_texts(summary, folder)
    tags = {"command": manifest.command} | ({"mlflow.parentRunId": parent} if parent else {})
    with talking_to(uri):
        client, experiment = open_experiment(uri, settings.experiment)
        now = int(time.time() * 1000)
        started = now - int(summary["cost"]["seconds"] * 1000)
        run = client.create_run(experiment, started, tags, folder.path.name).info.run_id
        client.log_batch(run, _metrics(summary, manifest, now), _parameters(manifest, with_texts))
        if with_texts:
            _log_files(client, run, folder)
        else:
            _log_scores(client, run, folder, manifest, score_tables)
        client.set_terminated(run)
    return run


def start_parent(settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest) -> str:
    """A sweep's own run, which is open while its points are logged under it."""
    uri = tracking_uri(settings, runs)
    tags = {"command": manifest.command}
    with talking_to(uri):
        client, experiment = open_experiment(uri, settings.experiment)
        run = client.create_run(experiment, tags=tags, run_name=folder.path.name).info.run_id
        client.log_batch(run, params=_parameters(manifest, gets_texts(settings, runs)))
    return run


def end_parent(settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest, summary: Json) -> None:
    uri = tracking_uri(settings, runs)
    run = str(manifest.mlflow_run)
    failed = sum(bool(point["error"]) for point in summary["points"])
    with talking_to(uri):
        client = open_client(uri)
        client.log_metric(run, "points/failed", failed)
        client.log_metric(run, "cost/tokens_forwarded", summary["cost"]["tokens_forwarded"])
        if gets_texts(settings, runs):
            _log_files(client, run, folder)
        else:
            _log_scores(client, run, folder, manifest, [])
        client.set_terminated(run, "FAILED" if failed else "FINISHED")


def _metrics(summary: Json, manifest: Manifest, now: int) -> list[Any]:
    from mlflow.entities import Metric

    values: Json = {}
    for group in ("rows", "verdicts", "cost"):
        values |= {f"{group}/{name}": value for name, value in summary.get(group, {}).items()}
    values |= _shared_metrics(summary["metrics"], Path(manifest.settings["tagger.name"]).name)
    for entry in summary["metrics"]:
        for key, suffix in (("value", ""), ("low", ".low"), ("high", ".high")):
            values[metric_name(entry) + suffix] = entry[key]
    metrics = [Metric(name, value, now, 0) for name, value in values.items() if value is not None]
    for point in summary.get("history", ()):
        step = int(point["step"])
        metrics += [Metric(f"train/{key}", point[key], now, step) for key in point if key != "step"]
    return metrics


def _parameters(manifest: Manifest, with_texts: bool) -> list[Any]:
    from mlflow.entities import Param

    settings = manifest.settings if with_texts else settings_without_texts(manifest.settings)
    return [Param(key, str(value)[:MAX_PARAMETER_CHARACTERS]) for key, value in settings.items()]


def _log_scores(client: Any, run: str, folder: RunFolder, manifest: Manifest, tables: list[Json]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy_scores(folder, manifest, tables, RunFolder(scratch))
        client.log_artifacts(run, scratch)


def _log_files(client: Any, run: str, folder: RunFolder) -> None:
    for path in (path for pattern in _FILES for path in folder.path.glob(pattern)):
        with on_disk(path) as local:
            client.log_artifact(run, str(local))
    if (log := folder.path / LOG).exists():  # still open, so libraries' warnings have URIs whole
        client.log_text(run, redact(log.read_bytes().decode(errors="replace")), LOG)
