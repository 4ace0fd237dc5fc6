"""Starts Ray so that it talks to this machine alone. Users' prompts are private."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REAL_HOME = "INSIDE_RAY_REAL_HOME"
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # a `ray start` head reports once even with stats off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the node's address is then loopback
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


@contextmanager
def private_environment() -> Iterator[dict[str, str]]:
    """Variables for a Ray head. Its workers get the real home back, from `REAL_HOME`.

    A head asks the cloud metadata addresses where it runs, unless its home holds this file.
    """
    with tempfile.TemporaryDirectory(prefix="inside-ray-home-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        yield {**_QUIET, "HOME": home, REAL_HOME: os.environ.get(REAL_HOME, str(Path.home()))}


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
