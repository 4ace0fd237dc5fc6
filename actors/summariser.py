"""Holds a summariser, and turns batches of dialogues into summaries."""

import time

import pyarrow as pa

from inside_ray.actors.base import BatchActor
from inside_ray.actors.batches import on_open_rows, with_extras
from inside_ray.faithfulness.summarisers import build_summariser
from inside_ray.records import SummaryRow, Unscored, Written
from inside_ray.runs import tables

_EMPTY = Unscored("the dialogue is empty")


class SummariserActor(BatchActor):
    def reads(self) -> tuple[str, ...]:
        return ("model.",)

    def load(self) -> None:
        self._summariser = build_summariser(self.config)

    def process(self, batch: pa.Table) -> pa.Table:
        summariser = self._summariser
        started, tokens = time.perf_counter(), summariser.tokens_forwarded
        values = [tables.written_values(*pair) for pair in on_open_rows(batch, SummaryRow, self._write)]
        seconds, tokens = time.perf_counter() - started, summariser.tokens_forwarded - tokens
        table = tables.table_of(values, pa.schema([*tables.ROWS, *tables.WRITTEN]))
        return with_extras(table, sampling_seconds=seconds, tokens_forwarded=tokens, note=summariser.note)

    def _write(self, rows: list[SummaryRow]) -> list[Written | Unscored]:
        dialogues = [row.dialogue for row in rows if row.dialogue.strip()]
        written = iter(self._summariser.write(dialogues) if dialogues else ())
        return [next(written) if row.dialogue.strip() else _EMPTY for row in rows]
