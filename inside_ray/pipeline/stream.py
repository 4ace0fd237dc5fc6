"""Streams batches through stages and into a table, and keeps the run's progress and cost."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa

from inside_ray.actors.runner import Stages
from inside_ray.pipeline.executor import Executor
from inside_ray.runs import tables
from inside_ray.runs.folder import SIGNALS, RunFolder
from inside_ray.runs.run import Progress, Run
from inside_ray.tasks.answers.signals import signals_of
from inside_ray.tasks.batches import extras_of


@dataclass(frozen=True)
class TableWriter:
    """Writes a Parquet file for each batch."""

    folder: RunFolder
    table: str
    schema: pa.Schema
    datasets: Sequence[str]
    extra: Sequence[str]  # the data's other columns, which are carried through
    with_signals: bool = False  # those go in first, and count once their batch is in too

    def open(self) -> set[tuple[str, int]]:
        """The rows that an earlier try finished."""
        self.folder.start_table(self.table, tables.empty(self.schema, self.extra))
        return self.folder.done(self.table)

    def write(self, batch: pa.Table) -> None:
        """The file is named by its first row, so that the files list in the data's order."""
        dataset = self.datasets.index(batch["dataset"][0].as_py())
        name = f"{dataset:03d}-{batch['position'][0].as_py():09d}"
        if self.with_signals:
            self.folder.write_batch(SIGNALS, name, signals_of(batch))
        self.folder.write_batch(self.table, name, tables.finished(batch, self.schema, self.extra))


class Meter:
    """Shows the rows that are saved, or the work that is done if that is more."""

    def __init__(self, progress: Progress, activity: str, done: int, total: int) -> None:
        self._progress = progress
        self._activity = activity
        self._total = total
        self._saved = self._worked = float(done)
        self._lock = threading.Lock()  # an executor may report from a thread
        progress.update("loading", done, total)

    def advance(self, worked: float = 0, saved: int = 0) -> None:
        """By rows. A batch that is done twice is counted twice, up to the total."""
        with self._lock:
            self._worked += worked
            self._saved += saved
            done = max(self._saved, min(self._worked, self._total))
            self._progress.update(self._activity, done, self._total)


def stream_rows(
    run: Run,
    executor: Executor,
    batches: Iterable[pa.Table],
    stages: Stages,
    meter: Meter,
    writer: TableWriter | None = None,
) -> None:
    with closing(executor.stream(batches, stages, meter.advance)) as finished:
        for batch in finished:
            costs, notes = extras_of(batch)
            for note in notes:
                run.note(note)
            run.spend(**costs)
            if writer:
                writer.write(batch)
            meter.advance(saved=len(batch))
