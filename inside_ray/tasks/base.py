"""What a task is made of: stages that do the work on its rows, and what is made of its table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import pyarrow as pa

from inside_ray.components import Locate, Needs
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.records import Floats
from inside_ray.report.view import View
from inside_ray.runs.stored import StoredRun
from inside_ray.sampling.clipping import RowKey
from inside_ray.sampling.request import Bounds

Process = Callable[[pa.Table], pa.Table]  # a row that comes with a reason under `unscored` is passed on untried


class Stage(Protocol):
    """One step of the work on a batch of rows. It is sent to where it runs, and loads there."""

    worker: ClassVar[str]  # names its workers, in logs and in the run's cost

    @property
    def needs(self) -> Needs: ...

    def load(self, locate: Locate) -> Process: ...


class Bank(Protocol):
    def push(self, activations: dict[RowKey, Floats]) -> None: ...

    def count(self) -> int: ...

    def bounds(self) -> Bounds | None: ...


@dataclass(frozen=True)
class Measured:
    metrics: list[Metric]
    reasons: list[str | None]  # for each row, why it is unscored
    flags: list[bool | None] = field(default_factory=list)  # for each row, where the task gives verdicts
    more: dict[str, Any] = field(default_factory=dict)  # further mappings of summary.json, which tasks may share


Groups = Callable[[pa.Table], Iterator[tuple[str, pa.Table]]]  # rows by data set, and perhaps by a column


class Task(View, ABC):
    """What is made of a task's stored table: its metrics, and its sections of the report."""

    @abstractmethod
    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured: ...

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterable[ScoreTable]:
        """Its scores beside their labels. Each gets a finding, a ranking in the report, and a column of `table`."""
        return ()
