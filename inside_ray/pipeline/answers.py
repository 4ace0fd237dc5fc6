"""Questions through sampling and scoring into `answers/`, with the memory bank beside them."""

import heapq
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import groupby, islice
from random import Random

import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.actors.runner import Stages
from inside_ray.config.schema import Sampling
from inside_ray.data.scan import Rows
from inside_ray.metrics.abstentions import abstains
from inside_ray.metrics.rules import without_reasoning
from inside_ray.pipeline.executor import Executor
from inside_ray.pipeline.stream import Meter, TableWriter, stream_rows
from inside_ray.planning.plan import Answering, Rescoring
from inside_ray.runs.folder import ANSWERS, CLIPPING_BOUNDS, SIGNALS, SUMMARIES, RunFolder, read_parquet
from inside_ray.runs.run import Run
from inside_ray.sampling.clipping import read_bounds, save_bounds
from inside_ray.sampling.request import Bounds
from inside_ray.stores import on_disk
from inside_ray.tasks.answers import signals
from inside_ray.tasks.answers.stages import SamplingStage, ScoringStage
from inside_ray.tasks.answers.table import answers_schema
from inside_ray.tasks.batches import batches_of

MANY_EMPTY = 0.1


def answer(job: Answering, questions: Rows, run: Run, executor: Executor) -> None:
    clipping = job.backend.settings.clipping
    schema = answers_schema(job.scorer)
    writer = TableWriter(run.folder, ANSWERS, schema, questions.datasets, questions.extra, with_signals=True)
    _drop_cramped_batches(run.folder, job.backend.settings.sampling)
    _drop_judged_abstentions(run.folder)
    _open_signals(run.folder)
    done = writer.open()
    if len(done) == questions.count:
        return
    are_fixed = clipping.source in ("bank", "precomputed") and not clipping.rolling
    bounds = _fixed_bounds(job, questions, run, executor) if are_fixed else None
    batches = batches_of(questions.without(done), questions.count - len(done), job.batch_rows, job.samplers.most)
    with executor.memory_bank(clipping) if clipping.rolling else nullcontext() as bank:
        stages: Stages = [
            (SamplingStage(job.backend, job.self_check, bounds, bank), job.samplers),
            (ScoringStage(job.scorer), job.scorers),
        ]
        meter = Meter(run.progress, "answering", len(done), questions.count)
        stream_rows(run, executor, batches, stages, meter, writer)
        if bank is not None and (held := bank.count()) < clipping.size:
            run.note(f"The rolling bank reached {held} of its {clipping.size} activations, so nothing was clipped.")
    answers = run.folder.read(ANSWERS, ["answer"])["answer"]
    if (empty := len(answers.filter(pc.equal(answers, "")))) > MANY_EMPTY * questions.count:
        advice = "Another prompt.style, or prompt.examples like your questions, may help."
        run.note(f"{empty} of the answers are empty. {advice}")


def rescore(job: Rescoring, run: Run, executor: Executor) -> None:
    """The stored run's summaries are copied as they are."""
    if keys := job.source.done(SIGNALS):
        datasets = sorted({dataset for dataset, _ in keys})
        questions = signals.stored_questions(job.source)
        extra = list(dict.fromkeys(name for row in questions for name, _ in row.extra))
        writer = TableWriter(run.folder, ANSWERS, answers_schema(job.scorer), datasets, extra, job.keep_signals)
        _drop_judged_abstentions(run.folder)
        _open_signals(run.folder)
        by_dataset = groupby(sorted(keys), lambda key: key[0])  # a sample's positions have gaps
        wanted = {key for _, own in by_dataset for key in islice(own, job.limit)}
        if left := wanted - writer.open():
            stages: Stages = [(ScoringStage(job.scorer), job.scorers)]
            meter = Meter(run.progress, "answering", len(wanted) - len(left), len(wanted))
            stream_rows(run, executor, _stored_signals(job, left), stages, meter, writer)
    for path in job.source.files(SUMMARIES):
        with on_disk(path) as local:
            run.folder.write(f"{SUMMARIES}/{path.name}", partial(shutil.copyfile, local))


def _stored_signals(job: Rescoring, wanted: set[tuple[str, int]]) -> Iterator[pa.Table]:
    for path in job.source.batch_files(SIGNALS).values():
        batch = read_parquet(path)
        keys = zip(batch["dataset"].to_pylist(), batch["position"].to_pylist(), strict=True)
        if len(batch := batch.filter([key in wanted for key in keys])):
            yield signals.with_cut_off(batch, job.sampling)


def _open_signals(folder: RunFolder) -> None:
    """Drops those of any batch whose answers were not saved."""
    folder.start_table(SIGNALS, signals.SCHEMA)
    finished = folder.batch_files(ANSWERS)
    for name, path in folder.batch_files(SIGNALS).items():
        if name not in finished:
            path.unlink()


def _drop_cramped_batches(folder: RunFolder, sampling: Sampling) -> None:
    """Earlier releases cut users' own answers short, and judged them. Those are made again."""
    stored = folder.batch_files(SIGNALS)
    for name, path in folder.batch_files(ANSWERS).items():
        if name in stored and signals.is_cramped(read_parquet(stored[name]), sampling):
            path.unlink()


def _drop_judged_abstentions(folder: RunFolder) -> None:
    """Earlier releases called them wrong. Their batches are made again."""
    for path in folder.batch_files(ANSWERS).values():
        batch = read_parquet(path)
        answers = () if "abstained" in batch.column_names else batch["answer"].drop_null().to_pylist()
        if any(abstains(without_reasoning(answer)) for answer in answers):
            path.unlink()


def _fixed_bounds(job: Answering, questions: Rows, run: Run, executor: Executor) -> Bounds | None:
    """Stored with the run, so that a resumed one clips as it began."""
    fingerprint = job.backend.bounds_fingerprint
    if (stored := run.folder.path / CLIPPING_BOUNDS).exists():
        with on_disk(stored) as local:
            return read_bounds(local, fingerprint)
    if bounds := job.bounds or _fill_bank(job, questions, run, executor):
        run.folder.write(CLIPPING_BOUNDS, partial(save_bounds, bounds, fingerprint))
    return bounds


def _fill_bank(job: Answering, questions: Rows, run: Run, executor: Executor) -> Bounds | None:
    """Samples a seeded choice of the questions, unclipped, into the bank. No label is read."""
    clipping = job.backend.settings.clipping
    random = Random(job.backend.settings.seed)
    rows = questions.without(set())
    chosen = heapq.nsmallest(clipping.calibration_rows, rows, key=lambda _: random.random())
    chosen.sort(key=lambda row: (row.dataset, row.position))  # those on one passage then share a batch
    batches = batches_of(chosen, len(chosen), job.batch_rows, job.samplers.workers)
    meter = Meter(run.progress, "filling the memory bank", 0, len(chosen))
    with executor.memory_bank(clipping) as bank:
        stages: Stages = [(SamplingStage(job.backend, bank=bank), job.samplers)]
        stream_rows(run, executor, batches, stages, meter)
        if (held := bank.count()) < clipping.size:
            asked = f"The {len(chosen)} calibration questions"
            run.note(f"{asked} gave the bank {held} of its {clipping.size} activations.")
        return bank.bounds()
