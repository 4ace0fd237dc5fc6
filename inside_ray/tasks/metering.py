"""Moves a run's progress while batches are still with the workers, which write what they have done on a tally."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from inside_ray.components import Locate
from inside_ray.progress import listening
from inside_ray.runs.run import Progress
from inside_ray.tasks.base import Executor, Pool, Process, Stage

TICK_SECONDS = 0.5
LEAST_WEIGHT = 0.05  # of a stage whose workers reserve nothing
LOADED = 1e-4  # rows: the first sign of life on a tally


class Tally(Protocol):
    """Rows' worth of work. It is sent to the workers with their stage."""

    def add(self, rows: float) -> None: ...

    def read(self) -> float: ...


class LocalTally:
    def __init__(self) -> None:
        self._rows = 0.0

    def add(self, rows: float) -> None:
        self._rows += rows

    def read(self) -> float:
        return self._rows


class Meter:
    """Stands between a job and the run's progress. A job counts the rows that are saved; this adds those under way."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._lock = progress, threading.Lock()
        self._activity, self._shown, self._total = "", 0.0, 0
        self._follower: tuple[threading.Thread, threading.Event] | None = None

    def update(self, activity: str, done: float, total: int) -> None:
        with self._lock:
            self._activity, self._total = activity, total
            self._shown = max(done, self._shown) if self._follower else done
            self._progress.update(activity, self._shown, total)

    @contextmanager
    def following(self, tally: Tally) -> Iterator[None]:
        ended, before = threading.Event(), self._shown

        def follow() -> None:
            while not ended.wait(TICK_SECONDS):
                work = tally.read()
                with self._lock:  # a batch that is done twice is counted twice
                    self._shown = max(self._shown, min(before + work, self._total))
                    self._progress.update(self._activity if work else "loading", self._shown, self._total)

        self._follower = threading.Thread(target=follow, daemon=True), ended
        self._follower[0].start()
        with closing(self):
            yield

    def close(self) -> None:
        """Stops reading the tally. A job that fails leaves its stream open, and Ray's tally ends with Ray."""
        if self._follower:
            thread, ended = self._follower
            ended.set()
            thread.join()
            self._follower = None


@dataclass(frozen=True)
class MeteredExecutor:
    """An executor like the one that it wraps."""

    executor: Executor
    meter: Meter
    new_tally: Callable[[], AbstractContextManager[Tally]]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.executor, name)

    def stream(self, batches: Iterable[pa.Table], stages: Sequence[tuple[Stage, Pool]]) -> Iterator[pa.Table]:
        """A stage's share of the work is taken to be its share of the workers' cores, unless its pool says."""
        weights = [pool.effort or max(pool.share, LEAST_WEIGHT) for _, pool in stages]
        with self.new_tally() as tally, self.meter.following(tally):
            metered: list[tuple[Any, Pool]] = [
                (_MeteredStage(stage, tally, weight / sum(weights)), pool)
                for (stage, pool), weight in zip(stages, weights, strict=True)
            ]
            yield from self.executor.stream(batches, metered)


@dataclass(frozen=True)
class _MeteredStage:
    stage: Stage
    tally: Tally
    weight: float

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "stage"), name)  # it has none while it is being unpickled

    def load(self, locate: Locate) -> Process:
        process = self.stage.load(locate)
        self.tally.add(LOADED)

        def metered(batch: pa.Table) -> pa.Table:
            counter = _Counter(self.tally, len(batch) * self.weight)
            with listening(counter.reach):
                done = process(batch)
            counter.reach(1)
            return done

        return metered


class _Counter:
    """Adds one batch to the tally, a few times a second."""

    def __init__(self, tally: Tally, worth: float) -> None:
        self._tally, self._worth = tally, worth
        self._share, self._due = 0.0, 0.0

    def reach(self, share: float) -> None:
        if share > self._share and (share == 1 or time.monotonic() >= self._due):
            self._tally.add((share - self._share) * self._worth)
            self._share, self._due = share, time.monotonic() + TICK_SECONDS / 2
