"""Texts and their sources through a tagger."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import pyarrow as pa

from inside_ray.components import Locate, Needs
from inside_ray.data.scan import Rows
from inside_ray.records import TextRow
from inside_ray.runs import tables
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.run import Run
from inside_ray.taggers.judgement import WordJudge, judge_rows
from inside_ray.taggers.part import TaggerPart
from inside_ray.tasks.base import Executor, Pool, Process, Stage
from inside_ray.tasks.batches import batches_of, beside, counted, on_open_rows, part_name, with_extras
from inside_ray.tasks.placement import check_unsplit, place
from inside_ray.tasks.tagging.table import TAGGED, tagged_values

BATCH_ROWS = 64


@dataclass(frozen=True)
class TaggingStage:
    worker: ClassVar[str] = "TaggerActor"

    tagger: TaggerPart

    @property
    def needs(self) -> Needs:
        return self.tagger.needs

    def load(self, locate: Locate) -> Process:
        return partial(self._process, self.tagger.load(locate))

    def _process(self, judge: WordJudge, batch: pa.Table) -> pa.Table:
        started = time.perf_counter()
        judged = on_open_rows(batch, TextRow, partial(judge_rows, judge))
        batch = with_extras(batch, tagging_seconds=time.perf_counter() - started)
        values = (tagged_values(row, judgement, judge.cutoffs) for row, judgement in judged)
        return beside(tables.table_of(values, TAGGED), batch)


@dataclass(frozen=True)
class SummariesWriter:
    """Takes the rows that the run still lacks through some stages, into `summaries/`."""

    rows: Rows
    batch_rows: int
    schema: pa.Schema = TAGGED
    activity: str = "tagging"
    prepare: Callable[[TextRow], TextRow] = lambda row: row

    def write(self, run: Run, executor: Executor, stages: Sequence[tuple[Stage, Pool]]) -> None:
        rows = self.rows
        run.folder.start_table(SUMMARIES, tables.empty(self.schema, rows.extra))
        finished = run.folder.done(SUMMARIES)
        if (done := len(finished)) == rows.count:
            return
        run.progress.update(self.activity, done, rows.count)
        remaining = (self.prepare(row) for row in rows.without(finished) if isinstance(row, TextRow))
        batches = batches_of(remaining, rows.count - done, self.batch_rows, stages[0][1].most)
        for batch in counted(run, executor.stream(batches, stages)):
            finished_batch = tables.finished(batch, self.schema, rows.extra)
            run.folder.write_part(SUMMARIES, part_name(batch, rows.datasets), finished_batch)
            done += len(batch)
            run.progress.update(self.activity, done, rows.count)


@dataclass(frozen=True)
class TaggingJob:
    tagger: TaggerPart
    rows: Rows
    batch_rows: int = BATCH_ROWS

    def run(self, run: Run, executor: Executor) -> None:
        tagger, model = self.tagger, self.tagger.backend.settings.model
        if tagger.asks_language_model:
            backend, pool = place(run, executor, tagger.backend, self.batch_rows)
            tagger = replace(tagger, backend=backend)
        else:
            check_unsplit(model)
            pool = executor.pool(model if tagger.needs.gpu else model.replace(device="cpu"))
        SummariesWriter(self.rows, self.batch_rows).write(run, executor, [(TaggingStage(tagger), pool)])
