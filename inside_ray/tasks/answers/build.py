"""From the settings to the components that answer and score. Nothing below this reads the whole `Config`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from inside_ray.backends import BackendPart, choose_backend
from inside_ray.backends.base import settings_fingerprint
from inside_ray.components import Fingerprint, Signal
from inside_ray.config.schema import NO_MODEL, Config
from inside_ray.detectors.choice import choose_detectors, choose_sentence_detectors, suited_defaults
from inside_ray.detectors.registry import Evidence
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.scorer import ScorerPart, methods_of, scoring_fingerprint
from inside_ray.detectors.sentences.registry import find_sentence_detector
from inside_ray.detectors.sentences.scorer import SentencesPart
from inside_ray.detectors.sentences.support import SUPPORT
from inside_ray.errors import InsideRayError
from inside_ray.runs.stored import StoredRun
from inside_ray.sampling.clipping import read_bounds
from inside_ray.sampling.request import Bounds
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.registry import choose_tagger
from inside_ray.tasks.settings import sampler_settings, with_backend

LONG_ANSWER_TOKENS = 128
ROLLING_BATCH = 64  # a rolling bank changes only between batches


@dataclass(frozen=True)
class AnswerParts:
    backend: BackendPart
    scorer: ScorerPart
    bounds: Bounds | None  # those of `clipping.path`
    batch_rows: int

    @property
    def self_check(self) -> bool:
        return Signal.SELF_CHECK in self.scorer.needs.signals


def build_answers(
    config: Config, *, given_answers: bool, has_contexts: bool = True, loaded: tuple[Any, Any] | None = None
) -> tuple[Config, AnswerParts]:
    """Also gives the settings as they were resolved. `loaded` is a user's own model and tokenizer."""
    config = _for_long_answers(config) if config.sentences else config
    backend = choose_backend(sampler_settings(config))
    if config.clipping.source != "off" and not backend.clips:
        raise InsideRayError(f"clipping needs a local model, not {backend.title}")
    config = with_detectors(config, backend, given_answers=given_answers)
    backend = backend.around(*loaded) if loaded else backend.for_answers()
    config = with_backend(config, backend)
    scorer = scorer_part(config, has_contexts=has_contexts)
    scorer.check(backend.fingerprint)
    clipping = config.clipping
    if (clipping.source == "precomputed") != (clipping.path is not None):
        raise InsideRayError("clipping.source=precomputed and clipping.path go together: give both, or neither")
    bounds = read_bounds(Path(clipping.path), backend.bounds_fingerprint) if clipping.path else None
    batch_rows = config.batch_size or (ROLLING_BATCH if clipping.rolling else backend.batch_rows)
    return config, AnswerParts(backend.keeping(scorer.needs.signals), scorer, bounds, batch_rows)


def with_given_samples(config: Config, most: int) -> Config:
    """Changes what the user left unset: no model is loaded, and every sample counts."""
    if "name" not in config.model.model_fields_set and not config.api.base_url:
        config = config.replace(model=config.model.replace(name=NO_MODEL))
    if "k" not in config.sampling.model_fields_set:
        config = config.replace(sampling=config.sampling.replace(k=most))
    return config


def with_detectors(config: Config, backend: BackendPart, *, given_answers: bool) -> Config:
    asked = config.detectors
    if not config.from_run:
        asked = tuple(suited_defaults(asked, backend, given_answers=given_answers, sentences=config.sentences))
    detectors = choose_detectors(
        asked, backend, given_answers=given_answers, thresholds=config.thresholds, probe=config.scoring.probe
    )
    if config.sentences:
        chosen = choose_sentence_detectors(
            config.sentence_detectors, backend, given_answers=given_answers, thresholds=config.thresholds
        )
        config = config.replace(sentence_detectors=chosen)
    return config.replace(detectors=detectors, rules=(*config.rules, "rouge_l", "exact"))


def scorer_part(config: Config, *, has_contexts: bool = True) -> ScorerPart:
    """Where no row has a context, `risk` needs no tagger."""
    clipped = config.clipping.source != "off"
    return ScorerPart(
        methods=methods_of(config.detectors, clipped=clipped),
        rules=config.rules,
        scoring=config.scoring,
        eigenscore=config.eigenscore,
        k=config.sampling.k,
        evidence=partial(Evidence, config=config),
        thresholds=config.thresholds,
        clipped=clipped,
        sentences=_sentences_part(config) if config.sentences else None,
        trust_remote_code=config.model.trust_remote_code,
        tagger=answers_tagger(config) if has_contexts and RISK in config.detectors else None,
    )


def answers_tagger(config: Config) -> TaggerPart:
    """Unlike in `tag`, an endpoint that the tagger does not ask is no mistake: it writes the samples."""
    return choose_tagger(config.tagger, choose_backend(sampler_settings(config)))


def _sentences_part(config: Config) -> SentencesPart:
    methods = {name: find_sentence_detector(name) for name in config.sentence_detectors}
    return SentencesPart(methods, answers_tagger(config) if SUPPORT in methods else None)


def scores_fingerprint(run: StoredRun) -> Fingerprint:
    """What thresholds or a probe hold for, if they are fitted to a stored run's scores."""
    config, manifest = run.config, run.folder.manifest()
    assert manifest is not None
    digests = {name: one for name, one in manifest.inputs.items() if name.startswith(("content of", "probe", "plugin"))}
    settings = settings_fingerprint(sampler_settings(config)) | scoring_fingerprint(config.eigenscore, config.scoring)
    return settings | Fingerprint(digests=digests)


def _for_long_answers(config: Config) -> Config:
    """Changes whatever the user left unset, whose default is for short ones."""
    prompt, sampling = config.prompt, config.sampling
    prompt = prompt.replace(
        stop=prompt.stop if "stop" in prompt.model_fields_set else (),
        examples=prompt.examples or (),
        system=prompt.system or "",
    )
    return config.replace(
        prompt=prompt, sampling=sampling.replace(max_new_tokens=sampling.max_new_tokens or LONG_ANSWER_TOKENS)
    )
