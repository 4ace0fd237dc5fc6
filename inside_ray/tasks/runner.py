"""Loads a stage, and lives through the rows that do not fit in memory."""

import gc
import sys
from collections.abc import Iterator

import pyarrow as pa

from inside_ray.components import Locate
from inside_ray.errors import InsideRayError, is_out_of_memory
from inside_ray.tasks.base import Stage

MOST_GIVEN_UP = 4  # rows of one batch: past that, the fault is not the rows'
TOO_LARGE = "it does not fit in memory, even alone"
ADVICE = "See what the model needs with `inside-ray plan`"


class StageRunner:
    def __init__(self, stage: Stage, locate: Locate = str) -> None:
        self._most_rows = sys.maxsize
        self.given_up = 0  # of the batch at hand
        gc.disable()  # the collector would walk the libraries again and again as they are imported
        try:
            self._process = stage.load(locate)
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise InsideRayError(f"the model does not fit in a worker's memory. {ADVICE}") from error
            raise
        finally:
            gc.enable()

    def __call__(self, batch: pa.Table) -> pa.Table:
        self.given_up = 0
        return joined(self.in_parts(batch))

    def in_parts(self, batch: pa.Table) -> Iterator[pa.Table]:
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


def joined(parts: Iterator[pa.Table]) -> pa.Table:
    return pa.concat_tables(list(parts), promote_options="permissive")
