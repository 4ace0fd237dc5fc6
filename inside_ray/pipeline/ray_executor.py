"""Runs stages in pools of Ray actors, with Ray Data streaming the batches through them."""

import gc
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
import ray.data

from inside_ray.actors.bank import SharedBank
from inside_ray.actors.driver_files import DriverFiles
from inside_ray.actors.ray_internals import autoscales, forget_counts, limit_unsaved_batches
from inside_ray.actors.replica import ReplicaActor, replicas_wanted
from inside_ray.actors.runner import Advance, Stages, shares_of
from inside_ray.actors.stage import actor_for
from inside_ray.actors.tally import tallied
from inside_ray.config.schema import Clipping
from inside_ray.pipeline.executor import Stream
from inside_ray.pipeline.resources import bundle_of, reserved_cpus
from inside_ray.planning.hardware import Hardware
from inside_ray.tasks.base import Bank


class RayExecutor:
    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware

    def stream(self, batches: Iterable[pa.Table], stages: Stages, advance: Advance) -> Stream:
        """The driver alone writes what comes back, so workers need no disk in common with it."""
        name = secrets.token_hex(8)
        _, first = stages[0]
        with ray.data.DataContext.current(_context()), tallied(name, advance) as tally:
            # Blocks that are ready made: a read task beside the pools hangs on two CPUs.
            blocks = [ray.put(batch) for batch in batches]
            if first.gpus or first.shards > 1 or (first.more and first.share and autoscales()):
                yield from _through_replicas(blocks, stages, name, tally)
            else:
                yield from _through_pools(blocks, stages, name, tally)
        forget_counts(name, by_prefix=True)
        gc.collect()  # Ray Data's actors hold their models until the collector finds their handles

    @contextmanager
    def memory_bank(self, clipping: Clipping) -> Iterator[Bank]:
        with tempfile.TemporaryDirectory(prefix="inside-ray-bank-") as folder:
            yield SharedBank(clipping, Path(folder, "bank.safetensors"))


def _through_pools(blocks: list[Any], stages: Stages, stream: str, advance: Advance) -> Stream:
    """Each stage in a pool of Ray Data's own."""
    dataset = ray.data.from_arrow_refs(blocks)
    for (stage, pool), share in zip(stages, shares_of(advance, stages), strict=True):
        dataset = dataset.map_batches(
            actor_for(stage),
            fn_constructor_args=(stage, pool.threads, stream, DriverFiles(stage.needs.files), share),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=pool.workers, max_size=pool.most, max_tasks_in_flight_per_actor=1
            ),
            num_cpus=reserved_cpus(pool),
        )
    yield from _finished(dataset)


def _through_replicas(blocks: list[Any], stages: Stages, stream: str, advance: Advance) -> Stream:
    """All the stages in each replica's placement group, so the later ones grow with the first.

    All replicas ask for their nodes at once, and work begins with the first that has one. Ray
    Data's own scaling would wait for one node after another, and would ask for more nodes than
    `max_workers` can use.
    """
    _, first = stages[0]
    files = DriverFiles(name for stage, _ in stages for name in stage.needs.files)
    dataset = ray.data.from_arrow_refs(blocks).map_batches(
        ReplicaActor,
        fn_constructor_args=(stages, bundle_of(first), stream, files, advance),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(
            size=min(first.most, len(blocks)),
            max_tasks_in_flight_per_actor=len(stages),
            max_concurrent_calls_per_actor=len(stages),
            enable_true_multi_threading=True,
        ),
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    with replicas_wanted(stream):
        yield from _finished(dataset)


def _finished(dataset: Any) -> Iterator[pa.Table]:
    return dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)


def _context() -> ray.data.DataContext:
    """A copy: the user's own program may use Ray Data too."""
    context = ray.data.DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.raise_original_map_exception = True  # else a user's mistake arrives only as text
    context.execution_no_progress_timeout_s = -1  # a large model may take long to download, or over one batch
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1  # an actor is given one batch at a time
    limit_unsaved_batches(context)
    return context
