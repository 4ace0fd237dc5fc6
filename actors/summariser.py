"""Holds a summariser, and turns batches of dialogues into summaries."""

import time
from functools import cached_property

import pyarrow as pa

from inside_ray.actors.batches import use_threads, with_extras
from inside_ray.config.schema import Config
from inside_ray.faithfulness.summarisers import Summariser, build_summariser
from inside_ray.records import SummaryRow, Unscored
from inside_ray.runs import tables

_EMPTY = Unscored("the dialogue is empty")


class SummariserActor:
    def __init__(self, config: Config, threads: int) -> None:
        self._config, self._threads = config, threads

    @cached_property
    def _summariser(self) -> Summariser:
        summariser = build_summariser(self._config)
        use_threads(self._threads)
        return summariser

    def __call__(self, batch: pa.Table) -> pa.Table:
        summariser, rows = self._summariser, tables.rows_of(batch, SummaryRow)
        started, tokens = time.perf_counter(), summariser.tokens_forwarded
        dialogues = [row.dialogue for row in rows if row.dialogue.strip()]
        written = iter(summariser.write(dialogues) if dialogues else ())
        seconds, tokens = time.perf_counter() - started, summariser.tokens_forwarded - tokens
        values = (tables.written_values(row, next(written) if row.dialogue.strip() else _EMPTY) for row in rows)
        table = tables.table_of(values, pa.schema([*tables.ROWS, *tables.WRITTEN]))
        return with_extras(table, sampling_seconds=seconds, tokens_forwarded=tokens, note=summariser.note)
