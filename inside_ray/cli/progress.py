"""One progress bar; where the output is a job's log, a line now and then."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeRemainingColumn,
)

LINE_SECONDS = 20


class ProgressBar:
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("starting", total=None)
        self._printed = 0.0

    def print(self, line: str) -> None:
        """Above the bar."""
        self._bar.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def update(self, activity: str, done: int, total: int) -> None:
        task = self._bar.tasks[0]
        if task.total != total or done < task.completed:
            self._bar.reset(self._task, total=total, completed=done)
        self._bar.update(self._task, description=activity)
        self._bar.advance(self._task, done - task.completed)
        if self._bar.disable and time.monotonic() - self._printed > LINE_SECONDS:
            self._printed = time.monotonic()
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            self._bar.console.print(f"{activity}: {done}/{total}{left}", markup=False)


@contextmanager
def progress_bar() -> Iterator[ProgressBar]:
    # A copy of stderr, since the run sends the stream itself to its log.
    with os.fdopen(os.dup(2), "w") as terminal:
        console = Console(file=terminal, width=os.get_terminal_size(2).columns or None if terminal.isatty() else None)
        columns = (SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn())
        with Progress(
            *columns,
            TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=3600,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not console.is_terminal,
        ) as bar:
            yield ProgressBar(bar)
