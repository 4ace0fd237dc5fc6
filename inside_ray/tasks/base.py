"""What a task is made of, and what it asks of whatever carries it out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import pyarrow as pa

from inside_ray.components import Locate, Needs
from inside_ray.config.schema import Clipping, Model
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.records import Floats
from inside_ray.report.view import View
from inside_ray.runs.run import Run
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


@dataclass(frozen=True)
class Pool:
    """The workers that run a stage. Where a stream's first stage has GPUs, a later one with GPUs shares those."""

    workers: int
    threads: int  # for each worker; an actor with a fraction of a CPU would otherwise get one
    gpus: int  # for each worker
    more: int = 0  # workers that may be added while rows are waiting
    share: float = 1  # of each worker's cores, where another stage has the rest
    shards: int = 1  # the processes of each worker, which divide its threads and GPUs
    has_room: bool = False  # whether its GPUs also hold the second models of the stage that follows
    effort: float | None = None  # of the stage, beside the others', where `share` does not tell

    @property
    def most(self) -> int:
        return self.workers + self.more


@dataclass(frozen=True)
class Gpu:
    dtype: str  # the 16-bit type that suits it
    memory_gb: float


class Bank(Protocol):
    def push(self, activations: dict[RowKey, Floats]) -> None: ...

    def count(self) -> int: ...

    def bounds(self) -> Bounds | None: ...


class Executor(Protocol):
    """Runs stages: in Ray actors, or in this process."""

    @property
    def has_shards(self) -> bool:
        """Whether a worker can be several processes."""

    def finds_gpu(self, model: Model) -> bool:
        """Whether the model would run on GPUs. Raises if its settings ask for some, and there are none."""

    def pool(self, model: Model) -> Pool:
        """Workers for replicas of a model, on the device and the number of GPUs that it asks for."""

    def gpu(self) -> Gpu: ...

    def stream(self, batches: Iterable[pa.Table], stages: Sequence[tuple[Stage, Pool]]) -> Iterator[pa.Table]:
        """Each batch after all the stages, in any order."""

    def memory_bank(self, clipping: Clipping) -> AbstractContextManager[Bank]: ...


class Job(Protocol):
    """A task's rows and components, ready to run."""

    def run(self, run: Run, executor: Executor) -> None:
        """Writes the rows that the run's folder still lacks."""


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
