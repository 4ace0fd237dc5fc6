"""Holds a language model, and turns batches of questions into signals."""

import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray

from inside_ray.actors.batches import use_threads, with_extras
from inside_ray.config.schema import Config
from inside_ray.records import QARow, Unscored
from inside_ray.runs import tables
from inside_ray.sampling.hosted import HostedSampler
from inside_ray.sampling.request import Bounds

if TYPE_CHECKING:
    from inside_ray.sampling.sampler import Sampler


class SamplerActor:
    def __init__(self, config: Config, threads: int, bounds: Bounds | None = None, bank: Any = None) -> None:
        """With a `bank`, activations are pushed to it; a rolling one also gives each batch its bounds."""
        self._config, self._threads, self._bounds, self._bank = config, threads, bounds, bank

    @cached_property
    def _sampler(self) -> "Sampler | HostedSampler":
        """Loaded at the first batch: an error in a constructor reaches the driver only as text."""
        if self._config.api.base_url:
            return HostedSampler(self._config)
        from inside_ray.sampling.sampler import Sampler

        use_threads(self._threads)
        return Sampler.load(self._config)

    def __call__(self, batch: pa.Table) -> pa.Table:
        before, started = self._sampler.tokens, time.perf_counter()
        table = self._answer(tables.rows_of(batch, QARow))
        tokens = {name: count - before[name] for name, count in self._sampler.tokens.items()}
        return with_extras(table, sampling_seconds=time.perf_counter() - started, note=self._sampler.note, **tokens)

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
