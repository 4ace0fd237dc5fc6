"""Turns batches of signals into scores, and adds ROUGE to summaries. PyTorch stays out unless asked for."""

from collections.abc import Mapping

import pyarrow as pa

from inside_ray.actors.batches import beside, with_extras
from inside_ray.config.schema import Config
from inside_ray.detectors.registry import Method
from inside_ray.detectors.scorer import Scorer
from inside_ray.metrics.rouge import summary_rouge
from inside_ray.records import Generation, QARow, Unscored
from inside_ray.runs import tables
from inside_ray.runs.costs import DETECTOR_SECONDS, sample_tokens


class ScorerActor:
    def __init__(self, config: Config, methods: Mapping[str, Method]) -> None:
        self._scorer, self._k = Scorer(config, methods), config.sampling.k
        self._schema = tables.answers_schema(config, methods)

    def __call__(self, batch: pa.Table) -> pa.Table:
        before, generations = dict(self._scorer.seconds), tables.generations_of(batch)
        scored = tables.table_of(map(self._values, tables.rows_of(batch, QARow), generations), self._schema)
        costs = {DETECTOR_SECONDS + name: seconds - before[name] for name, seconds in self._scorer.seconds.items()}
        costs["sample_tokens"] = sum(sample_tokens(one) for one in generations if isinstance(one, Generation))
        return with_extras(beside(scored, batch), **costs)

    def _values(self, row: QARow, generation: Generation | Unscored) -> tables.Values:
        if isinstance(generation, Unscored):
            return tables.question_values(row) | {"unscored": generation.reason}
        return tables.question_values(row) | tables.score_values(generation, self._scorer(row, generation), self._k)


class RougeActor:
    def __call__(self, batch: pa.Table) -> pa.Table:
        values = (
            summary_rouge(row["summary"], row["reference_summary"])
            if row["reference_summary"] and (row["summary"] or not row["unscored"])
            else {}
            for row in batch.select(["summary", "reference_summary", "unscored"]).to_pylist()
        )
        return beside(batch, tables.table_of(values, tables.ROUGE))
