"""`eval --from`: a stored run's signals scored again, with no language model."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from inside_ray.backends import choose_backend
from inside_ray.components import Fingerprint, Signal
from inside_ray.config.load import public_settings
from inside_ray.config.schema import Config, Model, Sampling
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.scorer import ScorerPart
from inside_ray.errors import InsideRayError
from inside_ray.records import Generation, QARow, embedding_name
from inside_ray.runs.damage import check_signals
from inside_ray.runs.folder import OPERATIONAL, SIGNALS, SUMMARIES, Manifest, RunFolder, read_parquet
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.runs.tables import rows_of
from inside_ray.stores import on_disk
from inside_ray.tasks.answers.build import scorer_part, scores_fingerprint, with_detectors
from inside_ray.tasks.answers.job import AnswersWriter
from inside_ray.tasks.answers.signals import generations_of, with_cut_off
from inside_ray.tasks.answers.stages import ScoringStage, scoring_pool
from inside_ray.tasks.answers.table import answers_schema
from inside_ray.tasks.base import Executor, Pool
from inside_ray.tasks.settings import sampler_settings

AFTER_SAMPLING = (
    *("from_run", "detectors", "rules", "eigenscore.", "scoring.", "embedding.", "sampling.k", "limit"),
    *("plugins", "thresholds", "sentence_detectors"),
)


@dataclass(frozen=True)
class RescoreJob:
    source: RunFolder
    stored: Manifest
    scorer: ScorerPart
    pool: Pool
    limit: int | None
    keep_signals: bool
    device: Model  # says where second models may run
    sampling: Sampling

    def run(self, run: Run, executor: Executor) -> None:
        if self.source.parts(SIGNALS):
            self._score(run, executor)
        for path in self.source.files(SUMMARIES):
            with on_disk(path) as local:
                run.folder.write(f"{SUMMARIES}/{path.name}", partial(shutil.copyfile, local))

    def _score(self, run: Run, executor: Executor) -> None:
        extra = list({name: None for row in _questions(self.source) for name, _ in row.extra})
        keys = self.source.done(SIGNALS)
        writer = AnswersWriter(run, answers_schema(self.scorer), sorted({name for name, _ in keys}), extra)
        total = sum(not self.limit or position < self.limit for _, position in keys)
        if len(done := writer.open()) < total:
            on_gpu = self.scorer.has_models and executor.finds_gpu(self.device)
            scorer, pool = self.scorer.placed(on_gpu=on_gpu), executor.pool(self.device) if on_gpu else self.pool
            batches = (with_cut_off(batch, self.sampling) for batch in _signals(self.source, self.limit, done))
            scored = executor.stream(batches, [(ScoringStage(scorer), pool)])
            writer.write(scored, len(done), total, keep_signals=self.keep_signals)


def build_rescoring(config: Config, *, keep_signals: bool = True) -> tuple[Config, RescoreJob]:
    """Also gives the settings as they were resolved."""
    source = StoredRun.open(str(config.from_run))
    folder, stored = source.folder, source.folder.manifest()
    if stored is None or not (folder.parts(SIGNALS) or (folder.parts(SUMMARIES) and not keep_signals)):
        raise InsideRayError(f"{folder.path} holds no signals to score")
    check_signals(folder)
    if config.embedding.layer is None:
        config = config.replace(embedding=config.embedding.replace(layer=source.config.embedding.layer))
    backend = choose_backend(sampler_settings(config))
    config = with_detectors(config, backend, given_answers=stored.command == "score")
    has_contexts = RISK in config.detectors and any(row.has_source for row in _questions(folder))
    scorer = scorer_part(config, has_contexts=has_contexts)
    scorer.check(Fingerprint(digests=scores_fingerprint(source).digests) | backend.fingerprint)
    _check_request(config, scorer, folder, stored)
    pool = scoring_pool(Pool(config.max_workers or config.workers or 1, threads=1, gpus=0))
    device = Model(device=config.model.device)
    return config, RescoreJob(folder, stored, scorer, pool, config.limit, keep_signals, device, config.sampling)


def _questions(source: RunFolder) -> Iterator[QARow]:
    for path in source.parts(SIGNALS).values():
        yield from rows_of(read_parquet(path, ["row"]), QARow)


def _signals(source: RunFolder, limit: int | None, done: set[tuple[str, int]]) -> Iterator[pa.Table]:
    for path in source.parts(SIGNALS).values():
        batch = read_parquet(path)
        keys = zip(batch["dataset"].to_pylist(), batch["position"].to_pylist(), strict=True)
        if len(batch := batch.filter([key not in done and (not limit or key[1] < limit) for key in keys])):
            yield batch


def _check_request(config: Config, scorer: ScorerPart, source: RunFolder, stored: Manifest) -> None:
    for key, value in public_settings(config).items():
        if not key.startswith(OPERATIONAL + AFTER_SAMPLING) and stored.settings.get(key, value) != value:
            raise InsideRayError(
                f"{source.path} was made with {key}={stored.settings[key]}, and --from cannot change that"
            )
    parts = (generations_of(read_parquet(path)) for path in source.parts(SIGNALS).values())
    first = next((generation for part in parts for generation in part if isinstance(generation, Generation)), None)
    if first and config.sampling.k > (most := max(len(first.samples), stored.settings["sampling.k"])):
        raise InsideRayError(f"sampling.k={config.sampling.k}, but {source.path} stores {most} samples")
    if "p_true" in config.detectors and "p_true" not in stored.settings["detectors"]:
        raise InsideRayError(
            f"{source.path} lacks the signal p_true, which the language model gives. Ask for it in a new run"
        )
    kept = {
        Signal.ATTENTION: first and first.answer.attention,
        Signal.ALTERNATIVES: first and first.answer.alternatives,
    }
    if first and (lacking := [one for one, value in kept.items() if value is None and one in scorer.needs.signals]):
        raise InsideRayError(
            f"{source.path} lacks the signal {lacking[0].name.lower()}, which is kept only for a detector that "
            "reads it. Ask for that detector in a new run"
        )
    wanted = embedding_name(config.embedding.pooling, config.embedding.layer or 0)
    needed = Signal.EMBEDDINGS in scorer.needs.signals
    if first and needed and wanted not in first.answer.embeddings:
        raise InsideRayError(
            f"{source.path} lacks the embeddings {wanted} (pooling:layer); "
            f"it has {', '.join(first.answer.embeddings)}. A new run can store more with embedding.store"
        )
