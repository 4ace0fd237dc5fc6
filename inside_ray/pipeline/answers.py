"""Questions through sampling and scoring actors, with the memory bank beside them."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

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
from inside_ray.sampling.clipping import precomputed_bounds, read_bounds, save_bounds
from inside_ray.sampling.request import Bounds
from inside_ray.stores import on_disk

MANY_EMPTY = 0.1


def answer_questions(run: Run, config: Config, plan: Plan, questions: Rows) -> None:
    done = open_answers(run, config, questions.extra)
    if len(done) == questions.count:
        return
    clipping = config.clipping
    rolling = (clipping.source, clipping.bank) == ("bank", "rolling")
    fixed = not rolling and clipping.source in ("bank", "precomputed")
    bounds = _fixed_bounds(run, config, plan, questions) if fixed else None
    with _memory_bank(config) if rolling else nullcontext() as bank:
        batches = batches_of(questions.without(done), questions.count - len(done), config.question_batch, plan.most)
        stages = [Stage(SamplerActor, config, plan, arguments=(bounds, bank)), scorers(config, plan)]
        answered = stream(run, batches, stages)
        store_answers(run, config, answered, questions.datasets, questions.extra, len(done), questions.count)
        if bank is not None and (held := ray.get(bank.count.remote())) < clipping.size:
            run.note(f"The rolling bank reached {held} of its {clipping.size} activations, so nothing was clipped.")
    answers = run.folder.read(ANSWERS, ["answer"])["answer"]
    if (empty := len(answers.filter(pc.equal(answers, "")))) > MANY_EMPTY * questions.count:
        run.note(
            f"{empty} of the answers are empty. Another prompt.style, or prompt.examples like your questions, may help."
        )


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
    keep_signals: bool = True,
) -> None:
    run.progress.update("answering", done, total)
    schema = tables.answers_schema(config)
    for batch in batches:
        if keep_signals:
            run.folder.write_part(SIGNALS, part_name(batch, datasets), batch.select(tables.SIGNALS.names))
        run.folder.write_part(ANSWERS, part_name(batch, datasets), tables.finished(batch, schema, extra))
        run.progress.update("answering", done := done + len(batch), total)


def scorers(config: Config, plan: Plan) -> Stage:
    """Scoring is a small part of the work: one actor keeps up with several samplers."""
    for module in load_plugins(config.plugins):  # a worker may not have them
        ray.cloudpickle.register_pickle_by_value(module)
    pool = Plan(1 + plan.workers // 4, threads=1, gpus=0, more=plan.more // 4)
    return Stage(ScorerActor, config, pool, share=0, arguments=(methods_of(config),))


@contextmanager
def _memory_bank(config: Config) -> Iterator[Any]:
    clipping = config.clipping
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    with tempfile.TemporaryDirectory(prefix="inside-ray-bank-") as folder:
        settings = clipping.size, clipping.percentile, clipping.bank == "rolling", Path(folder, "bank.safetensors")
        yield BankActor.options(scheduling_strategy=here).remote(*settings)  # type: ignore[attr-defined]


def _fixed_bounds(run: Run, config: Config, plan: Plan, questions: Rows) -> Bounds | None:
    """Stored with the run, so that a resumed one clips as it began."""
    if (stored := run.folder.path / CLIPPING_THRESHOLDS).exists():
        with on_disk(stored) as local:
            return read_bounds(local, config)
    if bounds := precomputed_bounds(config) or _calibrate(run, config, plan, questions):
        run.folder.write(CLIPPING_THRESHOLDS, partial(save_bounds, bounds, config))
    return bounds


def _calibrate(run: Run, config: Config, plan: Plan, questions: Rows) -> Bounds | None:
    """Samples a seeded choice of the questions, unclipped, into the bank. No label is read."""
    clipping, random = config.clipping, Random(config.seed)
    chosen = heapq.nsmallest(clipping.calibration_rows, questions.without(set()), key=lambda _: random.random())
    chosen.sort(key=lambda row: (row.dataset, row.position))  # those on one passage then share a batch
    run.progress.update("filling the memory bank", done := 0, len(chosen))
    with _memory_bank(config) as bank:
        batches = batches_of(chosen, len(chosen), config.question_batch, plan.workers)
        for batch in stream(run, batches, [Stage(SamplerActor, config, plan, arguments=(None, bank))]):
            run.progress.update("filling the memory bank", done := done + len(batch), len(chosen))
        held, bounds = ray.get([bank.count.remote(), bank.bounds.remote()])
    if held < clipping.size:
        run.note(f"The {len(chosen)} calibration questions gave the bank {held} of its {clipping.size} activations.")
    return bounds
