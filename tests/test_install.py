"""The built wheel, used outside the checkout, with every connection of its Python processes watched."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[1]
# It refuses what it does not expect, so even a failing test sends nothing.
WATCH = """
import sys, threading
LOG, LOCAL, HUB = {log!r}, {local!r}, {hub!r}
thread = threading.local()

def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0] or ""
        thread.hub = ("." + host).endswith(HUB)
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = "Prometheus" if arguments[1][1] == 9090 else arguments[1][0]  # Ray Data's usage figures ask there
    else:
        return
    kind = "local" if host in LOCAL else "hub" if getattr(thread, "hub", False) else host
    with open(LOG, "a") as file:
        print(kind, file=file)
    if kind not in ("local", "hub"):
        raise PermissionError(host)

sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The dependencies are this environment's own: installing them again would take minutes."""
    home = tmp_path_factory.mktemp("installed")
    shutil.copytree(ROOT / "inside_ray", home / "source" / "inside_ray", ignore=shutil.ignore_patterns("__pycache__"))
    (home / "source" / "inside_ray" / "actors").rename(home / "source" / "actors")
    (home / "source" / "inside_ray" / "actors").symlink_to("../actors")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, home / "source")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "./source"], cwd=home, check=True)
    shutil.rmtree(home / "source")
    venv.create(home / "env", symlinks=True)
    subprocess.run([*pip, "--python", home / "env", "install", "--no-deps", *home.glob("*.whl")], check=True)
    (packages,) = home.glob("env/lib/*/site-packages")
    local = ("", "localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1", socket.gethostname())
    mirrors = [urlsplit(os.environ.get(name, "")).hostname for name in ("HF_ENDPOINT", "HTTPS_PROXY", "https_proxy")]
    hub = tuple(f".{host}" for host in ("huggingface.co", "hf.co", *filter(None, mirrors)))
    (packages / "watch.py").write_text(WATCH.format(log=str(home / "connections"), local=local, hub=hub))
    (packages / "others.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport watch\n")
    return home


def test_the_wheel_holds_every_file_of_the_package(installed):
    (package,) = installed.glob("env/lib/*/site-packages/inside_ray")

    def names(folder):
        walked = (Path(top, name) for top, _, files in os.walk(folder, followlinks=True) for name in files)
        return {path.relative_to(folder) for path in walked if path.suffix != ".pyc"}

    assert names(package) == names(ROOT / "inside_ray")


def test_eval_runs_on_its_built_in_data_and_talks_to_loopback_and_the_hub_alone(installed):
    command = ["env/bin/inside-ray", "eval", "--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--limit", "3"]
    ours = ("MLFLOW_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "RAY_USAGE_STATS_ENABLED", "PYTHONPATH")
    variables = {name: value for name, value in os.environ.items() if name not in ours}
    subprocess.run([*command, "executor=ray", "--out", "run"], cwd=installed, env=variables, check=True)
    assert json.loads((installed / "run" / "summary.json").read_text())["rows"]["scored"] == 3
    assert (installed / "runs" / "mlflow.db").is_file()
    assert set((installed / "connections").read_text().split()) == {"local", "hub"}
