"""A stage in a Ray actor. Ray replays a dead actor's batch for ever, so the deaths over each are counted."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from inside_ray.actors.driver_files import DriverFiles
from inside_ray.actors.ray_internals import forget_counts, store_count, stored_count
from inside_ray.actors.runner import ADVICE, Advance, StageRunner, joined
from inside_ray.errors import InsideRayError
from inside_ray.tasks.base import Stage
from inside_ray.tasks.batches import with_extras

MOST_DEATHS = 2  # over a batch, before its rows go one by one; then over a row, before it is given up
KILLS = "it keeps killing its worker"
# PyTorch's CPU kernels are compiled for each shape of a product. By default 1,024 are kept, which takes 0.4 GB.
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128", "LRU_CACHE_CAPACITY": "128"}


class WorkerDied(Exception):
    """A process that was doing a stage's work for this one."""


class StageActor:
    def __init__(self, stage: Stage, threads: int, stream: str, files: DriverFiles, advance: Advance) -> None:
        """`stream` tells this stream's deaths from any other's."""
        self._stage = stage
        self._threads = threads
        self._stream = stream
        self._files = files
        self._advance = advance
        self._runner: StageRunner | None = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        work = self._name(batch)
        if self._runner is None:  # only now: an error in a constructor reaches the driver as mere text
            self._runner = self._load(f"{work}/loading")
        deaths = stored_count(work)
        with _attempt(work):
            table = self._runner(batch) if deaths < MOST_DEATHS else joined(self._one_by_one(self._runner, batch))
        return with_extras(table, **{f"restarts/{self._stage.worker}": deaths}) if deaths else table

    def _name(self, rows: pa.Table) -> str:
        return f"{self._stream}/{self._stage.worker}/{rows['dataset'][0]}/{rows['position'][0]}"

    def _load(self, work: str) -> StageRunner:
        if stored_count(work) > MOST_DEATHS:
            raise InsideRayError(f"workers keep dying as they load, most likely for lack of memory. {ADVICE}")
        with tuned_for_work(self._threads), _attempt(work):
            return StageRunner(self._stage, self._files.locate, self._advance)

    def _one_by_one(self, runner: StageRunner, batch: pa.Table) -> Iterator[pa.Table]:
        runner.given_up = 0
        for at in range(len(batch)):
            row = batch.slice(at, 1)
            work = f"{self._name(row)}/alone"
            if stored_count(work) >= MOST_DEATHS:
                yield runner.give_up(row, KILLS)
                continue
            with _attempt(work):
                yield from runner.in_slices(row)


def actor_for(stage: Stage) -> type[StageActor]:
    """Ray's logs, dashboard and process titles show an actor's class, so each stage gets one of its own name."""
    return type(stage.worker, (StageActor,), {})


@contextmanager
def tuned_for_work(threads: int) -> Iterator[None]:
    """Around the loading of a stage in an actor."""
    os.environ.update(KERNEL_CACHES | os.environ)
    yield
    gc.freeze()  # what is loaded stays, so the collector need not look at it again
    if torch := sys.modules.get("torch"):  # Ray gives an actor with a fraction of a CPU one thread
        torch.set_num_threads(threads)


@contextmanager
def _attempt(work: str) -> Iterator[None]:
    """Counts a death, and takes it back if the process, and any that works for it, lives to the end."""
    store_count(work, stored_count(work) + 1)
    died = False
    try:
        yield
    except WorkerDied:
        died = True
        raise
    finally:
        if not died:
            forget_counts(work)
