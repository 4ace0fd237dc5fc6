"""Runs stages in pools of Ray actors, with Ray Data streaming the batches through them."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import pyarrow as pa
import ray
import ray.data

from inside_ray.actors.bank import SharedBank
from inside_ray.actors.driver_files import DriverFiles
from inside_ray.actors.ray_internals import autoscales, forget_counts, limit_unsaved_batches
from inside_ray.actors.replica import ReplicaActor, replicas_wanted
from inside_ray.actors.stage import actor_for
from inside_ray.config.schema import Clipping, Model
from inside_ray.pipeline.resources import Scale, bundle_of, finds_gpu, pool_for, reserved_cpus
from inside_ray.tasks.base import Bank, Gpu, Pool, Stage
from inside_ray.tasks.placement import this_gpu


class RayExecutor:
    has_shards: ClassVar[bool] = True

    def __init__(self, scale: Scale, plugins: Sequence[ModuleType] = ()) -> None:
        self._scale = scale
        for module in plugins:  # a worker may not have them
            ray.cloudpickle.register_pickle_by_value(module)

    def finds_gpu(self, model: Model) -> bool:
        return finds_gpu(model)

    def pool(self, model: Model) -> Pool:
        return pool_for(self._scale, model)

    def gpu(self) -> Gpu:
        return ray.get(ray.remote(this_gpu).options(num_cpus=0, num_gpus=1).remote())

    def stream(self, batches: Iterable[pa.Table], stages: Sequence[tuple[Stage, Pool]]) -> Iterator[pa.Table]:
        """The driver alone writes what comes back, so workers need no disk in common with it."""
        name, first = secrets.token_hex(8), stages[0][1]
        with ray.data.DataContext.current(_context()), replicas_wanted(name):
            # Blocks that are ready made: a read task beside the pools hangs on two CPUs.
            blocks = [ray.put(batch) for batch in batches]
            dataset = ray.data.from_arrow_refs(blocks)
            if first.gpus or first.shards > 1 or (first.more and first.share and autoscales()):
                dataset = _through_replicas(dataset, stages, min(first.most, len(blocks)), name)
            else:
                dataset = _through_pools(dataset, stages, name)
            yield from dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        forget_counts(name, by_prefix=True)

    @contextmanager
    def memory_bank(self, clipping: Clipping) -> Iterator[Bank]:
        with tempfile.TemporaryDirectory(prefix="inside-ray-bank-") as folder:
            yield SharedBank(clipping, Path(folder, "bank.safetensors"))


def _through_pools(dataset: Any, stages: Sequence[tuple[Stage, Pool]], stream: str) -> Any:
    """Each stage in a pool of Ray Data's own."""
    for stage, pool in stages:
        dataset = dataset.map_batches(
            actor_for(stage),
            fn_constructor_args=(stage, pool.threads, stream, DriverFiles(stage.needs.files)),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=pool.workers, max_size=pool.most, max_tasks_in_flight_per_actor=1
            ),
            num_cpus=reserved_cpus(pool),
        )
    return dataset


def _through_replicas(dataset: Any, stages: Sequence[tuple[Stage, Pool]], replicas: int, stream: str) -> Any:
    """All the stages in each replica's placement group, so the later ones grow with the first.

    All replicas ask for their nodes at once, and work begins with the first that has one. Ray Data's own scaling would
    wait for one node after another, and would ask for more nodes than `max_workers` can use.
    """
    files = DriverFiles(name for stage, _ in stages for name in stage.needs.files)
    return dataset.map_batches(
        ReplicaActor,
        fn_constructor_args=(stages, bundle_of(stages[0][1]), stream, files),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(
            size=replicas,
            max_tasks_in_flight_per_actor=len(stages),
            max_concurrent_calls_per_actor=len(stages),
            enable_true_multi_threading=True,
        ),
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )


def _context() -> ray.data.DataContext:
    """A copy: the user's own program may use Ray Data too."""
    context = ray.data.DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.raise_original_map_exception = True  # else a user's mistake arrives only as text
    context.execution_no_progress_timeout_s = -1  # a large model may take long to download, or over one batch
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1  # an actor is given one batch at a time
    limit_unsaved_batches(context)
    return context
