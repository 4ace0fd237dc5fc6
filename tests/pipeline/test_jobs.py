"""`ray job submit`, on a head started as the README says."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.nodes import free_port
from tests.tiny import PLUGINS

ROOT = Path(__file__).parents[2]
RAY = Path(sys.executable).parent / "ray"


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    """In a copy of the project, with ports and a temporary folder that no other Ray on this machine has."""
    checkout = tmp_path_factory.mktemp("checkout")
    for name in ("inside_ray", "actors", "jobs"):
        shutil.copytree(ROOT / name, checkout / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    ports = [f"--{name}={free_port()}" for name in ("port", "dashboard-port", "dashboard-agent-listen-port")]
    with tempfile.TemporaryDirectory(prefix="ray") as scratch:  # short: it holds sockets
        variables = os.environ | {"RAY_TMPDIR": scratch, "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
            variables.pop(name, None)  # as in a user's terminal, the client must find the head by itself
        command = [sys.executable, "-m", "inside_ray.pipeline.head", *ports, f"--ray-client-server-port={free_port()}"]
        with subprocess.Popen(command, cwd=checkout, env=variables) as process:
            try:
                while not Path(scratch, "ray", "ray_current_cluster").exists():
                    assert process.poll() is None
                    time.sleep(0.2)
                yield checkout, variables
            finally:
                family = psutil.Process(process.pid).children(recursive=True)
                process.terminate()
                assert psutil.wait_procs(family, timeout=60)[1] == []


@pytest.mark.parametrize("options", [[], ["--working-dir", "."]], ids=["plain", "working-dir"])
def test_a_submitted_job_keeps_its_results_where_the_head_was_started(head, options):
    checkout, variables = head
    data = ["--data", "demo-questions", "--limit", "3", f"plugins={PLUGINS / 'dice.py'}", "sampling.engine=dice"]
    command = [RAY, "job", "submit", *options, "--", "jobs/eval_all.py", *data]
    done = subprocess.run(command, cwd=checkout, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    folder = Path(done.stdout.partition("Results: ")[2].splitlines()[0])
    assert folder.parent == checkout / "runs"
    assert (checkout / "runs" / "mlflow.db").is_file()
    assert json.loads((folder / "summary.json").read_text())["rows"]["scored"] == 3
    assert "Connected to Ray cluster" in (folder / "run.log").read_text()
