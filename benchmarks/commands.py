"""Runs an inside-ray command on a Ray of its own, and watches its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Watched:
    seconds: float
    cost: dict[str, float]
    saved: list[tuple[float, int]]  # when each batch was, and its rows
    peak_gb: dict[str, float]  # of the driver, and of each kind of actor

    def steady_seconds(self, skipped: int) -> float:
        """For one row, once the first batches are saved."""
        return (self.saved[-1][0] - self.saved[skipped - 1][0]) / sum(rows for _, rows in self.saved[skipped:])


def watch(*arguments: object, cpus: int | None = None) -> Watched:
    variables = {"RAY_ADDRESS": "local"} | ({"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": cpus})} if cpus else {})
    with tempfile.TemporaryDirectory() as scratch:
        run, peaks, started = Path(scratch, "run"), {}, time.perf_counter()
        own = ("--out", run, f"tracking.uri=sqlite:///{scratch}/mlflow.db")
        command = [sys.executable, "-m", "inside_ray", *map(str, (*arguments, *own))]
        driver = psutil.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in (driver, *driver.children(recursive=True)):
                    title = " ".join(process.cmdline()[:1])
                    kinds = [kind for kind in ("Sampler", "Scorer") if f"{kind}Actor" in title]
                    for kind in ["driver"] if process is driver else kinds:
                        peaks[kind] = max(peaks.get(kind, 0), process.memory_info().rss / 1e9)
            time.sleep(0.5)
        seconds = time.perf_counter() - started
        saved = sorted((path.stat().st_mtime, pq.read_metadata(path).num_rows) for path in run.glob("answers/part-*"))
        return Watched(seconds, json.loads((run / "summary.json").read_bytes())["cost"], saved, peaks)
