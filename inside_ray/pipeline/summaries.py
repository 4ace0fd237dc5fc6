"""Summaries through tagging actors; in `eval` and `summarize`, after a sampling actor has written them."""

from collections.abc import Iterator
from dataclasses import fields, replace

import pyarrow as pa

from inside_ray.actors.summariser import SummariserActor
from inside_ray.actors.tagger import RatingActor, TaggerActor
from inside_ray.config.load import changed
from inside_ray.config.schema import Config
from inside_ray.data.census import Rows
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.resources import Plan
from inside_ray.pipeline.run import Run
from inside_ray.pipeline.stream import Stage, batches_of, part_name, stream
from inside_ray.records import Row, SummaryRow
from inside_ray.runs import tables
from inside_ray.runs.folder import SUMMARIES

TAGGER_SHARE = 0.25  # of a worker's reserved CPUs and GPU, where it also holds the summariser


def tag_summaries(run: Run, config: Config, plan: Plan, rows: Rows, *, write_them: bool) -> None:
    schema = pa.schema([*tables.TAGGED, *((*tables.WRITTEN, *tables.ROUGE) if write_them else ())])
    run.folder.start_table(SUMMARIES, tables.empty(schema, rows.extra))
    finished = run.folder.done(SUMMARIES)
    if (done := len(finished)) == rows.count:
        return
    remaining: Iterator[Row] = rows.without(finished)
    stages, activity = [Stage(TaggerActor, config, plan)], "tagging"
    if write_them:
        remaining = (_to_summarise(row) for row in remaining if isinstance(row, SummaryRow))
        stages, activity = _writing_stages(config, plan), "summarising and tagging"
    run.progress.update(activity, done, rows.count)
    for batch in stream(run, batches_of(remaining, rows.count - done, config.summary_batch, plan.most), stages):
        run.folder.write_part(SUMMARIES, part_name(batch, rows.datasets), tables.finished(batch, schema, rows.extra))
        run.progress.update(activity, done := done + len(batch), rows.count)


def _writing_stages(config: Config, plan: Plan) -> list[Stage]:
    tagger = changed(config, {"api.base_url": None})  # the endpoint is the summariser's
    if plan.gpus <= 1:
        return [Stage(SummariserActor, config, plan, 1 - TAGGER_SHARE), Stage(RatingActor, tagger, plan, TAGGER_SHARE)]
    if config.tagger.name == "prompted":
        raise InsideRayError("a model on several GPUs cannot write and tag in one run. Choose another --tagger")
    # Ray gives an actor whole GPUs once it has more than one.
    on_cpu = changed(tagger, {"model.device": "cpu"})
    return [Stage(SummariserActor, config, plan), Stage(RatingActor, on_cpu, replace(plan, gpus=0), TAGGER_SHARE)]


def _to_summarise(row: SummaryRow) -> SummaryRow:
    """The file's summary becomes the reference. Its labels are not about the summary to come."""
    reference = row.reference or row.summary.strip() or None
    identity = {field.name: getattr(row, field.name) for field in fields(Row)}
    identity["extra"] = tuple(pair for pair in row.extra if pair[0] != "summariser")
    return SummaryRow(**identity, dialogue=row.dialogue, reference=reference)
