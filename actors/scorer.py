"""Turns batches of signals into scores. PyTorch stays out unless a detector asks for it."""

from collections.abc import Mapping

import pyarrow as pa

from inside_ray.actors.base import BatchActor, Setup
from inside_ray.actors.batches import beside, with_extras
from inside_ray.detectors.registry import Method
from inside_ray.detectors.scorer import Scorer
from inside_ray.records import Generation, QARow, Unscored
from inside_ray.runs import tables
from inside_ray.runs.costs import DETECTOR_SECONDS, sample_tokens


class ScorerActor(BatchActor):
    def __init__(self, setup: Setup, methods: Mapping[str, Method]) -> None:
        super().__init__(setup)
        self._methods, self._k = methods, self.config.sampling.k
        self._schema = tables.answers_schema(self.config, methods)

    def reads(self) -> tuple[str, ...]:
        return ("scoring.", "thresholds")

    def load(self) -> None:
        self._scorer = Scorer(self.config, self._methods)

    def process(self, batch: pa.Table) -> pa.Table:
        before, generations = dict(self._scorer.seconds), tables.generations_of(batch)
        scored = tables.table_of(map(self._values, tables.rows_of(batch, QARow), generations), self._schema)
        costs = {DETECTOR_SECONDS + name: seconds - before[name] for name, seconds in self._scorer.seconds.items()}
        costs["sample_tokens"] = sum(sample_tokens(one) for one in generations if isinstance(one, Generation))
        return with_extras(beside(scored, batch), **costs)

    def _values(self, row: QARow, generation: Generation | Unscored) -> tables.Values:
        if isinstance(generation, Unscored):
            return tables.question_values(row) | {"unscored": generation.reason}
        return tables.question_values(row) | tables.score_values(generation, self._scorer(row, generation), self._k)
