"""The actors that run one stage of a replica: the shards of a model, or second models, one on each of its GPUs."""

import math
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from inside_ray.actors.runner import Advance, joined, load_stage, unheard
from inside_ray.actors.stage import WorkerDied, tuned_for_work
from inside_ray.components import Locate, Needs
from inside_ray.errors import InsideRayError, is_out_of_memory
from inside_ray.models.shards import shard_environment
from inside_ray.planning.hardware import NO_GPU, Pool
from inside_ray.tasks.base import Process, Stage

GRACE_SECONDS = 5  # for the other shards to fail too, once one has: the first error is often only another's echo


class Worker:
    """One process of a group. It recovers from nothing: a shard that did would be out of step with the others."""

    def gpu_ids(self) -> list[str]:
        return list(map(str, ray.get_gpu_ids()))

    def scratch(self) -> str:
        return tempfile.mkdtemp(prefix="shards-", dir=ray.get_runtime_context().get_temp_dir())

    def load(self, stage: Stage, locate: Locate, advance: Advance, threads: int, variables: dict[str, str]) -> None:
        os.environ.update(variables)
        with tuned_for_work(threads):
            self._process = load_stage(stage, locate, advance)
        torch = sys.modules.get("torch")
        if variables["CUDA_VISIBLE_DEVICES"] and torch and not torch.cuda.is_available():
            raise InsideRayError(NO_GPU)

    def run(self, batch: pa.Table, replies: bool = True) -> pa.Table | None:
        table = self._process(batch)
        return table if replies else None


@dataclass
class WorkerGroup:
    """A stage whose work is done in a placement group. Its workers start when needed, and again after a death."""

    stage: Stage
    pool: Pool
    placement: PlacementGroup
    locate: Locate
    advance: Advance
    host: "WorkerGroup | None" = None  # the group whose GPUs this one shares

    def __post_init__(self) -> None:
        self.gpu_ids: list[str] = []
        self._workers: list[Any] = []

    @property
    def worker(self) -> str:
        return self.stage.worker

    @property
    def needs(self) -> Needs:
        return self.stage.needs

    def load(self, locate: Locate) -> Process:
        """`locate` is this process's. The workers find their files themselves."""
        self._start()
        return self._process

    def _process(self, batch: pa.Table) -> pa.Table:
        if self.host and self.gpu_ids != sorted(self.host.gpu_ids):  # the placement group has moved to another node
            self._stop()
        if not self._workers:
            self._start()
        if self.pool.shards > 1:
            calls = [worker.run.remote(batch, rank == 0) for rank, worker in enumerate(self._workers)]
            return self._results(calls)[0]
        size = math.ceil(len(batch) / len(self._workers))
        slices = [batch.slice(start, size) for start in range(0, len(batch), size)]
        calls = [worker.run.remote(rows) for worker, rows in zip(self._workers, slices, strict=False)]
        return joined(self._results(calls))

    def _start(self) -> None:
        pool = self.pool
        # Ray lets no two actors share a GPU unless both ask for a fraction, and may then give one GPU to all the small
        # ones. So the first group holds its GPUs whole, and the others are shown them.
        count = max(pool.gpus, 1) if self.host else pool.shards
        gpus = 0 if self.host else pool.gpus // pool.shards
        named = ray.remote(type(self.worker, (Worker,), {}))
        placed = named.options(
            num_cpus=0, num_gpus=gpus, scheduling_strategy=PlacementGroupSchedulingStrategy(self.placement, 0)
        )
        self._workers = [placed.remote() for _ in range(count)]
        threads = max(1, pool.threads // count)
        calls = []
        for rank, variables in enumerate(self._environments()):
            advance = self.advance if self.host or rank == 0 else unheard  # shards do the same rows
            calls.append(self._workers[rank].load.remote(self.stage, self.locate, advance, threads, variables))
        try:
            self._results(calls)
        except BaseException:
            self._stop()
            raise

    def _environments(self) -> list[dict[str, str]]:
        if self.host:
            self.gpu_ids = sorted(self.host.gpu_ids)
            return [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in (self.gpu_ids if self.pool.gpus else [""])]
        held = self._results([worker.gpu_ids.remote() for worker in self._workers])
        self.gpu_ids = [gpu for ids in held for gpu in ids]
        visible = {"CUDA_VISIBLE_DEVICES": ",".join(self.gpu_ids)}  # NCCL needs a shard to see its peers' GPUs too
        if self.pool.shards == 1:
            return [visible]
        (folder,) = self._results([self._workers[0].scratch.remote()])
        meeting = os.path.join(folder, "meeting")
        return [visible | shard_environment(rank, self.pool.shards, meeting) for rank in range(self.pool.shards)]

    def _results(self, calls: Sequence[Any]) -> list[Any]:
        """Any failure ends all the shards, since the others would wait for the failed one for ever."""
        waiting = list(calls)
        while waiting:
            done, waiting = ray.wait(waiting)
            if _error_of(done[0]) is None:
                continue
            ended, _ = ray.wait(list(calls), num_returns=len(calls), timeout=GRACE_SECONDS)
            cause = min(filter(None, map(_error_of, ended)), key=_rank_as_cause)
            if isinstance(cause, WorkerDied) or self.pool.shards > 1:
                self._stop()
            raise cause
        return ray.get(list(calls))

    def _stop(self) -> None:
        for worker in self._workers:
            ray.kill(worker)
        self._workers = []


def _error_of(call: Any) -> BaseException | None:
    try:
        ray.get(call)
    except RayTaskError as error:
        error.cause.add_note(str(error))  # its traceback in the worker
        return error.cause
    except (RayActorError, OutOfMemoryError, ObjectLostError) as error:
        return WorkerDied(str(error))
    return None


def _rank_as_cause(error: BaseException) -> int:
    """A shard whose peer is gone reports a broken connection, which explains nothing."""
    if isinstance(error, WorkerDied):
        return 0
    return 1 if isinstance(error, InsideRayError) or is_out_of_memory(error) else 2
