"""Jobs on three nodes, with data and results on a real S3 server, and a real MLflow server."""

import os
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from inside_ray.pipeline.privacy import environment
from inside_ray.runs.store import open_client
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import located
from tests.conftest import Home
from tests.nodes import free_port, kill_with_children, three_nodes

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="needs seaweedfs' weed on PATH")
ROOT, SCRIPTS = Path(__file__).parents[2], Path(sys.executable).parent
SECRET = "a-secret-key"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("home"))


@contextmanager
def server(command, folder, ready):
    with psutil.Popen(command, cwd=folder) as process:
        try:
            for _ in range(600):
                with suppress(OSError):
                    urllib.request.urlopen(ready).close()
                    break
                assert process.poll() is None
                time.sleep(0.2)
            yield
        finally:
            kill_with_children(process)


@pytest.fixture(scope="module")
def submit(home):
    s3, tracking, jobs = (f"http://127.0.0.1:{free_port()}" for _ in range(3))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    ports |= {"s3.port": s3.rpartition(":")[2], "s3.port.iceberg": 0}
    weed = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-master.telemetry=false"]
    weed += ["-master.volumeSizeLimitMB=64", "-volume.max=50", *(f"-{name}={port}" for name, port in ports.items())]
    variables = {
        "AWS_ENDPOINT_URL": s3,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
        "MLFLOW_TRACKING_URI": tracking,
        "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
    }

    def run(script, *arguments):
        command = ["ray", "job", "submit", "--", ROOT / "jobs" / script, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | {"RAY_ADDRESS": jobs}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    with (
        environment(variables),
        server(weed, home.path, f"{s3}/status"),
        server([ROOT / "mlflow" / "serve.sh", "--port", tracking.rpartition(":")[2]], home.path, f"{tracking}/health"),
        three_nodes(include_dashboard=True, dashboard_port=int(jobs.rpartition(":")[2])),
    ):
        located("s3://bucket").fs.mkdir("bucket")
        yield run


def test_three_nodes_give_the_rows_of_one_worker_and_log_them(home, submit, llama_folder):
    data = "question,answer\n" + "".join(f"Who is {n}?,Ann\n" for n in range(60))
    located("s3://bucket/quiz.csv").write_text(data)
    settings = ("--model", llama_folder, "--data", "s3://bucket/quiz.csv", "clipping.source=bank", "sampling.k=3")
    submit("eval_all.py", *settings, "batch_size=5", "max_workers=2", "--out", "s3://bucket/many")
    assert home.run("eval", *settings, "workers=1", "--out", "one") == 0
    many = StoredRun.open("s3://bucket/many")
    pd.testing.assert_frame_equal(many.table("answers").to_pandas(), home.table("one"), atol=1e-4, rtol=0)
    logged = open_client(os.environ["MLFLOW_TRACKING_URI"]).get_run(many.folder.manifest().mlflow_run)
    assert logged.data.metrics["rows/scored"] == 60
    assert not [path for path in many.folder.path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert home.run("eval", "--from", "s3://bucket/many", "sampling.k=2", "--out", "s3://bucket/again") == 0
    assert home.run("report", "s3://bucket/many", "s3://bucket/again") == 0


def test_a_tagger_is_trained_on_two_nodes_into_the_store_and_used_from_there(home, submit, encoder_folder):
    data = ("--data", "demo-dialogues", "workers=2", "train.steps=2", "train.checkpoint_steps=1")
    submit("train.py", "tagger", "--model", encoder_folder, *data, "--out", "s3://bucket/tagger")
    assert home.run("tag", "demo-dialogues", "--tagger", "s3://bucket/tagger", "--limit", 4, "--out", "tagged") == 0
    assert home.summary("tagged")["rows"]["scored"] == 4
