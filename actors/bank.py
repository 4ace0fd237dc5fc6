"""The memory bank that all sampling actors share."""

from pathlib import Path

import ray

from inside_ray.records import Floats
from inside_ray.sampling.clipping import MemoryBank, RowKey
from inside_ray.stores import write_whole


@ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)
class BankActor(MemoryBank):
    """It lives beside the driver, and writes down each push, so that its replacement holds what it held."""

    def __init__(self, size: int, percentile: float, rolling: bool, record: Path) -> None:
        super().__init__(size, percentile, rolling)
        self._record = record
        if record.exists():
            self.restore(record)

    def push(self, activations: dict[RowKey, Floats]) -> None:
        super().push(activations)
        write_whole(self._record, self.save)
