"""Streams batches through pools of actors with Ray Data, and hands each finished one to the driver."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
import ray.data

from inside_ray.actors.batches import EXTRA, NOTE
from inside_ray.pipeline.run import Run
from inside_ray.records import Row
from inside_ray.runs import tables


@dataclass(frozen=True)
class Stage:
    actor: type
    arguments: tuple[Any, ...] = ()
    size: int = 1
    cpus: float = 0
    gpus: float = 0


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
    # Blocks that are ready made: a read task beside the pools hangs on two CPUs.
    dataset = ray.data.from_arrow_refs([ray.put(batch) for batch in batches])
    for stage in stages:
        dataset = dataset.map_batches(
            stage.actor,
            fn_constructor_args=stage.arguments,
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=stage.size, max_tasks_in_flight_per_actor=1),
            num_cpus=stage.cpus,
            num_gpus=stage.gpus,
        )
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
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
