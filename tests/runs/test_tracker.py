import subprocess
import sys
import time

import psutil

from inside_ray.runs.store import open_client

CODE = """
import multiprocessing, pathlib, time
from inside_ray.config.schema import Tracking
from inside_ray.runs.folder import RunFolder
from inside_ray.runs.tracker import tracker
with tracker(Tracking(), pathlib.Path.cwd(), RunFolder("run")):
    print(multiprocessing.active_children()[0].pid, flush=True)
    time.sleep(600)
"""


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_leaves_a_whole_database_and_no_process(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with subprocess.Popen([sys.executable, "-c", CODE], cwd=tmp_path, stdout=subprocess.PIPE) as run:
        logger = psutil.Process(int(run.stdout.readline()))
        try:
            until((tmp_path / "mlflow.db").exists)
        finally:
            run.kill()
    until(lambda: has_ended(logger))
    assert open_client(f"sqlite:///{tmp_path}/mlflow.db").get_experiment_by_name("inside-ray")
