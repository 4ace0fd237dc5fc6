"""Holds a tagger, and turns batches of summaries into tags and spans."""

import time
from functools import partial

import pyarrow as pa

from inside_ray.actors.base import BatchActor
from inside_ray.actors.batches import beside, on_open_rows, with_extras
from inside_ray.faithfulness.registry import find_tagger
from inside_ray.faithfulness.tagger import judge_rows
from inside_ray.metrics.rouge import summary_rouge
from inside_ray.records import SummaryRow
from inside_ray.runs import tables


class TaggerActor(BatchActor):
    def reads(self) -> tuple[str, ...]:
        return ("tagger.", "model.") if self.config.tagger.name == "prompted" else ("tagger.",)

    def load(self) -> None:
        self._tagger = find_tagger(self.config.tagger.name)(self.config)
        self._thresholds = self._tagger.thresholds.with_word(self.config.tagger.threshold)

    def process(self, batch: pa.Table) -> pa.Table:
        started = time.perf_counter()
        judged = on_open_rows(batch, SummaryRow, partial(judge_rows, self._tagger))
        batch = with_extras(batch, tagging_seconds=time.perf_counter() - started)
        values = (tables.tagged_values(row, judgement, self._thresholds) for row, judgement in judged)
        return beside(tables.table_of(values, tables.TAGGED), batch)


def with_rouge(batch: pa.Table) -> pa.Table:
    values = (
        summary_rouge(row["summary"], row["reference_summary"])
        if row["reference_summary"] and (row["summary"] or not row["unscored"])
        else {}
        for row in batch.select(["summary", "reference_summary", "unscored"]).to_pylist()
    )
    return beside(batch, tables.table_of(values, tables.ROUGE))


class RatingActor(TaggerActor):
    """For summaries that the run wrote. ROUGE takes too little time to be worth an actor of its own."""

    def process(self, batch: pa.Table) -> pa.Table:
        return with_rouge(super().process(batch))
