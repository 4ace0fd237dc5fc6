"""Runs stages in this process, with no Ray."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar

import pyarrow as pa

from inside_ray.config.schema import Clipping, Model
from inside_ray.sampling.clipping import MemoryBank
from inside_ray.tasks.base import Bank, Gpu, Pool, Stage
from inside_ray.tasks.placement import this_gpu
from inside_ray.tasks.runner import StageRunner


class LocalExecutor:
    has_shards: ClassVar[bool] = False

    def finds_gpu(self, model: Model) -> bool:
        if model.device == "cpu":
            return False
        from inside_ray.models.loading import device_of

        return device_of(model).type == "cuda"

    def pool(self, model: Model) -> Pool:
        """One worker, whose threads are left to PyTorch."""
        return Pool(1, threads=1, gpus=(model.gpus or 1) if self.finds_gpu(model) else 0)

    def gpu(self) -> Gpu:
        return this_gpu()

    def stream(self, batches: Iterable[pa.Table], stages: Sequence[tuple[Stage, Pool]]) -> Iterator[pa.Table]:
        runners = [StageRunner(stage) for stage, _ in stages]
        for batch in batches:
            for runner in runners:
                batch = runner(batch)
            yield batch

    def memory_bank(self, clipping: Clipping) -> AbstractContextManager[Bank]:
        return nullcontext(MemoryBank(clipping.size, clipping.percentile, clipping.rolling))
