"""A `Tagger` and a `Detector`, on the rows of many requests at once."""

import logging
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from inside_ray.api import Detector, Tagger, is_for_given_answers, share_tagger
from inside_ray.backends import BackendPart
from inside_ray.components import Locate
from inside_ray.config.load import Settings, flatten
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.plugins import load_plugins
from inside_ray.results import Check, Tagged
from inside_ray.serving.messages import CheckRequest, Failure, FieldRule, Reply, Row, TagRequest
from inside_ray.tasks.answers.build import answers_tagger, build_answers, with_detectors
from inside_ray.tasks.tagging.build import build_tagger

_JSON: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Tagged, Check)}
_FIRST_TAG = TagRequest(source="The shop opens at nine.", text="The shop opens at ten.")
# It brings its samples, so no endpoint is asked.
_FIRST_CHECK = CheckRequest(question="When does the shop open?", answer="At ten", samples=["At nine", "At ten"])


@dataclass(frozen=True)
class ModelsPart:
    """What a replica loads, as it is known before it does."""

    tagger: Settings | None
    detector: Settings | None
    files: tuple[str, ...]  # those on this machine's disk are sent to replicas on others
    needs_gpu: bool
    rules: tuple[FieldRule, ...]  # for the rows to check
    warm_up: tuple[Row, ...]  # rows that bring in what loads on first use

    @classmethod
    def build(cls, config: Config) -> "ModelsPart":
        """Finds the user's mistakes, as far as that takes no model."""
        load_plugins(config.plugins)
        tagger = detector = None
        files, needs_gpu = [*config.plugins], False
        rules: tuple[FieldRule, ...] = ()
        warm_up: list[Row] = []
        if "tag" in config.serve.routes:
            own = config if config.tagger.name == "prompted" else _without_endpoint(config)
            part = build_tagger(own)
            _ = part.fingerprint  # it checks that the models are there
            tagger, needs_gpu = _settings(own, part.backend.settings.model.name), part.needs.gpu
            files += part.needs.files
            warm_up += [] if part.backend.hosted else [_FIRST_TAG]
        if "check" in config.serve.routes:
            if config.clipping.source == "bank":
                raise InsideRayError("here clipping.source is current, or precomputed with the clipping.path of a run")
            settled, parts = build_answers(config, given_answers=is_for_given_answers(config))
            detector, rules = _settings(config, settled.model.name), _rules(config, parts.backend)
            if settled.model.reader:
                detector["model.reader"] = settled.model.reader
            files += [*parts.backend.needs.files, *parts.scorer.needs.files, *filter(None, [config.clipping.path])]
            files += answers_tagger(config).needs.files  # for rows with a context
            needs_gpu |= parts.backend.needs.gpu
            warm_up += [] if any(rule.refuses(_FIRST_CHECK) for rule in rules) else [_FIRST_CHECK]
        return cls(tagger, detector, tuple(files), needs_gpu, rules, tuple(warm_up))

    def load(self, locate: Locate = str) -> "Models":
        tagger = detector = None
        if self.tagger is not None:
            settings = _located(self.tagger, locate)
            tagger = Tagger(settings["tagger.name"], settings=settings)
        if self.detector is not None:
            settings = _located(self.detector, locate)
            detector = Detector(settings["model.name"], settings=settings)
        if tagger and detector:
            share_tagger(detector, tagger)
        models = Models(tagger, detector)
        models.results(self.warm_up)
        return models


class Models:
    def __init__(self, tagger: Tagger | None, detector: Detector | None) -> None:
        self._tagger, self._detector = tagger, detector

    def replies(self, requests: Sequence[Sequence[Row]]) -> list[Reply]:
        """If they fail together, each is tried alone, so that a request fails for its own fault only."""
        try:
            results = iter(self.results([row for rows in requests for row in rows]))
        except Exception as error:
            if len(requests) > 1:
                return [reply for rows in requests for reply in self.replies([rows])]
            return [_failure(error)]
        return [[next(results) for _ in rows] for rows in requests]

    def results(self, rows: Sequence[Row]) -> list[bytes]:
        """One call of the library for each kind of row."""
        kinds: dict[tuple[bool, ...], list[int]] = {}
        for at, row in enumerate(rows):
            kind: tuple[bool, ...] = () if isinstance(row, TagRequest) else (row.answer is None, row.samples is None)
            kinds.setdefault(kind, []).append(at)
        found = {}
        for kind, places in kinds.items():
            alike: list[Any] = [rows[at] for at in places]
            for at, result in zip(places, self._check(alike) if kind else self._tag(alike), strict=True):
                found[at] = _JSON[type(result)].dump_json(result)
        return [found[at] for at in range(len(rows))]

    def _tag(self, rows: list[TagRequest]) -> list[Tagged]:
        assert self._tagger
        questions: list[Any] = [row.question for row in rows]
        return self._tagger.tag([row.source for row in rows], [row.text for row in rows], questions)

    def _check(self, rows: list[CheckRequest]) -> list[Check]:
        assert self._detector
        answers = None if rows[0].answer is None else [row.answer or "" for row in rows]
        samples = None if rows[0].samples is None else [row.samples or [] for row in rows]
        questions, contexts = [row.question for row in rows], [row.context for row in rows]
        return self._detector.check(questions, answers, contexts, samples=samples)


def _failure(error: Exception) -> Failure:
    """An error's message may quote the user's text, so only its kind and its place are logged."""
    if isinstance(error, InsideRayError):  # such as an endpoint that is down
        return Failure(503, str(error))
    places = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("A request failed with %s, at:\n%s", type(error).__name__, places)
    return Failure(500, f"the models failed on this request ({type(error).__name__})")


def _rules(config: Config, backend: BackendPart) -> tuple[FieldRule, ...]:
    if not backend.writes:
        return tuple(FieldRule(name, True, "Field required: the server has no model") for name in ("answer", "samples"))
    if is_for_given_answers(config):
        return (FieldRule("answer", True, "Field required: the server's thresholds hold for given answers"),)
    try:
        with_detectors(config, backend, given_answers=True)
    except InsideRayError as error:
        return (FieldRule("answer", False, f"On a given answer, {error}"),)
    return ()


def _without_endpoint(config: Config) -> Config:
    """The endpoint is the detector's alone."""
    return config.replace(api=config.api.replace(base_url=None), model=config.model.replace(reader=None))


def _settings(config: Config, model: str) -> Settings:
    """What the user left unset stays unset."""
    chosen = {"model.name": model, "tagger.name": config.tagger.name}
    return flatten(config.model_dump(mode="json", exclude_unset=True)) | chosen


def _located(settings: Settings, locate: Locate) -> Settings:
    paths = {key: locate(value) for key, value in settings.items() if isinstance(value, str)}
    return settings | paths | {"plugins": list(map(locate, settings.get("plugins", ())))}
