"""`table`: finished runs as one table, to paste into a paper or to read in a spreadsheet."""

import sys
from argparse import Namespace

from inside_ray.cli.messages import plain
from inside_ray.cli.stored import tracked_runs, warn
from inside_ray.config.schema import Config
from inside_ray.report.table import FORMATS
from inside_ray.runs.lookup import named_apart
from inside_ray.tasks.columns import columns_of


def table(arguments: Namespace, config: Config) -> None:
    metric = arguments.metric.lower()
    with tracked_runs(config.tracking) as tracked:
        runs = [run for name in config.data.sources for run in tracked.find(name, warn)]
        columns = columns_of(named_apart(runs), metric, arguments.rule, warn)
    lines = FORMATS[arguments.format](metric, columns, arguments.transpose).split("\n")
    sys.stdout.write("\n".join(map(plain, lines)))
