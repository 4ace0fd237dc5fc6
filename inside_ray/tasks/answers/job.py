"""Questions through sampling and scoring, with the memory bank beside them."""

import heapq
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from random import Random

import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.backends import BackendPart
from inside_ray.config.schema import Sampling
from inside_ray.data.prompts import first_try_tokens
from inside_ray.data.scan import Rows
from inside_ray.records import Generation, QARow
from inside_ray.runs import tables
from inside_ray.runs.folder import ANSWERS, CLIPPING_BOUNDS, SIGNALS, RunFolder, read_parquet
from inside_ray.runs.run import Run
from inside_ray.sampling.clipping import read_bounds, save_bounds
from inside_ray.sampling.request import Bounds
from inside_ray.stores import on_disk
from inside_ray.tasks.answers import signals
from inside_ray.tasks.answers.build import AnswerParts
from inside_ray.tasks.answers.stages import SamplingStage, ScoringStage, scoring_pool
from inside_ray.tasks.answers.table import answers_schema
from inside_ray.tasks.base import Executor, Pool, Stage
from inside_ray.tasks.batches import batches_of, counted, part_name
from inside_ray.tasks.placement import place

MANY_EMPTY = 0.1


@dataclass(frozen=True)
class AnswersWriter:
    """A batch counts once its answers are in, which go in after its signals."""

    run: Run
    schema: pa.Schema
    datasets: list[str]
    extra: Sequence[str]

    def open(self) -> set[tuple[str, int]]:
        """The rows that an earlier try finished."""
        folder = self.run.folder
        folder.start_table(SIGNALS, signals.SCHEMA)
        folder.start_table(ANSWERS, tables.empty(self.schema, self.extra))
        finished = folder.parts(ANSWERS)
        for name, path in folder.parts(SIGNALS).items():
            if name not in finished:
                path.unlink()
        return folder.done(ANSWERS)

    def write(self, batches: Iterable[pa.Table], done: int, total: int, *, keep_signals: bool = True) -> None:
        self.run.progress.update("answering", done, total)
        for batch in counted(self.run, batches):
            name = part_name(batch, self.datasets)
            if keep_signals:
                self.run.folder.write_part(SIGNALS, name, signals.signals_of(batch))
            self.run.folder.write_part(ANSWERS, name, tables.finished(batch, self.schema, self.extra))
            done += len(batch)
            self.run.progress.update("answering", done, total)


@dataclass(frozen=True)
class AnswersJob:
    parts: AnswerParts
    questions: Rows

    def run(self, run: Run, executor: Executor) -> None:
        parts, questions = self.parts, self.questions
        beside = parts.scorer.needs.memory_gb, parts.scorer.model_names
        backend, pool = place(run, executor, parts.backend, parts.batch_rows, *beside)
        scorer = parts.scorer.placed(on_gpu=pool.has_room)
        scorers = scoring_pool(pool, has_models=scorer.has_models, samplers_idle=not backend.needs.gpu)
        writer = AnswersWriter(run, answers_schema(parts.scorer), questions.datasets, questions.extra)
        _drop_cramped_batches(run.folder, backend.settings.sampling)
        if len(done := writer.open()) == questions.count:
            return
        clipping = backend.settings.clipping
        fixed = clipping.source in ("bank", "precomputed") and not clipping.rolling
        bounds = self._fixed_bounds(run, executor, backend, pool) if fixed else None
        with executor.memory_bank(clipping) if clipping.rolling else nullcontext() as bank:
            batches = batches_of(questions.without(done), questions.count - len(done), parts.batch_rows, pool.most)
            stages: list[tuple[Stage, Pool]] = [
                (SamplingStage(backend, parts.self_check, bounds, bank), pool),
                (ScoringStage(scorer), scorers),
            ]
            writer.write(executor.stream(batches, stages), len(done), questions.count)
            if bank is not None and (held := bank.count()) < clipping.size:
                run.note(f"The rolling bank reached {held} of its {clipping.size} activations, so nothing was clipped.")
        answers = run.folder.read(ANSWERS, ["answer"])["answer"]
        if (empty := len(answers.filter(pc.equal(answers, "")))) > MANY_EMPTY * questions.count:
            advice = "Another prompt.style, or prompt.examples like your questions, may help."
            run.note(f"{empty} of the answers are empty. {advice}")

    def _fixed_bounds(self, run: Run, executor: Executor, backend: BackendPart, pool: Pool) -> Bounds | None:
        """Stored with the run, so that a resumed one clips as it began."""
        if (stored := run.folder.path / CLIPPING_BOUNDS).exists():
            with on_disk(stored) as local:
                return read_bounds(local, backend.bounds_fingerprint)
        if bounds := self.parts.bounds or self._fill_bank(run, executor, backend, pool):
            run.folder.write(CLIPPING_BOUNDS, partial(save_bounds, bounds, backend.bounds_fingerprint))
        return bounds

    def _fill_bank(self, run: Run, executor: Executor, backend: BackendPart, pool: Pool) -> Bounds | None:
        """Samples a seeded choice of the questions, unclipped, into the bank. No label is read."""
        clipping, random = backend.settings.clipping, Random(backend.settings.seed)
        chosen = heapq.nsmallest(
            clipping.calibration_rows, self.questions.without(set()), key=lambda _: random.random()
        )
        chosen.sort(key=lambda row: (row.dataset, row.position))  # those on one passage then share a batch
        done = 0
        run.progress.update("filling the memory bank", done, len(chosen))
        with executor.memory_bank(clipping) as bank:
            batches = batches_of(chosen, len(chosen), self.parts.batch_rows, pool.workers)
            for batch in counted(run, executor.stream(batches, [(SamplingStage(backend, bank=bank), pool)])):
                done += len(batch)
                run.progress.update("filling the memory bank", done, len(chosen))
            held, bounds = bank.count(), bank.bounds()
        if held < clipping.size:
            run.note(
                f"The {len(chosen)} calibration questions gave the bank {held} of its {clipping.size} activations."
            )
        return bounds


def _drop_cramped_batches(folder: RunFolder, sampling: Sampling) -> None:
    """Earlier releases cut users' own answers short, and judged them. A run that goes on makes those again."""
    stored = folder.parts(SIGNALS)
    for name, path in folder.parts(ANSWERS).items():
        if name not in stored or "cut_off" in (batch := read_parquet(stored[name])).column_names:
            continue
        for row, generation in zip(tables.rows_of(batch, QARow), signals.generations_of(batch), strict=True):
            if not (row.needs_whole_answer and isinstance(generation, Generation)):
                continue
            written = [generation.answer] if row.answer is None else []
            written += generation.samples if row.samples is None else ()
            if any(completion.length >= first_try_tokens(sampling, row) for completion in written):
                path.unlink()
                break
