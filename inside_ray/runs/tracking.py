"""Records a finished run in MLflow: its settings, metrics, cost and files."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inside_ray.config.load import Settings
from inside_ray.config.schema import Tracking
from inside_ray.config.text import redact
from inside_ray.runs.folder import ANSWERS, CONFIG, LOG, REPORT, SUMMARIES, SUMMARY, SWEEP_RESULTS, Manifest, RunFolder
from inside_ray.runs.scores_only import SCORE_TABLES, SCORES, Json, copy_scores, settings_without_texts
from inside_ray.runs.store import gets_texts, open_client, open_experiment, talking_to, tracking_uri
from inside_ray.stores import on_disk

MAX_PARAMETER_CHARACTERS = 6000  # MLflow's limit; config.yaml, among the run's files, has the whole value
# Not signals or weights: they are large.
_FILES = (CONFIG, SUMMARY, SWEEP_RESULTS, REPORT, ANSWERS, SUMMARIES, "thresholds.*")
_FILES_WITHOUT_TEXTS = (CONFIG, SUMMARY, SWEEP_RESULTS, SCORE_TABLES, SCORES)


@dataclass(frozen=True)
class _Sent:
    """All that a store gets of a run."""

    settings: Settings
    folder: RunFolder
    files: tuple[str, ...]
    log: str | None = None


def metric_name(entry: dict[str, Any]) -> str:
    """`dataset/rule/metric/method`: MLflow's charts group by the slashes, so like stands beside like."""
    parts = (entry[key] for key in ("dataset", "rule", "metric", "method"))
    return "/".join(re.sub(r"[^\w-]", "_", part)[-80:] for part in parts if part)


def log_run(
    settings: Tracking, runs: Path, folder: RunFolder, score_tables: list[Json], parent: str | None = None
) -> str:
    """Returns MLflow's id for the run. `score_tables` stand in for the tables, where those are not sent."""
    uri, manifest = tracking_uri(settings, runs), folder.manifest()
    assert manifest
    with talking_to(uri), _sent(settings, runs, folder, manifest, score_tables) as sent:
        client, experiment = open_experiment(uri, settings.experiment)
        summary, now = sent.folder.read_json(SUMMARY), int(time.time() * 1000)
        assert summary
        started = now - int(summary["cost"]["seconds"] * 1000)
        tags = {"command": manifest.command} | ({"mlflow.parentRunId": parent} if parent else {})
        run = client.create_run(experiment, started, tags, folder.path.name).info.run_id
        client.log_batch(run, metrics=_metrics(summary, now), params=_parameters(sent.settings))
        _log_files(client, run, sent)
        client.set_terminated(run)
    return run


def start_parent(settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest) -> str:
    """A sweep's own run, which is open while its points are logged under it."""
    uri = tracking_uri(settings, runs)
    with talking_to(uri), _sent(settings, runs, folder, manifest, []) as sent:
        client, experiment = open_experiment(uri, settings.experiment)
        run = client.create_run(experiment, tags={"command": manifest.command}, run_name=folder.path.name).info.run_id
        client.log_batch(run, params=_parameters(sent.settings))
    return run


def end_parent(settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest, summary: dict[str, Any]) -> None:
    uri, run = tracking_uri(settings, runs), str(manifest.mlflow_run)
    failed = sum(bool(point["error"]) for point in summary["points"])
    with talking_to(uri), _sent(settings, runs, folder, manifest, []) as sent:
        client = open_client(uri)
        client.log_metric(run, "points/failed", failed)
        client.log_metric(run, "cost/tokens_forwarded", summary["cost"]["tokens_forwarded"])
        _log_files(client, run, sent)
        client.set_terminated(run, "FAILED" if failed else "FINISHED")


@contextmanager
def _sent(
    settings: Tracking, runs: Path, folder: RunFolder, manifest: Manifest, score_tables: list[Json]
) -> Iterator[_Sent]:
    if gets_texts(settings, runs):
        path = folder.path / LOG  # still open, so other libraries' warnings have their URIs whole
        log = redact(path.read_bytes().decode(errors="replace")) if path.exists() else None
        yield _Sent(manifest.settings, folder, _FILES, log)
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy_scores(folder, manifest, score_tables, copy := RunFolder(scratch))
        yield _Sent(settings_without_texts(manifest.settings), copy, _FILES_WITHOUT_TEXTS)


def _metrics(summary: dict[str, Any], now: int) -> list[Any]:
    from mlflow.entities import Metric

    values = {f"{group}/{name}": value for group in ("rows", "cost") for name, value in summary[group].items()}
    for entry in summary["metrics"]:
        for key, suffix in (("value", ""), ("low", ".low"), ("high", ".high")):
            values[metric_name(entry) + suffix] = entry[key]
    metrics = [Metric(name, value, now, 0) for name, value in values.items() if value is not None]
    for point in summary.get("history", ()):
        metrics += [Metric(f"train/{k}", value, now, int(point["step"])) for k, value in point.items() if k != "step"]
    return metrics


def _parameters(settings: Settings) -> list[Any]:
    from mlflow.entities import Param

    return [Param(key, str(value)[:MAX_PARAMETER_CHARACTERS]) for key, value in settings.items()]


def _log_files(client: Any, run: str, sent: _Sent) -> None:
    for path in (path for pattern in sent.files for path in sent.folder.path.glob(pattern)):
        with on_disk(path) as local:
            client.log_artifact(run, str(local))
    if sent.log is not None:
        client.log_text(run, sent.log, LOG)
