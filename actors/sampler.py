"""Holds a language model, and turns batches of questions into signals."""

import os
import time
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray

from inside_ray.actors.base import BatchActor, Setup
from inside_ray.actors.batches import on_open_rows, with_extras
from inside_ray.records import QARow, Unscored
from inside_ray.runs import tables
from inside_ray.sampling.hosted import HostedSampler
from inside_ray.sampling.request import Answered, Bounds

if TYPE_CHECKING:
    from inside_ray.sampling.sampler import Sampler

# PyTorch's CPU kernels are compiled for each shape of a product. By default 1,024 are kept, which takes 0.4 GB.
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128", "LRU_CACHE_CAPACITY": "128"}


class SamplerActor(BatchActor):
    _sampler: "Sampler | HostedSampler"

    def __init__(self, setup: Setup, bounds: Bounds | None = None, bank: Any = None) -> None:
        """With a `bank`, activations are pushed to it; a rolling one also gives each batch its bounds."""
        super().__init__(setup)
        self._bounds, self._bank = bounds, bank

    def reads(self) -> tuple[str, ...]:
        return ("model.",)

    def load(self) -> None:
        if self.config.api.base_url:
            self._sampler = HostedSampler(self.config)
            return
        from inside_ray.sampling.sampler import Sampler

        os.environ.update(KERNEL_CACHES | os.environ)
        self._sampler = Sampler.load(self.config)

    def process(self, batch: pa.Table) -> pa.Table:
        before, started = self._sampler.tokens, time.perf_counter()
        results = on_open_rows(batch, QARow, self._answer)
        values = (
            tables.signal_values(row, one if isinstance(one, Unscored) else one.generation) for row, one in results
        )
        table = tables.table_of(values, tables.SIGNALS)
        tokens = {name: count - before[name] for name, count in self._sampler.tokens.items()}
        return with_extras(table, sampling_seconds=time.perf_counter() - started, note=self._sampler.note, **tokens)

    def _answer(self, rows: list[QARow]) -> list[Answered | Unscored]:
        if self._bank is None:
            return self._sampler.answer(rows, self._bounds)
        bounds = ray.get(self._bank.bounds.remote()) if self.config.clipping.bank == "rolling" else None
        results = self._sampler.answer(rows, bounds, activations=True)
        pairs = zip(rows, results, strict=True)
        pushed = {(row.dataset, row.position): one.activations for row, one in pairs if isinstance(one, Answered)}
        ray.get(self._bank.push.remote(pushed))
        return results
