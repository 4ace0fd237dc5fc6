"""What is settled, or begun, before Ray is imported."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from inside_ray.components import MODEL_REVISION
from inside_ray.runs.folder import Manifest

_WEIGHTS = ["model.safetensors", "model-*.safetensors"]


def has_cluster() -> bool:
    """Whether the user has one. Importing Ray takes a second, so that waits for a sign of one."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        return True
    named = os.environ.get("RAY_ADDRESS")
    if named == "local" or not (named or any(one.info["name"] == "raylet" for one in psutil.process_iter(["name"]))):
        return False
    from inside_ray.pipeline.session import find_cluster

    return find_cluster() is not None


def fetch_meanwhile(manifest: Manifest) -> None:
    """Downloads the run's language model while Ray and its workers start. A worker waits for the hub's file lock."""
    settings = manifest.settings
    name, revision = settings.get("model.reader") or settings["model.name"], manifest.inputs.get(MODEL_REVISION)
    if revision is None or settings["from_run"] or Path(name).is_dir():
        return
    from huggingface_hub import snapshot_download

    def fetch() -> None:
        with suppress(Exception):  # the worker meets the same fault, and reports it
            snapshot_download(name, revision=revision, allow_patterns=_WEIGHTS)

    threading.Thread(target=fetch, daemon=True).start()
