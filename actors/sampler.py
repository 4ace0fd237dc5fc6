"""Holds a language model, and turns batches of questions into signals and of dialogues into summaries."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray

from inside_ray.actors.batches import with_extras
from inside_ray.config.schema import Config
from inside_ray.records import QARow, SummaryRow, Unscored
from inside_ray.runs import tables
from inside_ray.sampling.request import Bounds

if TYPE_CHECKING:
    from inside_ray.sampling.sampler import Sampler


class _ModelActor:
    def __init__(self, config: Config, threads: int) -> None:
        self._config, self._threads = config, threads

    @cached_property
    def _sampler(self) -> "Sampler":
        """Loaded at the first batch: an error in a constructor reaches the driver only as text."""
        import torch

        from inside_ray.sampling.sampler import Sampler

        torch.set_num_threads(self._threads)
        return Sampler.load(self._config)

    def _costed(self, work: Callable[[], pa.Table]) -> pa.Table:
        engine = self._sampler.engine
        started, tokens = time.perf_counter(), engine.tokens_forwarded
        table = work()
        seconds, tokens = time.perf_counter() - started, engine.tokens_forwarded - tokens
        return with_extras(table, sampling_seconds=seconds, tokens_forwarded=tokens, note=self._sampler.note)


class SamplerActor(_ModelActor):
    def __init__(self, config: Config, threads: int, bounds: Bounds | None = None, bank: Any = None) -> None:
        """With a `bank`, activations are pushed to it; a rolling one also gives each batch its bounds."""
        super().__init__(config, threads)
        self._bounds, self._bank = bounds, bank

    def __call__(self, batch: pa.Table) -> pa.Table:
        return self._costed(lambda: self._answer(tables.rows_of(batch, QARow)))

    def _answer(self, rows: list[QARow]) -> pa.Table:
        banked = self._bank is not None
        rolling = banked and self._config.clipping.bank == "rolling"
        bounds = ray.get(self._bank.bounds.remote()) if rolling else self._bounds
        results = list(zip(rows, self._sampler.answer(rows, bounds, activations=banked), strict=True))
        if banked:
            pushed = {(r.dataset, r.position): a.activations for r, a in results if not isinstance(a, Unscored)}
            ray.get(self._bank.push.remote(pushed))
        values = (tables.signal_values(r, a if isinstance(a, Unscored) else a.generation) for r, a in results)
        return tables.table_of(values, tables.SIGNALS)


class SummariserActor(_ModelActor):
    def __call__(self, batch: pa.Table) -> pa.Table:
        return self._costed(lambda: self._summarise(tables.rows_of(batch, SummaryRow)))

    def _summarise(self, rows: list[SummaryRow]) -> pa.Table:
        values = (
            tables.row_values(row, text)
            if isinstance(text, Unscored)
            else tables.row_values(replace(row, summary=text))
            for row, text in zip(rows, self._sampler.summarise(rows), strict=True)
        )
        return tables.table_of(values, tables.ROWS)
