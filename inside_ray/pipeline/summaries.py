"""Summaries through tagging actors; in `eval`, after a sampling actor has written them."""

from collections.abc import Iterator

import pyarrow as pa

from inside_ray.actors.sampler import SummariserActor
from inside_ray.actors.scorer import RougeActor
from inside_ray.actors.tagger import TaggerActor
from inside_ray.config.schema import Config
from inside_ray.data.census import Rows
from inside_ray.pipeline.resources import Plan
from inside_ray.pipeline.run import Run
from inside_ray.pipeline.stream import Stage, batches_of, part_name, stream
from inside_ray.records import Row, SummaryRow
from inside_ray.runs import tables
from inside_ray.runs.folder import SUMMARIES

TAGGER_SHARE = 0.25  # of a worker's reserved CPUs and GPU, where it also holds the summariser


def tag_summaries(run: Run, config: Config, plan: Plan, rows: Rows, *, write_them: bool) -> None:
    schema = pa.schema([*tables.TAGGED, *(tables.ROUGE if write_them else ())])
    run.folder.start_table(SUMMARIES, schema)
    finished = run.folder.done(SUMMARIES)
    if (done := len(finished)) == rows.count:
        return

    def pool(actor: type, share: float) -> Stage:
        return Stage(actor, (config, plan.threads), plan.workers, plan.cpus * share, plan.gpus * share)

    remaining: Iterator[Row] = rows.without(finished)
    stages, activity = [pool(TaggerActor, 1)], "tagging"
    if write_them:
        remaining = (_to_summarise(row) for row in remaining if isinstance(row, SummaryRow))
        stages = [pool(SummariserActor, 1 - TAGGER_SHARE), pool(TaggerActor, TAGGER_SHARE), Stage(RougeActor)]
        activity = "summarising and tagging"
    run.progress.update(activity, done, rows.count)
    for batch in stream(run, batches_of(remaining, rows.count - done, config.batch_size, plan.workers), stages):
        run.folder.write_part(SUMMARIES, part_name(batch, rows.datasets), batch.select(schema.names))
        run.progress.update(activity, done := done + len(batch), rows.count)


def _to_summarise(row: SummaryRow) -> SummaryRow:
    """The file's summary becomes the reference. Its labels are not about the summary to come."""
    reference = row.reference or row.summary.strip() or None
    return SummaryRow(dataset=row.dataset, position=row.position, id=row.id, dialogue=row.dialogue, reference=reference)
