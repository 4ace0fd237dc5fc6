"""What runs stages, and the executor that does so in this process, with no Ray."""

from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

import pyarrow as pa

from inside_ray.actors.runner import Advance, StageRunner, Stages, shares_of
from inside_ray.config.schema import Clipping
from inside_ray.planning.hardware import Hardware, ThisMachine
from inside_ray.sampling.clipping import MemoryBank
from inside_ray.tasks.base import Bank

Stream = Generator[pa.Table, None, None]  # closing it ends its workers


class Executor(Protocol):
    hardware: Hardware

    def stream(self, batches: Iterable[pa.Table], stages: Stages, advance: Advance) -> Stream:
        """Each batch after all the stages, in any order. `advance` hears of the work meanwhile."""

    def memory_bank(self, clipping: Clipping) -> AbstractContextManager[Bank]: ...


class LocalExecutor:
    hardware: Hardware = ThisMachine()

    def stream(self, batches: Iterable[pa.Table], stages: Stages, advance: Advance) -> Stream:
        shares = shares_of(advance, stages)
        runners = [StageRunner(stage, str, share) for (stage, _), share in zip(stages, shares, strict=True)]
        for batch in batches:
            for runner in runners:
                batch = runner(batch)
            yield batch

    def memory_bank(self, clipping: Clipping) -> AbstractContextManager[Bank]:
        return nullcontext(MemoryBank(clipping.size, clipping.percentile, clipping.rolling))
