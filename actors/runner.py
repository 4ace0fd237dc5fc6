"""Runs a stage in any process: it reports its progress, and lives through rows that do not fit in memory."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from inside_ray.components import Locate
from inside_ray.errors import InsideRayError, is_out_of_memory
from inside_ray.planning.hardware import Pool
from inside_ray.progress import listening
from inside_ray.tasks.base import Process, Stage

MOST_GIVEN_UP = 4  # rows of one batch: past that, the fault is not the rows'
TOO_LARGE = "it does not fit in memory, even alone"
ADVICE = "See what the model needs with `inside-ray plan`"
REPORT_SECONDS = 0.25
LEAST_WEIGHT = 0.05  # of a stage whose workers reserve nothing
LOADED = 1e-4  # rows: the first sign of life

Stages = Sequence[tuple[Stage, Pool]]
Advance = Callable[[float], None]  # is told of each further piece of work, in rows


def unheard(rows: float) -> None:
    pass


def shares_of(advance: Advance, stages: Stages) -> list[Advance]:
    """One for each stage. Its share of a row is its share of the cores, unless its pool says."""
    weights = [pool.effort or max(pool.share, LEAST_WEIGHT) for _, pool in stages]
    return [partial(_weighted, advance, weight / sum(weights)) for weight in weights]


def _weighted(advance: Advance, weight: float, rows: float) -> None:
    advance(weight * rows)


def load_stage(stage: Stage, locate: Locate, advance: Advance) -> Process:
    process = stage.load(locate)
    advance(LOADED)
    return partial(_reporting, process, advance)


def _reporting(process: Process, advance: Advance, batch: pa.Table) -> pa.Table:
    reported = due = 0.0

    def reach(share: float) -> None:
        nonlocal reported, due
        if share > reported and (share == 1 or time.monotonic() >= due):
            advance((share - reported) * len(batch))
            reported = share
            due = time.monotonic() + REPORT_SECONDS

    with listening(reach):
        done = process(batch)
    reach(1)
    return done


class StageRunner:
    def __init__(self, stage: Stage, locate: Locate = str, advance: Advance = unheard) -> None:
        self._most_rows = sys.maxsize
        self.given_up = 0  # of the batch at hand
        gc.disable()  # the collector would walk the libraries again and again as they are imported
        try:
            self._process = load_stage(stage, locate, advance)
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise InsideRayError(f"the model does not fit in a worker's memory. {ADVICE}") from error
            raise
        finally:
            gc.enable()

    def __call__(self, batch: pa.Table) -> pa.Table:
        self.given_up = 0
        return joined(self.in_slices(batch))

    def in_slices(self, batch: pa.Table) -> Iterator[pa.Table]:
        """Out of memory halves the rows that are taken at once, for good, unless one row proves to be the cause."""
        usual = self._most_rows
        while len(batch):
            rows = batch.slice(0, min(self._most_rows, len(batch)))
            done = self._within_memory(rows)
            if done is None and len(rows) > 1:
                self._most_rows = len(rows) // 2
                continue
            if done is None:
                done = self.give_up(rows, TOO_LARGE)
                self._most_rows = usual
            batch = batch.slice(len(rows))
            yield done

    def _within_memory(self, rows: pa.Table) -> pa.Table | None:
        try:
            return self._process(rows)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
        return None

    def give_up(self, row: pa.Table, reason: str) -> pa.Table:
        self.given_up += 1
        if self.given_up > MOST_GIVEN_UP:
            raise InsideRayError(f"row after row is given up: {reason}. {ADVICE}, and read run.log")
        return self._process(row.set_column(row.column_names.index("unscored"), "unscored", [[reason]]))


def joined(slices: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(list(slices), promote_options="permissive")
