"""Texts through a tagger into `summaries/`: those that the rows bring, or summaries written now."""

from inside_ray.actors.runner import Stages
from inside_ray.data.scan import Rows
from inside_ray.pipeline.executor import Executor
from inside_ray.pipeline.stream import Meter, TableWriter, stream_rows
from inside_ray.planning.plan import Summarising, Tagging
from inside_ray.records import TextRow
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.run import Run
from inside_ray.tasks.batches import batches_of
from inside_ray.tasks.summaries import RatingStage, SelfRatingStage, WritingStage, summaries_schema, to_summarise
from inside_ray.tasks.tagging.stage import TaggingStage
from inside_ray.tasks.tagging.table import TAGGED


def tag(job: Tagging, rows: Rows, run: Run, executor: Executor) -> None:
    writer = TableWriter(run.folder, SUMMARIES, TAGGED, rows.datasets, rows.extra)
    done = writer.open()
    if len(done) == rows.count:
        return
    batches = batches_of(rows.without(done), rows.count - len(done), job.batch_rows, job.taggers.most)
    stages: Stages = [(TaggingStage(job.tagger), job.taggers)]
    meter = Meter(run.progress, "tagging", len(done), rows.count)
    stream_rows(run, executor, batches, stages, meter, writer)


def summarise(job: Summarising, rows: Rows, run: Run, executor: Executor) -> None:
    schema = summaries_schema(job.summariser)
    writer = TableWriter(run.folder, SUMMARIES, schema, rows.datasets, rows.extra)
    done = writer.open()
    if len(done) == rows.count:
        return
    left = (to_summarise(row) for row in rows.without(done) if isinstance(row, TextRow))
    batches = batches_of(left, rows.count - len(done), job.batch_rows, job.writers.most)
    rating = RatingStage(job.tagger, job.chooser)
    stages: Stages = [(WritingStage(job.summariser), job.writers), (rating, job.taggers)]
    if job.shares_model:
        stages = [(SelfRatingStage(job.summariser, rating), job.writers)]
    meter = Meter(run.progress, "summarising and tagging", len(done), rows.count)
    stream_rows(run, executor, batches, stages, meter, writer)
