"""Chooses a run's executor, and starts it. Ray is imported only if it is needed."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from inside_ray.components import MODEL_REVISION
from inside_ray.pipeline.executor import Executor, LocalExecutor
from inside_ray.planning.plan import Plan
from inside_ray.runs.folder import Manifest
from inside_ray.runs.run import Run

FEW_ROWS = 64  # on one machine, Ray's start would be much of such a job's time
_WEIGHTS = ["model.safetensors", "model-*.safetensors"]


@contextmanager
def executor_for(plan: Plan, run: Run) -> Iterator[Executor]:
    if not needs_ray(plan):
        yield LocalExecutor()
        return
    run.progress.update("starting Ray", 0, 0)
    if not has_cluster():  # the workers will be on this machine
        _fetch_meanwhile(run.manifest)
    from inside_ray.pipeline.ray_executor import RayExecutor
    from inside_ray.pipeline.resources import Cluster, Scale
    from inside_ray.pipeline.session import ray_session, send_by_value

    send_by_value(plan.plugins)
    with ray_session():
        yield RayExecutor(Cluster(Scale(plan.config.workers, plan.config.max_workers)))


def needs_ray(plan: Plan) -> bool:
    """A model goes to the user's cluster however small the job is: the GPUs may be there."""
    config = plan.config
    if config.executor != "auto":
        return config.executor == "ray"
    if plan.plugins:  # one may crash its process
        return True
    if plan.rescoring:
        return plan.rescoring.scorers.workers > 1
    assert plan.scan
    rows = plan.scan.questions.count + plan.scan.summaries.count
    counts = config.workers, config.max_workers, config.model.shards, config.model.gpus
    return rows > FEW_ROWS or any((count or 1) > 1 for count in counts) or has_cluster()


def has_cluster() -> bool:
    """Whether the user has one. Importing Ray takes a second, so that waits for a sign of one."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        return True
    named = os.environ.get("RAY_ADDRESS")
    processes = (process.info["name"] for process in psutil.process_iter(["name"]))
    if named == "local" or not (named or "raylet" in processes):
        return False
    from inside_ray.pipeline.session import find_cluster

    return find_cluster() is not None


def _fetch_meanwhile(manifest: Manifest) -> None:
    """Downloads the run's language model while Ray and its workers start. A worker waits for the hub's file lock."""
    settings = manifest.settings
    name = settings.get("model.reader") or settings["model.name"]
    revision = manifest.inputs.get(MODEL_REVISION)
    if revision is None or settings["from_run"] or Path(name).is_dir():
        return
    from huggingface_hub import snapshot_download

    def fetch() -> None:
        with suppress(Exception):  # the worker meets the same fault, and reports it
            snapshot_download(name, revision=revision, allow_patterns=_WEIGHTS)

    threading.Thread(target=fetch, daemon=True).start()
