"""Plans `eval --from`, and refuses what the stored run's signals cannot give."""

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.components import Fingerprint, Signal
from inside_ray.config.load import Settings, public_settings
from inside_ray.config.schema import Config
from inside_ray.detectors.risk import RISK
from inside_ray.errors import InsideRayError
from inside_ray.planning import defaults
from inside_ray.planning.hardware import Pool
from inside_ray.planning.parts import check_kinds, scorer_part
from inside_ray.planning.placement import scoring_pool
from inside_ray.planning.plan import Rescoring
from inside_ray.records import Generation, embedding_name
from inside_ray.runs.damage import check_signals
from inside_ray.runs.folder import OPERATIONAL, SIGNALS, SUMMARIES, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.fingerprint import scores_fingerprint
from inside_ray.tasks.answers.signals import generations_of, stored_questions

AFTER_SAMPLING = (
    *("from_run", "detectors", "rules", "eigenscore.", "scoring.", "embedding.", "sampling.k"),
    *("limit", "suite", "plugins", "thresholds", "sentence_detectors"),
)


def rescoring(config: Config, *, keep_signals: bool) -> tuple[Config, Rescoring]:
    """Also gives the settings as they were resolved."""
    source = StoredRun.open(str(config.from_run))
    folder = source.folder
    stored = folder.manifest()
    if stored is None or not (folder.batch_files(SIGNALS) or (folder.batch_files(SUMMARIES) and not keep_signals)):
        raise InsideRayError(f"{folder.path} holds no signals to score")
    check_signals(folder)
    config = defaults.with_stored_layer(config, source.config)
    kinds = {row.kind for row in stored_questions(folder)}
    if others := kinds - defaults.kinds_asked(config, kinds):
        raise InsideRayError(f"{folder.path} was made with prompt.kind={min(others)}, and --from cannot change that")
    check_kinds(config, kinds)
    config = defaults.for_kinds(config, kinds)
    backend = choose_backend(sampler_settings(config))
    config = defaults.with_detectors(config, backend, given_answers=stored.command == "score")
    has_contexts = RISK in config.detectors and any(row.has_source for row in stored_questions(folder))
    scorer = scorer_part(config, has_contexts=has_contexts)
    scorer.check(Fingerprint(digests=scores_fingerprint(source).digests) | backend.fingerprint)
    scorers = scoring_pool(Pool(config.max_workers or config.workers or 1))
    job = Rescoring(folder, stored, scorer, config.sampling, config.limit, keep_signals, scorers)
    _check_settings(config, job)
    _check_signals(config, job)
    return config, job


def _check_settings(config: Config, job: Rescoring) -> None:
    path = job.source.path
    stored: Settings = {"sample": None} | job.stored.settings
    for key, value in public_settings(config).items():
        if not key.startswith(OPERATIONAL + AFTER_SAMPLING) and stored.get(key, value) != value:
            raise InsideRayError(f"{path} was made with {key}={stored[key]}, and --from cannot change that")
    if "p_true" in config.detectors and "p_true" not in stored["detectors"]:
        raise InsideRayError(f"{path} lacks the signal p_true, which the language model gives. Ask for it in a new run")


def _check_signals(config: Config, job: Rescoring) -> None:
    """By the first row that has any."""
    path = job.source.path
    batches = (generations_of(read_parquet(file)) for file in job.source.batch_files(SIGNALS).values())
    first = next((row for batch in batches for row in batch if isinstance(row, Generation)), None)
    if first is None:
        return
    if config.sampling.k > (most := max(len(first.samples), job.stored.settings["sampling.k"])):
        raise InsideRayError(f"sampling.k={config.sampling.k}, but {path} stores {most} samples")
    needed = job.scorer.needs.signals
    answer = first.answer
    for signal, kept in ((Signal.ATTENTION, answer.attention), (Signal.ALTERNATIVES, answer.alternatives)):
        if signal in needed and kept is None:
            raise InsideRayError(
                f"{path} lacks the signal {signal.name.lower()}, which is kept only for a detector "
                "that reads it. Ask for that detector in a new run"
            )
    wanted = embedding_name(config.embedding.pooling, config.embedding.layer or 0)
    if Signal.EMBEDDINGS in needed and wanted not in answer.embeddings:
        raise InsideRayError(
            f"{path} lacks the embeddings {wanted} (pooling:layer); "
            f"it has {', '.join(answer.embeddings)}. A new run can store more with embedding.store"
        )
