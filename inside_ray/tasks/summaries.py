"""Summaries: a model writes one for each dialogue, which is then tagged, and measured by ROUGE."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar

import pyarrow as pa

from inside_ray.backends import Backend, BackendPart
from inside_ray.components import Fingerprint, Locate, Needs
from inside_ray.data.scan import Rows
from inside_ray.metrics.rouge import ROUGE_KINDS, summary_rouge
from inside_ray.progress import portion
from inside_ray.records import Row, TextRow, Unscored, Written
from inside_ray.runs.run import Run
from inside_ray.runs.tables import FLAG, NUMBER, ROWS, TEXT, TEXTS, Values, row_values, rows_of, table_of
from inside_ray.summarisers.choice import best_candidate
from inside_ray.summarisers.part import Summariser, SummariserPart
from inside_ray.taggers.judgement import Judgement, WordJudge, judge_rows
from inside_ray.taggers.part import TaggerPart
from inside_ray.tasks.base import Executor, Pool, Process, Stage
from inside_ray.tasks.batches import beside, on_open_rows, with_extras
from inside_ray.tasks.placement import place
from inside_ray.tasks.tagging.job import SummariesWriter
from inside_ray.tasks.tagging.table import TAGGED, tagged_values

TAGGER_SHARE = 0.25  # of a worker's reserved CPUs, where it also holds the summariser
WRITTEN = pa.schema(
    [("output", TEXT), ("cut_off", FLAG), ("well_formed", FLAG), ("own_tags", TEXTS), ("explanation", TEXT)]
)
ROUGE = pa.schema([(kind, NUMBER) for kind in ROUGE_KINDS])
CANDIDATES, CANDIDATE = "candidates", pa.field("candidate", pa.int64())  # all that were written, and the one kept
_EMPTY = Unscored("the dialogue is empty")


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
        started, tokens = time.perf_counter(), summariser.tokens_forwarded
        values = [_written_values(*pair) for pair in on_open_rows(batch, TextRow, partial(_write, summariser))]
        seconds, tokens = time.perf_counter() - started, summariser.tokens_forwarded - tokens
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
        own, other = self.tagger.needs, self.chooser.needs if self.chooser else Needs()
        memory_gb = own.memory_gb + other.memory_gb
        return replace(own, files=own.files + other.files, gpu=own.gpu or other.gpu, memory_gb=memory_gb)

    def load(self, locate: Locate) -> Process:
        judge = self.tagger.load(locate)
        return partial(self._process, judge, self.chooser.load(locate) if self.chooser else judge)

    def _process(self, judge: WordJudge, chooser: WordJudge, batch: pa.Table) -> pa.Table:
        started, rows = time.perf_counter(), rows_of(batch, TextRow)
        stored = batch.select(["unscored", CANDIDATES]).to_pylist()
        each = [[] if one["unscored"] else [Written(**own) for own in one[CANDIDATES]] for one in stored]
        written = [(row, own) for row, own in zip(rows, each, strict=True) if own]
        choices, values = _choices(judge, chooser, written), []
        for row, candidates, one in zip(rows, each, stored, strict=True):
            if one["unscored"]:
                values.append(tagged_values(row, Unscored(one["unscored"]), judge.cutoffs))
                continue
            at, judgement = next(choices)
            kept = candidates[at]
            own = tagged_values(replace(row, text=kept.summary), judgement, judge.cutoffs)
            rouge = summary_rouge(kept.summary, row.reference) if row.reference else {}
            values.append(own | vars(kept) | rouge | {CANDIDATE.name: at})
        table = table_of(values, pa.schema([*TAGGED, *WRITTEN, *ROUGE, CANDIDATE]))
        return beside(table, with_extras(batch, tagging_seconds=time.perf_counter() - started))


def _choices(
    judge: WordJudge, chooser: WordJudge, written: Sequence[tuple[TextRow, list[Written]]]
) -> Iterator[tuple[int, Judgement | Unscored]]:
    """For each dialogue, which candidate is kept, and the judge's view of that one."""
    texts = [[replace(row, text=one.summary) for one in own] for row, own in written]
    with portion(0, 1 if chooser is judge else 0.5):
        judged = iter(judge_rows(chooser, [text for own in texts for text in own]))
    views = [[next(judged) for _ in own] for own in texts]
    kept = [best_candidate(own, seen) for (_, own), seen in zip(written, views, strict=True)]
    if chooser is judge:
        return ((at, seen[at]) for at, seen in zip(kept, views, strict=True))
    with portion(0.5, 1):
        return zip(kept, judge_rows(judge, [own[at] for at, own in zip(kept, texts, strict=True)]), strict=True)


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
        part = self.summariser.backend
        shared = _LoadedPart(part.settings, part.architecture, loaded=part.load(locate))
        write = WritingStage(replace(self.summariser, backend=shared)).load(locate)
        rate = replace(self.rating, tagger=replace(self.rating.tagger, backend=shared)).load(locate)
        return lambda batch: rate(write(batch))


