"""Holds a tagger, and turns batches of summaries into tags and spans."""

import time
from functools import cached_property

import pyarrow as pa

from inside_ray.actors.batches import beside, use_threads, with_extras
from inside_ray.config.schema import Config
from inside_ray.faithfulness.registry import find_tagger
from inside_ray.faithfulness.tagger import Tagger, judge_rows
from inside_ray.records import SummaryRow, Unscored
from inside_ray.runs import tables


class TaggerActor:
    def __init__(self, config: Config, threads: int) -> None:
        self._config, self._threads = config, threads

    @cached_property
    def _tagger(self) -> Tagger:
        tagger = find_tagger(self._config.tagger.name)(self._config)
        use_threads(self._threads)
        return tagger

    def __call__(self, batch: pa.Table) -> pa.Table:
        tagger = self._tagger
        thresholds = tagger.thresholds.with_word(self._config.tagger.threshold)
        rows, reasons = tables.rows_of(batch, SummaryRow), batch["unscored"].to_pylist()
        started = time.perf_counter()
        judged = iter(judge_rows(tagger, [row for row, reason in zip(rows, reasons, strict=True) if not reason]))
        seconds = time.perf_counter() - started
        values = (
            tables.tagged_values(row, Unscored(reason) if reason else next(judged), thresholds)
            for row, reason in zip(rows, reasons, strict=True)
        )
        return beside(tables.table_of(values, tables.TAGGED), with_extras(batch, tagging_seconds=seconds))
