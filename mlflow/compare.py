#!/usr/bin/env python
"""Prints MLflow runs side by side: the settings in which they differ, their metrics, and `inside-ray compare`."""

import argparse
import sys
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from inside_ray.cli.messages import plain
from inside_ray.cli.stored import show_comparisons, tracked_runs
from inside_ray.config.schema import Tracking
from inside_ray.errors import InsideRayError
from inside_ray.runs.lookup import named_apart
from inside_ray.runs.store import database_of, open_client, talking_to, tracking_uri


def figure(metrics: dict[str, float], name: str) -> str:
    if name not in metrics:
        return "-"
    interval = f" [{metrics[f'{name}.low']:.3f}, {metrics[f'{name}.high']:.3f}]" if f"{name}.low" in metrics else ""
    return f"{metrics[name]:.3f}{interval}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help="runs by name (their folder's) or id; default: the two latest")
    parser.add_argument("--uri", help="default: MLFLOW_TRACKING_URI, else runs/mlflow.db")
    parser.add_argument("--experiment", default=Tracking().experiment)
    parser.add_argument(
        "--metrics", nargs="+", default=["/auroc/", "/accuracy/", "verdicts/", "cost/"], help="parts of their names"
    )
    arguments = parser.parse_args()

    try:
        uri = tracking_uri(Tracking(uri=arguments.uri), Path("runs").absolute())
        if (database := database_of(uri)) and not database.is_file():
            raise InsideRayError(f"there is no store at {database}")
        with talking_to(uri):
            client = open_client(uri)
            experiment = client.get_experiment_by_name(arguments.experiment)
            stored = client.search_runs([experiment.experiment_id])[::-1] if experiment else []
    except InsideRayError as error:
        parser.error(plain(str(error)))
    named = {key: run for run in stored for key in (run.info.run_name, run.info.run_id)}
    if missing := [name for name in arguments.runs if name not in named] or not stored:
        parser.error(f"the experiment {arguments.experiment} has no run {missing[0] if stored else ''}")
    measured = [run for run in stored if run.data.tags.get("command") != "sweep"]  # its points hold the metrics
    runs = [named[name] for name in arguments.runs] or measured[-2:]

    table = Table("", *(plain(run.info.run_name) for run in runs), box=box.SIMPLE_HEAD, show_edge=False)
    for key in sorted({key for run in runs for key in run.data.params}):
        if len(set(values := [run.data.params.get(key, "-") for run in runs])) > 1:
            table.add_row(*map(plain, [key, *values]))
    table.add_section()
    for name in sorted({name for run in runs for name in run.data.metrics if not name.endswith((".low", ".high"))}):
        if any(part in name for part in arguments.metrics):
            table.add_row(plain(name), *(figure(run.data.metrics, name) for run in runs))
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)
    try:
        with tracked_runs(Tracking(uri=arguments.uri, experiment=arguments.experiment)) as tracked:
            ours = [run.info.run_id for run in runs if "command" in run.data.tags]
            if len(ours) > 1:
                show_comparisons(named_apart([found for run_id in ours for found in tracked.named(run_id)]))
    except InsideRayError as error:
        parser.error(plain(str(error)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