@dataclass(frozen=True)
class SummariesJob:
    summariser: SummariserPart
    tagger: TaggerPart
    dialogues: Rows
    batch_rows: int
    chooser: TaggerPart | None = None

    @property
    def fingerprint(self) -> Fingerprint:
        digests = self.chooser.fingerprint.digests if self.chooser else {}
        choosing = Fingerprint(digests={f"choosing {name}": digest for name, digest in digests.items()})
        return self.summariser.fingerprint | self.tagger.fingerprint | choosing

    def run(self, run: Run, executor: Executor) -> None:
        tagger, writer = self.tagger, self.summariser.backend
        if tagger.asks_language_model or tagger.settings.name == writer.settings.model.name:
            run.note("The model that wrote the summaries also judged them, so the tags are not independent.")
        shares_model = tagger.asks_language_model and writer.needs.gpu and writer.architecture == "causal"
        others = [part for part in (None if shares_model else tagger, self.chooser) if part]
        writer, pool = place(run, executor, writer, self.batch_rows, sum(part.needs.memory_gb for part in others))
        summariser, stages = replace(self.summariser, backend=writer), list[tuple[Stage, Pool]]()
        chooser = self.chooser and replace(self.chooser, backend=writer).placed(on_gpu=pool.has_room)
        if shares_model:
            stages += [(SelfRatingStage(summariser, RatingStage(tagger, chooser)), pool)]
        else:
            tagger = replace(tagger, backend=writer).placed(on_gpu=pool.has_room)
            tagging = replace(pool, gpus=pool.gpus if pool.has_room else 0, share=TAGGER_SHARE, shards=1)
            stages += [(WritingStage(summariser), replace(pool, share=1 - TAGGER_SHARE))]
            stages += [(RatingStage(tagger, chooser), tagging)]
        schema = pa.schema([*TAGGED, *WRITTEN, *ROUGE])
        if self.summariser.settings.candidates > 1:
            schema = schema.append(CANDIDATE)
        table = SummariesWriter(self.dialogues, self.batch_rows, schema, "summarising and tagging", _to_summarise)
        table.write(run, executor, stages)


def _write(summariser: Summariser, rows: list[TextRow]) -> list[list[Written] | Unscored]:
    dialogues = [row.source for row in rows if row.source.strip()]
    written = iter(summariser.write(dialogues) if dialogues else ())
    return [next(written) if row.source.strip() else _EMPTY for row in rows]


def _written_values(row: TextRow, written: list[Written] | Unscored) -> Values:
    if isinstance(written, Unscored):
        return row_values(row, written)
    return row_values(row) | {CANDIDATES: list(map(vars, written))}


def _to_summarise(row: TextRow) -> TextRow:
    """The file's summary becomes the reference. Its labels are not about the summary to come."""
    reference = row.reference or row.text.strip() or None
    identity = {field.name: getattr(row, field.name) for field in fields(Row)}
    identity["extra"] = tuple(pair for pair in row.extra if pair[0] != "summariser")
    return TextRow(**identity, source=row.source, reference=reference)
