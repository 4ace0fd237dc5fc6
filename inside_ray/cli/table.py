"""`table`: finished runs as one table, to paste into a paper or to read in a spreadsheet."""

import re
import sys
from argparse import Namespace

from inside_ray.cli.messages import plain
from inside_ray.cli.stored import tracked_runs, warn
from inside_ray.config.schema import Config
from inside_ray.report.table import AUROC, FORMATS
from inside_ray.runs.lookup import named_apart
from inside_ray.tasks.columns import columns_of


def table(arguments: Namespace, config: Config) -> None:
    typed = ",".join(arguments.metric or [AUROC]).lower()
    metrics = list(dict.fromkeys(re.split(",(?! )", typed)))  # a task's measure is named like `auroc, QA`
    with tracked_runs(config.tracking) as tracked:
        runs = [run for name in config.data.sources for run in tracked.find(name, warn)]
        columns = columns_of(named_apart(runs), metrics, arguments.rule, arguments.against, warn)
    lines = FORMATS[arguments.format](columns, arguments.transpose).split("\n")
    sys.stdout.write("\n".join(map(plain, lines)))
