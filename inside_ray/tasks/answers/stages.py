"""From batches of questions to signals, and from signals to scores."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pyarrow as pa

from inside_ray.backends import Backend, BackendPart
from inside_ray.components import Locate, Needs
from inside_ray.detectors.scorer import Scorer, ScorerPart, Scores
from inside_ray.plugins import FAILED
from inside_ray.records import Generation, QARow, Unscored
from inside_ray.runs.tables import Values, rows_of, table_of
from inside_ray.sampling.request import Answered, Bounds
from inside_ray.tasks.answers import signals
from inside_ray.tasks.answers.costs import DETECTOR_SECONDS, SENTENCE_SECONDS, sample_tokens
from inside_ray.tasks.answers.finals import answer_rows, as_asked
from inside_ray.tasks.answers.table import answers_schema, question_values, score_values
from inside_ray.tasks.base import Bank, Process
from inside_ray.tasks.batches import beside, on_open_rows, with_extras


@dataclass(frozen=True)
class SamplingStage:
    worker: ClassVar[str] = "SamplerActor"

    backend: BackendPart
    self_check: bool = False
    bounds: Bounds | None = None
    bank: Bank | None = None  # activations are pushed to it; a rolling one also gives each batch its bounds

    @property
    def needs(self) -> Needs:
        return self.backend.needs

    def load(self, locate: Locate) -> Process:
        return partial(self._process, self.backend.load(locate))

    def _process(self, backend: Backend, batch: pa.Table) -> pa.Table:
        before = dict(backend.tokens)
        started = time.perf_counter()
        results = on_open_rows(batch, QARow, partial(self._answer, backend))
        values = (
            signals.signal_values(
                as_asked(row, self.backend), result if isinstance(result, Unscored) else result.generation
            )
            for row, result in results
        )
        table = table_of(values, signals.SCHEMA)
        tokens = {name: count - before[name] for name, count in backend.tokens.items()}
        return with_extras(table, sampling_seconds=time.perf_counter() - started, note=backend.note, **tokens)

    def _answer(self, backend: Backend, rows: list[QARow]) -> list[Answered | Unscored]:
        rows = [as_asked(row, self.backend) for row in rows]
        if self.bank is None:
            return answer_rows(backend, self.backend, rows, self.bounds, self_check=self.self_check)
        bounds = self.bank.bounds() if self.backend.settings.clipping.rolling else None
        results = answer_rows(backend, self.backend, rows, bounds, activations=True, self_check=self.self_check)
        activations = {
            (row.dataset, row.position): result.activations
            for row, result in zip(rows, results, strict=True)
            if isinstance(result, Answered) and result.activations is not None
        }
        self.bank.push(activations)
        return results


@dataclass(frozen=True)
class ScoringStage:
    """PyTorch stays out of its workers unless a detector asks for it."""

    worker: ClassVar[str] = "ScorerActor"

    scorer: ScorerPart

    @property
    def needs(self) -> Needs:
        return self.scorer.needs

    def load(self, locate: Locate) -> Process:
        return partial(self._process, self.scorer.load(locate))

    def _process(self, scorer: Scorer, batch: pa.Table) -> pa.Table:
        before = _seconds(scorer)
        generations = signals.generations_of(batch)
        answers = list(zip(rows_of(batch, QARow), generations, strict=True))
        scores = iter(scorer.batch([(row, own) for row, own in answers if isinstance(own, Generation)]))
        values = [self._values(row, generation, scores) for row, generation in answers]
        costs = {name: seconds - before[name] for name, seconds in _seconds(scorer).items()}
        answered = [generation for generation in generations if isinstance(generation, Generation)]
        costs["sample_tokens"] = sum(map(sample_tokens, answered))
        failed = any(FAILED in reason for row in values for reason in row["reasons"])
        note = "A plug-in raised an error on some rows. The column `reasons` has each." if failed else None
        scored = with_extras(table_of(values, answers_schema(self.scorer)), scoring_note=note, **costs)
        return beside(scored, batch)

    def _values(self, row: QARow, generation: Generation | Unscored, scores: Iterator[Scores]) -> Values:
        if isinstance(generation, Unscored):
            return question_values(row) | {"unscored": generation.reason}
        return question_values(row) | score_values(row, generation, next(scores), self.scorer.k)


def _seconds(scorer: Scorer) -> dict[str, float]:
    """So far, by their keys in a run's cost."""
    costs = {DETECTOR_SECONDS + name: seconds for name, seconds in scorer.seconds.items()}
    if scorer.sentences:
        costs |= {SENTENCE_SECONDS + name: seconds for name, seconds in scorer.sentences.seconds.items()}
    return costs
