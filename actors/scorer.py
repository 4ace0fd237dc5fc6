"""Turns batches of signals into scores, and adds ROUGE to summaries. PyTorch stays out unless asked for."""

import pyarrow as pa

from inside_ray.actors.batches import beside
from inside_ray.config.schema import Config
from inside_ray.detectors.scorer import Scorer
from inside_ray.metrics.rouge import summary_rouge
from inside_ray.records import Generation, QARow, Unscored
from inside_ray.runs import tables


class ScorerActor:
    def __init__(self, config: Config) -> None:
        self._scorer, self._k = Scorer(config), config.sampling.k
        self._schema = tables.answers_schema(config)

    def __call__(self, batch: pa.Table) -> pa.Table:
        values = map(self._values, tables.rows_of(batch, QARow), tables.generations_of(batch))
        return beside(tables.table_of(values, self._schema), batch)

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
