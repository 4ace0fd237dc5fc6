"""Streams batches through pools of actors with Ray Data, and hands each finished one to the driver."""

import math
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.data._internal.execution.backpressure_policy import (
    ENABLED_BACKPRESSURE_POLICIES,
    ENABLED_BACKPRESSURE_POLICIES_CONFIG_KEY,
)

from inside_ray.actors.attempts import forget
from inside_ray.actors.base import BatchActor, Setup
from inside_ray.actors.batches import EXTRA, NOTE
from inside_ray.actors.pacing import FewUnsaved
from inside_ray.actors.parcels import parcels_of
from inside_ray.config.schema import Config
from inside_ray.pipeline.resources import Plan
from inside_ray.pipeline.run import Run
from inside_ray.records import Row
from inside_ray.runs import tables


@dataclass(frozen=True)
class Stage:
    actor: type[BatchActor]
    config: Config
    plan: Plan
    share: float = 1  # of what the plan reserves for a worker
    arguments: tuple[Any, ...] = ()


def batches_of(rows: Iterable[Row], count: int, most: int, workers: int) -> Iterator[pa.Table]:
    """Even batches, enough for every worker: Ray Data would give a small file to one worker whole."""
    size = math.ceil(count / (workers * math.ceil(count / (most * workers))))
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield tables.table_of(map(tables.row_values, batch), tables.ROWS)


def stream(run: Run, batches: Iterable[pa.Table], stages: Sequence[Stage]) -> Iterator[pa.Table]:
    """Batches come back in any order. The driver alone writes, so workers need no disk in common with it."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.raise_original_map_exception = True  # else a user's mistake arrives only as text
    context.execution_no_progress_timeout_s = -1  # a large model may take long to download, or over one batch
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1  # an actor is given one batch at a time
    context.set_config(ENABLED_BACKPRESSURE_POLICIES_CONFIG_KEY, [*ENABLED_BACKPRESSURE_POLICIES, FewUnsaved])
    # Blocks that are ready made: a read task beside the pools hangs on two CPUs.
    dataset, name = ray.data.from_arrow_refs([ray.put(batch) for batch in batches]), secrets.token_hex(8)
    for stage in stages:
        plan = stage.plan
        dataset = dataset.map_batches(
            stage.actor,
            fn_constructor_args=(Setup(stage.config, plan.threads, name, parcels_of(stage.config)), *stage.arguments),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=plan.workers, max_size=plan.most, max_tasks_in_flight_per_actor=1
            ),
            num_cpus=plan.cpus * stage.share,
            num_gpus=plan.gpus * stage.share,
        )
    yield from counted(run, dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0))
    forget(name)


def counted(run: Run, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Adds each batch's cost and notes to the run's."""
    for batch in batches:
        extras = {
            name.removeprefix(EXTRA): batch[name].to_pylist() for name in batch.column_names if name.startswith(EXTRA)
        }
        for note in filter(None, extras.pop(NOTE, ())):
            run.note(note)
        run.spend(**{name: sum(filter(None, values)) for name, values in extras.items()})
        yield batch


def part_name(batch: pa.Table, datasets: Sequence[str]) -> str:
    """By its first row, so that the files list in the data's order."""
    return f"{datasets.index(batch['dataset'][0].as_py()):03d}-{batch['position'][0].as_py():09d}"
