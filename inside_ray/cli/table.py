"""`table`: finished runs as one table, to paste into a paper or to read in a spreadsheet."""

import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from inside_ray.cli.messages import Messages, plain
from inside_ray.cli.places import base_folder
from inside_ray.config.schema import Config
from inside_ray.report.table import FORMATS
from inside_ray.runs.folder import MANIFEST
from inside_ray.runs.lookup import TrackedRuns, named_apart, runs_in
from inside_ray.runs.store import tracking_uri
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.columns import columns_of


def table(arguments: Namespace, config: Config) -> None:
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    uri = tracking_uri(config.tracking, base_folder() / "runs")
    metric = arguments.metric.lower()
    messages = Messages()

    def warn(warning: str) -> None:
        messages.say([f"Warning: {warning}"])

    with tempfile.TemporaryDirectory() as scratch:
        tracked = TrackedRuns(uri, config.tracking.experiment, Path(scratch))
        runs: list[StoredRun] = []
        for name in config.data.sources:
            if "://" in name or Path(name, MANIFEST).is_file():
                runs += runs_in(name, warn)
            else:
                runs += tracked.named(name)
        columns = columns_of(named_apart(runs), metric, arguments.rule, warn)
    lines = FORMATS[arguments.format](metric, columns, arguments.transpose).split("\n")
    sys.stdout.write("\n".join(map(plain, lines)))
