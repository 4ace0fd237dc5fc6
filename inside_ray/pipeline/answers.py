"""Questions through sampling and scoring actors, with the memory bank beside them."""

import heapq
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import ray

from inside_ray.actors.bank import BankActor
from inside_ray.actors.sampler import SamplerActor
from inside_ray.actors.scorer import ScorerActor
from inside_ray.config.schema import Config
from inside_ray.data.census import Rows
from inside_ray.detectors.plugins import load_plugins
from inside_ray.detectors.scorer import methods_of
from inside_ray.pipeline.resources import Plan
from inside_ray.pipeline.run import Run
from inside_ray.pipeline.stream import Stage, batches_of, part_name, stream
from inside_ray.runs import tables
from inside_ray.runs.folder import ANSWERS, CLIPPING_THRESHOLDS, SIGNALS
from inside_ray.sampling.clipping import read_bounds, save_bounds
from inside_ray.sampling.request import Bounds

MANY_EMPTY = 0.1


def answer_questions(run: Run, config: Config, plan: Plan, questions: Rows) -> None:
    done = open_answers(run, config, questions.extra)
    if len(done) == questions.count:
        return
    clipping, bank, bounds = config.clipping, None, None
    if clipping.source == "bank" and clipping.bank == "rolling":
        bank = BankActor.remote(clipping.size, clipping.percentile, True)  # type: ignore[attr-defined]
    elif clipping.source in ("bank", "precomputed"):
        bounds = _fixed_bounds(run, config, plan, questions)
    batches = batches_of(questions.without(done), questions.count - len(done), config.question_batch, plan.workers)
    stages = [_samplers(config, plan, bounds, bank), scorers(config, plan)]
    store_answers(
        run, config, stream(run, batches, stages), questions.datasets, questions.extra, len(done), questions.count
    )
    if (empty := run.folder.read(ANSWERS, ["answer"])["answer"].to_pylist().count("")) > MANY_EMPTY * questions.count:
        run.note(
            f"{empty} of the answers are empty. Another prompt.style, or prompt.examples like your questions, may help."
        )
    if bank is not None and (held := ray.get(bank.count.remote())) < clipping.size:
        run.note(f"The rolling bank reached {held} of its {clipping.size} activations, so nothing was clipped.")


def open_answers(run: Run, config: Config, extra: Sequence[str]) -> set[tuple[str, int]]:
    """The rows that an earlier try finished. A batch counts once its answers are in, which go in last."""
    run.folder.start_table(SIGNALS, tables.SIGNALS)
    run.folder.start_table(ANSWERS, tables.empty(tables.answers_schema(config), extra))
    finished = run.folder.parts(ANSWERS)
    for name, path in run.folder.parts(SIGNALS).items():
        if name not in finished:
            path.unlink()
    return run.folder.done(ANSWERS)


def store_answers(
    run: Run,
    config: Config,
    batches: Iterable[pa.Table],
    datasets: list[str],
    extra: Sequence[str],
    done: int,
    total: int,
) -> None:
    run.progress.update("answering", done, total)
    schema = tables.answers_schema(config)
    for batch in batches:
        run.folder.write_part(SIGNALS, part_name(batch, datasets), batch.select(tables.SIGNALS.names))
        run.folder.write_part(ANSWERS, part_name(batch, datasets), tables.finished(batch, schema, extra))
        run.progress.update("answering", done := done + len(batch), total)


def scorers(config: Config, plan: Plan) -> Stage:
    """Scoring is a small part of the work: one actor keeps up with several samplers."""
    for module in load_plugins(config.plugins):  # a worker may not have them
        ray.cloudpickle.register_pickle_by_value(module)
    return Stage(ScorerActor, (config, methods_of(config)), size=1 + plan.workers // 4)


def _samplers(config: Config, plan: Plan, bounds: Bounds | None, bank: Any) -> Stage:
    return Stage(SamplerActor, (config, plan.threads, bounds, bank), plan.workers, plan.cpus, plan.gpus)


def _fixed_bounds(run: Run, config: Config, plan: Plan, questions: Rows) -> Bounds | None:
    """Stored with the run, so that a resumed one clips as it began."""
    stored = run.folder.path / CLIPPING_THRESHOLDS
    if stored.exists():
        return read_bounds(stored, config)
    path = config.clipping.path
    if bounds := read_bounds(Path(path), config) if path else _calibrate(run, config, plan, questions):
        run.folder.write(CLIPPING_THRESHOLDS, partial(save_bounds, bounds, config))
    return bounds


def _calibrate(run: Run, config: Config, plan: Plan, questions: Rows) -> Bounds | None:
    """Samples a seeded choice of the questions, unclipped, into the bank. No label is read."""
    clipping, random = config.clipping, Random(config.seed)
    chosen = heapq.nsmallest(clipping.calibration_rows, questions.without(set()), key=lambda _: random.random())
    chosen.sort(key=lambda row: (row.dataset, row.position))  # those on one passage then share a batch
    bank = BankActor.remote(clipping.size, clipping.percentile, False)  # type: ignore[attr-defined]
    run.progress.update("filling the memory bank", done := 0, len(chosen))
    batches = batches_of(chosen, len(chosen), config.question_batch, plan.workers)
    for batch in stream(run, batches, [_samplers(config, plan, None, bank)]):
        run.progress.update("filling the memory bank", done := done + len(batch), len(chosen))
    if (held := ray.get(bank.count.remote())) < clipping.size:
        run.note(f"The {len(chosen)} calibration questions gave the bank {held} of its {clipping.size} activations.")
    return ray.get(bank.bounds.remote())
