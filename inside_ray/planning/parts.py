"""From the settings to the parts of each job. Nothing below this reads the whole `Config`."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from inside_ray.backends import BackendPart, choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.components import Fingerprint
from inside_ray.config import schema
from inside_ray.config.load import public_settings
from inside_ray.config.schema import MOST_SAMPLES, Config
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.scorer import ScorerPart, methods_of
from inside_ray.detectors.sentences.registry import find_sentence_detector
from inside_ray.detectors.sentences.scorer import SentencesPart
from inside_ray.detectors.sentences.support import SUPPORT
from inside_ray.errors import InsideRayError
from inside_ray.metrics.rules import find_rule
from inside_ray.planning import defaults
from inside_ray.planning.plan import Answering, Checking, Summarising, Tagging
from inside_ray.sampling.clipping import read_bounds
from inside_ray.summarisers.part import SummariserPart
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.registry import choose_tagger
from inside_ray.tasks.answers.finals import has_enough_samples

BATCH_TEXTS = 64
ROLLING_BATCH = 64  # a rolling bank changes only between batches
Loaded = tuple[Any, Any]  # a user's own model and tokenizer


def answering(
    config: Config,
    *,
    given_answers: bool,
    has_contexts: bool = True,
    loaded: Loaded | None = None,
    kinds: Set[str] = frozenset(),
) -> tuple[Config, Answering]:
    """Also gives the settings as they were resolved. `kinds` are those of the data's questions."""
    check_kinds(config, defaults.kinds_asked(config, kinds))
    config = defaults.for_long_answers(config)
    clipping = config.clipping
    has_enough = has_enough_samples if config.sampling.stop_early else None
    backend = choose_backend(replace(sampler_settings(config), has_enough=has_enough))
    if clipping.source != "off" and not backend.clips:
        raise InsideRayError(f"clipping needs a local model, not {backend.title}")
    config = defaults.with_detectors(config, backend, given_answers=given_answers, kinds=kinds)
    backend = backend.around(*loaded) if loaded else backend.for_answers()
    config = defaults.with_backend(config, backend)
    scorer = scorer_part(config, has_contexts=has_contexts)
    scorer.check(backend.fingerprint)
    if (clipping.source == "precomputed") != (clipping.path is not None):
        raise InsideRayError("clipping.source=precomputed and clipping.path go together: give both, or neither")
    bounds = read_bounds(Path(clipping.path), backend.bounds_fingerprint) if clipping.path else None
    batch_rows = config.batch_size or (ROLLING_BATCH if clipping.rolling else backend.batch_rows)
    return config, Answering(backend.keeping(scorer.needs.signals), scorer, bounds, batch_rows)


def check_kinds(config: Config, kinds: Set[str]) -> None:
    """Each kind of question has its own prompt, so a threshold for one says nothing of another."""
    if not config.thresholds or has_tagger_threshold(config):
        return
    held = Acceptance.read(config.thresholds).holds_for.get("prompt.kind", "short")
    if held != "auto" and (others := kinds - {held}):
        raise InsideRayError(
            f"{config.thresholds} holds for prompt.kind={held}, not {min(others)}. Calibrate a run on such questions"
        )


def checking(config: Config, loaded: Loaded | None = None) -> tuple[Config, Checking]:
    """Thresholds hold for given answers or for the model's own. With none, either kind is taken."""
    if config.clipping.source == "bank":
        raise InsideRayError("here clipping.source is current, or precomputed with the clipping.path of a run")
    given = bool(config.thresholds and Acceptance.read(config.thresholds).given_answers)
    resolved, job = answering(config, given_answers=given, loaded=loaded)
    scorers = {given: job.scorer}
    refusals = {}
    try:  # the default detectors are not the same for the other kind
        other = defaults.with_detectors(config, job.backend, given_answers=not given)
    except InsideRayError as error:
        refusals[not given] = str(error)
    else:
        scorers[not given] = scorer_part(defaults.with_backend(other, job.backend))
    most_samples = config.sampling.k if "k" in config.sampling.model_fields_set else MOST_SAMPLES
    return resolved, Checking(job, scorers, refusals, most_samples, is_loaded=bool(loaded))


def tagging(config: Config) -> Tagging:
    return Tagging(_calibrated_tagger(config), config.batch_size or BATCH_TEXTS)


def summarising(config: Config, backend: BackendPart) -> Summarising:
    summariser = SummariserPart(config.summarize, backend)
    summariser.check()
    tagger = _calibrated_tagger(config)
    chooses = config.summarize.candidates > 1
    chooser = None
    if chooses and (name := config.summarize.chooser) and name != config.tagger.name:
        chooser = choose_tagger(schema.Tagging(name=name), backend.settings)
        if chooser.asks_language_model:
            raise InsideRayError(f"{name} cannot be summarize.chooser. It chooses as --tagger, with that key unset")
    if chooses and not chooser and config.fail_above is not None:
        raise InsideRayError(
            "--fail-above needs a tagger that did not choose the summaries. Name another in summarize.chooser"
        )
    return Summarising(summariser, tagger, chooser, config.batch_size or BATCH_TEXTS)


def tagger_part(config: Config) -> TaggerPart:
    return choose_tagger(config.tagger, sampler_settings(config))


def has_tagger_threshold(config: Config) -> bool:
    return bool(config.thresholds and Acceptance.read(config.thresholds).for_tagger)


def _calibrated_tagger(config: Config) -> TaggerPart:
    """A detector's thresholds are for the detector beside it."""
    tagger = tagger_part(config)
    if not (config.thresholds and has_tagger_threshold(config)):
        return tagger
    if config.tagger.threshold is not None:
        raise InsideRayError("thresholds and tagger.threshold both say what is flagged. Give just one")
    acceptance = Acceptance.read(config.thresholds)
    acceptance.fingerprint.check(config.thresholds, Fingerprint(public_settings(config)) | tagger.fingerprint)
    return replace(tagger, flag_from=acceptance.threshold)


def scorer_part(config: Config, *, has_contexts: bool = True) -> ScorerPart:
    """Where no row has a context, `risk` needs no tagger."""
    clipped = config.clipping.source != "off"
    return ScorerPart(
        methods=methods_of(config.detectors, clipped=clipped),
        rules={name: find_rule(name) for name in config.rules},
        scoring=config.scoring,
        eigenscore=config.eigenscore,
        k=config.sampling.k,
        embedding=config.embedding,
        thresholds=config.thresholds,
        clipped=clipped,
        sentences=_sentences_part(config) if config.sentences else None,
        trust_remote_code=config.model.trust_remote_code,
        tagger=tagger_part(config) if has_contexts and RISK in config.detectors else None,
    )


def _sentences_part(config: Config) -> SentencesPart:
    methods = {name: find_sentence_detector(name) for name in config.sentence_detectors}
    return SentencesPart(methods, tagger_part(config) if SUPPORT in methods else None)
