"""`eval --from`: a stored run's signals scored again, with no language model."""

import shutil
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from inside_ray.actors.base import Setup
from inside_ray.config.load import changed, public_settings
from inside_ray.config.schema import Config
from inside_ray.detectors.checks import checked_detectors, checked_fitted
from inside_ray.detectors.plugins import load_plugins
from inside_ray.detectors.registry import Signal
from inside_ray.detectors.scorer import methods_of
from inside_ray.errors import InsideRayError
from inside_ray.pipeline.answers import open_answers, scorers, store_answers
from inside_ray.pipeline.resources import Plan
from inside_ray.pipeline.run import Outcome, Place, Run, carry_out
from inside_ray.pipeline.session import ray_session
from inside_ray.pipeline.stream import counted, stream
from inside_ray.records import Generation, QARow, embedding_name
from inside_ray.runs import tables
from inside_ray.runs.folder import OPERATIONAL, SIGNALS, SUMMARIES, Manifest, RunFolder, new_manifest, read_parquet
from inside_ray.runs.results import measure
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import on_disk

AFTER_SAMPLING = (
    "from_run",
    "detectors",
    "rules",
    "eigenscore.",
    "scoring.",
    "embedding.",
    "sampling.k",
    "limit",
    "plugins",
    "thresholds",
)


def rescore(config: Config, place: Place, *, keep_signals: bool = True) -> Outcome:
    source = StoredRun.open(str(config.from_run)).folder
    stored = source.manifest()
    if stored is None or not (source.parts(SIGNALS) or (source.parts(SUMMARIES) and not keep_signals)):
        raise InsideRayError(f"{source.path} holds no signals to score")
    if config.embedding.layer is None:
        config = changed(config, {"embedding.layer": stored.settings["embedding.layer"]})
    config = checked_detectors(config, given_answers=stored.command == "score")
    inputs = stored.inputs | checked_fitted(config)
    _check_signals(config, source, stored)

    def work(run: Run) -> dict[str, Any]:
        if source.parts(SIGNALS):
            _score(run, config, source, keep_signals)
        for path in source.path.glob(f"{SUMMARIES}/[!_]*.parquet"):
            with on_disk(path) as local:
                run.folder.write(f"{SUMMARIES}/{path.name}", partial(shutil.copyfile, local))
        return measure(run.folder, config)

    return carry_out(config, place, new_manifest(stored.command, config, inputs), work)


def _score(run: Run, config: Config, source: RunFolder, keep_signals: bool) -> None:
    parts = (read_parquet(path, ["row"]) for path in source.parts(SIGNALS).values())
    extra = list({name: None for part in parts for row in tables.rows_of(part, QARow) for name, _ in row.extra})
    done, keys = open_answers(run, config, extra), source.done(SIGNALS)
    datasets = sorted({name for name, _ in keys})
    total = sum(not config.limit or position < config.limit for _, position in keys)
    if len(done) < total:
        batches = _scored(run, config, _signals(source, config.limit, done))
        store_answers(run, config, batches, datasets, extra, len(done), total, keep_signals)


def _scored(run: Run, config: Config, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """One scorer is as fast here as in an actor, and needs no Ray. A plugin may crash, so it gets an actor."""
    stage = scorers(config, Plan(config.max_workers or config.workers or 1, threads=1, gpus=0))
    if stage.plan.workers > 1 or load_plugins(config.plugins):
        with ray_session():
            yield from stream(run, batches, [stage])
        return
    scorer = stage.actor(Setup(config), *stage.arguments)
    scorer.load()
    yield from counted(run, map(scorer.process, batches))


def _signals(source: RunFolder, limit: int | None, done: set[tuple[str, int]]) -> Iterator[pa.Table]:
    for path in source.parts(SIGNALS).values():
        batch = read_parquet(path)
        keys = zip(batch["dataset"].to_pylist(), batch["position"].to_pylist(), strict=True)
        if len(batch := batch.filter([key not in done and (not limit or key[1] < limit) for key in keys])):
            yield batch


def _check_signals(config: Config, source: RunFolder, stored: Manifest) -> None:
    for key, value in public_settings(config).items():
        if not key.startswith(OPERATIONAL + AFTER_SAMPLING) and stored.settings.get(key, value) != value:
            raise InsideRayError(
                f"{source.path} was made with {key}={stored.settings[key]}, and --from cannot change that"
            )
    parts = (tables.generations_of(read_parquet(path)) for path in source.parts(SIGNALS).values())
    first = next((generation for part in parts for generation in part if isinstance(generation, Generation)), None)
    if first and config.sampling.k > len(first.samples):
        raise InsideRayError(f"sampling.k={config.sampling.k}, but {source.path} stores {len(first.samples)} samples")
    if "p_true" in config.detectors and "p_true" not in stored.settings["detectors"]:
        raise InsideRayError(
            f"{source.path} lacks the signal p_true, which the language model gives. Ask for it in a new run"
        )
    wanted = embedding_name(config.embedding.pooling, config.embedding.layer or 0)
    needed = any(Signal.EMBEDDINGS in detector.needs for detector in methods_of(config).values())
    if first and needed and wanted not in first.answer.embeddings:
        raise InsideRayError(
            f"{source.path} lacks the embeddings {wanted} (pooling:layer); "
            f"it has {', '.join(first.answer.embeddings)}. A new run can store more with embedding.store"
        )
