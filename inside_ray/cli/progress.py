"""One progress bar, with a rate and the time left; where the output is a job's log, a line now and then."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

LINE_SECONDS, MOST_LINE_SECONDS = 4, 60  # between lines: a hundredth of the time so far, within these
RATE_SECONDS = 600  # the rate is that of the latest stretch of this length


class Pace:
    """The rate of one activity, from its first movement: until then a model is loading."""

    def __init__(self, activity: str, done: float, total: int, now: float) -> None:
        self.activity = activity
        self.total = total
        self._marks = deque([(now, done)])

    @property
    def done(self) -> float:
        return self._marks[-1][1]

    def reach(self, done: float, now: float) -> None:
        if done > self.done:
            self._marks.append((now, done))
        while len(self._marks) > 3 and now - self._marks[2][0] > RATE_SECONDS:
            self._marks.popleft()

    def figures(self) -> str:
        if not self.total:
            return ""
        count = f"{int(self.done + 1e-3)}/{self.total} ({self.done / self.total:.1%})"
        if len(self._marks) < 3 or self._marks[-1][0] == self._marks[1][0]:
            return count
        since, before = self._marks[1]
        now, done = self._marks[-1]
        rate = (done - before) / (now - since)
        pace = f"{rate:,.1f} a second" if rate >= 1 else f"{1 / rate:,.1f} s each"
        return f"{count}, {pace}, {timedelta(seconds=round((self.total - done) / rate))} left"


class ProgressBar:
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._started = time.monotonic()
        self._task = bar.add_task("starting", total=None, figures="")
        self._pace = Pace("starting", 0, 0, self._started)

    def print(self, line: str) -> None:
        """Above the bar."""
        self._bar.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def update(self, activity: str, done: float, total: int) -> None:
        pace = self._pace
        now = time.monotonic()
        if (activity, total) != (pace.activity, pace.total) or done < pace.done:
            self._pace = pace = Pace(activity, done, total, now)
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(activity, total=total or None, figures="")
        pace.reach(done, now)
        self._bar.update(self._task, completed=done, figures=pace.figures())

    def print_lines(self, ended: threading.Event) -> None:
        seconds = 0.0
        while self._bar.disable and not ended.wait(min(max(seconds / 100, LINE_SECONDS), MOST_LINE_SECONDS)):
            seconds = time.monotonic() - self._started
            for task in self._bar.tasks:
                figures = task.fields["figures"]
                self.print(f"[{timedelta(seconds=int(seconds))}] {task.description}{figures and ': '}{figures}")


@contextmanager
def progress_bar() -> Iterator[ProgressBar]:
    # A copy of stderr, since the run sends the stream itself to its log.
    with os.fdopen(os.dup(2), "w") as terminal:
        console = Console(file=terminal, width=os.get_terminal_size(2).columns or None if terminal.isatty() else None)
        with Progress(
            *(SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}"), BarColumn(bar_width=20)),
            TextColumn("{task.fields[figures]}"),
            console=console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not console.is_terminal,
        ) as bar:
            progress = ProgressBar(bar)
            ended = threading.Event()
            printer = threading.Thread(target=progress.print_lines, args=(ended,), daemon=True)
            printer.start()
            try:
                yield progress
            finally:
                ended.set()
                printer.join()
