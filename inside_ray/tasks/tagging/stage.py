"""Texts and their sources through a tagger."""

import time
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pyarrow as pa

from inside_ray.components import Locate, Needs
from inside_ray.records import TextRow
from inside_ray.runs import tables
from inside_ray.taggers.judgement import WordJudge, judge_rows
from inside_ray.taggers.part import TaggerPart
from inside_ray.tasks.base import Process
from inside_ray.tasks.batches import beside, on_open_rows, with_extras
from inside_ray.tasks.tagging.table import TAGGED, tagged_values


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
