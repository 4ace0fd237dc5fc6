"""Summaries: a model writes one for each dialogue, which is then tagged, and measured by ROUGE."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar

import pyarrow as pa

from inside_ray.backends import Backend, BackendPart
from inside_ray.components import Locate, Needs
from inside_ray.metrics.rouge import ROUGE_KINDS, summary_rouge
from inside_ray.progress import portion
from inside_ray.records import Row, TextRow, Unscored, Written
from inside_ray.runs.tables import FLAG, NUMBER, ROWS, TEXT, TEXTS, Values, row_values, rows_of, table_of
from inside_ray.summarisers.choice import best_candidate
from inside_ray.summarisers.part import Summariser, SummariserPart
from inside_ray.taggers.judgement import Judgement, WordJudge, judge_rows
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.registry import PromptedPart
from inside_ray.tasks.base import Process
from inside_ray.tasks.batches import beside, on_open_rows, with_extras
from inside_ray.tasks.tagging.table import TAGGED, tagged_values

WRITTEN = pa.schema(
    [("output", TEXT), ("cut_off", FLAG), ("well_formed", FLAG), ("own_tags", TEXTS), ("explanation", TEXT)]
)
ROUGE = pa.schema([(kind, NUMBER) for kind in ROUGE_KINDS])
CANDIDATES = "candidates"  # all that were written
CANDIDATE = pa.field("candidate", pa.int64())  # the one that is kept
_EMPTY = Unscored("the source is empty")


@dataclass(frozen=True)
class WritingStage:
    worker: ClassVar[str] = "SummariserActor"

    summariser: SummariserPart

    @property
    def needs(self) -> Needs:
        return self.summariser.backend.needs

    def load(self, locate: Locate) -> Process:
        return partial(self._process, self.summariser.load(locate))

    def _process(self, summariser: Summariser, batch: pa.Table) -> pa.Table:
        started = time.perf_counter()
        before = summariser.tokens_forwarded
        values = [_written_values(*pair) for pair in on_open_rows(batch, TextRow, partial(_write, summariser))]
        seconds = time.perf_counter() - started
        tokens = summariser.tokens_forwarded - before
        table = table_of(values, pa.schema([*ROWS, (CANDIDATES, pa.list_(pa.struct([("summary", TEXT), *WRITTEN])))]))
        return with_extras(table, sampling_seconds=seconds, tokens_forwarded=tokens, note=summariser.note)


@dataclass(frozen=True)
class RatingStage:
    """Keeps the best candidate, tags it, and gives it ROUGE, which takes too little time for workers of its own."""

    worker: ClassVar[str] = "RatingActor"

    tagger: TaggerPart
    chooser: TaggerPart | None = None  # where it is not the tagger

    @property
    def needs(self) -> Needs:
        """Only its files are asked for: the plan has placed it."""
        chooser_files = self.chooser.needs.files if self.chooser else ()
        return Needs(self.tagger.needs.files + chooser_files)

    def load(self, locate: Locate) -> Process:
        judge = self.tagger.load(locate)
        return partial(self._process, judge, self.chooser.load(locate) if self.chooser else judge)

    def _process(self, judge: WordJudge, chooser: WordJudge, batch: pa.Table) -> pa.Table:
        started = time.perf_counter()
        rows = rows_of(batch, TextRow)
        reasons = batch["unscored"].to_pylist()
        written = {
            at: [Written(**candidate) for candidate in candidates]
            for at, candidates in enumerate(batch[CANDIDATES].to_pylist())
            if not reasons[at]
        }
        choices = _choices(judge, chooser, [(rows[at], written[at]) for at in written])
        values = []
        for at, row in enumerate(rows):
            if reasons[at]:
                values.append(tagged_values(row, Unscored(reasons[at]), judge.cutoffs))
                continue
            choice, judgement = next(choices)
            kept = written[at][choice]
            tagged = tagged_values(replace(row, text=kept.summary), judgement, judge.cutoffs)
            rouge = summary_rouge(kept.summary, row.reference) if row.reference else {}
            values.append(tagged | vars(kept) | rouge | {CANDIDATE.name: choice})
        table = table_of(values, pa.schema([*TAGGED, *WRITTEN, *ROUGE, CANDIDATE]))
        return beside(table, with_extras(batch, tagging_seconds=time.perf_counter() - started))


def _choices(
    judge: WordJudge, chooser: WordJudge, written: Sequence[tuple[TextRow, list[Written]]]
) -> Iterator[tuple[int, Judgement | Unscored]]:
    """For each dialogue, which candidate is kept, and the judge's view of that one."""
    texts = [[replace(row, text=candidate.summary) for candidate in candidates] for row, candidates in written]
    with portion(0, 1 if chooser is judge else 0.5):
        judged = iter(judge_rows(chooser, [text for group in texts for text in group]))
    views = [[next(judged) for _ in group] for group in texts]
    kept = [best_candidate(candidates, seen) for (_, candidates), seen in zip(written, views, strict=True)]
    if chooser is judge:
        return ((at, seen[at]) for at, seen in zip(kept, views, strict=True))
    chosen = [group[at] for at, group in zip(kept, texts, strict=True)]
    with portion(0.5, 1):
        return zip(kept, judge_rows(judge, chosen), strict=True)


@dataclass(frozen=True, kw_only=True)
class _LoadedPart(BackendPart):
    loaded: Backend

    def load(self, locate: Locate = str) -> Backend:
        return self.loaded


@dataclass(frozen=True)
class SelfRatingStage:
    """Both stages on one copy of a local model, where the tagger asks the model that writes."""

    worker: ClassVar[str] = WritingStage.worker

    summariser: SummariserPart
    rating: RatingStage

    @property
    def needs(self) -> Needs:
        return self.rating.needs

    def load(self, locate: Locate) -> Process:
        assert isinstance(self.rating.tagger, PromptedPart)
        part = self.summariser.backend
        shared = _LoadedPart(part.settings, part.architecture, loaded=part.load(locate))
        write = WritingStage(replace(self.summariser, backend=shared)).load(locate)
        rate = replace(self.rating, tagger=replace(self.rating.tagger, backend=shared)).load(locate)
        return lambda batch: rate(write(batch))


def summaries_schema(summariser: SummariserPart) -> pa.Schema:
    schema = pa.schema([*TAGGED, *WRITTEN, *ROUGE])
    return schema.append(CANDIDATE) if summariser.settings.candidates > 1 else schema


def _write(summariser: Summariser, rows: list[TextRow]) -> list[list[Written] | Unscored]:
    sources = [row.source for row in rows if row.source.strip()]
    written = iter(summariser.write(sources) if sources else ())
    return [next(written) if row.source.strip() else _EMPTY for row in rows]


def _written_values(row: TextRow, written: list[Written] | Unscored) -> Values:
    if isinstance(written, Unscored):
        return row_values(row, written)
    return row_values(row) | {CANDIDATES: list(map(vars, written))}


def to_summarise(row: TextRow) -> TextRow:
    """The file's summary becomes the reference. Its labels are not about the summary to come."""
    reference = row.reference or row.text.strip() or None
    identity = {field.name: getattr(row, field.name) for field in fields(Row)}
    identity["extra"] = tuple(pair for pair in row.extra if pair[0] != "summariser")
    return TextRow(**identity, source=row.source, reference=reference)
