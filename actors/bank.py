"""The memory bank that all sampling actors share."""

from pathlib import Path

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from inside_ray.config.schema import Clipping
from inside_ray.models.shards import on_first_shard
from inside_ray.records import Floats
from inside_ray.sampling.clipping import MemoryBank, RowKey
from inside_ray.sampling.request import Bounds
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


class SharedBank:
    """The bank's own interface, on a handle that any worker can hold. A model's shards use it as one."""

    def __init__(self, clipping: Clipping, record: Path) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        placed = BankActor.options(scheduling_strategy=here)  # type: ignore[attr-defined]
        self._actor = placed.remote(clipping.size, clipping.percentile, clipping.rolling, record)

    def push(self, activations: dict[RowKey, Floats]) -> None:
        def push() -> Floats:
            ray.get(self._actor.push.remote(activations))
            return np.empty(0)

        on_first_shard(push)

    def count(self) -> int:
        return ray.get(self._actor.count.remote())

    def bounds(self) -> Bounds | None:
        def both() -> Floats:
            bounds = ray.get(self._actor.bounds.remote())
            return np.concatenate([bounds.low, bounds.high]) if bounds else np.empty(0)

        values = on_first_shard(both)
        return Bounds(*np.split(values, 2)) if len(values) else None
