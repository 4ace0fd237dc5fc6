"""Second models. Each is loaded, and PyTorch with it, only when a detector or rule asks for it."""

import time
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from inside_ray.config.schema import Config
from inside_ray.models.probe import Probe

if TYPE_CHECKING:
    from inside_ray.models.entailment import Entailment
    from inside_ray.models.judge import Judge
    from inside_ray.models.text_encoder import TextEncoder


class Helpers:
    def __init__(self, config: Config) -> None:
        self._config, self._scoring = config, config.scoring
        self.loading_seconds = 0.0

    def _load(self, module: str, kind: str, name: str, *more: int) -> Any:
        started = time.perf_counter()
        from inside_ray.models.loading import second_model

        # Scoring actors are given no GPU, whatever the sampling actors have.
        settings = second_model(name, self._config.model).model_copy(update={"device": "cpu"})
        helper = getattr(import_module(f"inside_ray.models.{module}"), kind)(settings, *more)
        self.loading_seconds += time.perf_counter() - started
        return helper

    @cached_property
    def embedder(self) -> "TextEncoder":
        return self._load("text_encoder", "TextEncoder", self._scoring.similarity_model, -1)

    @cached_property
    def bertscorer(self) -> "TextEncoder":
        return self._load("text_encoder", "TextEncoder", self._scoring.bertscore_model, self._scoring.bertscore_layer)

    @cached_property
    def entailment(self) -> "Entailment":
        return self._load("entailment", "Entailment", self._scoring.nli_model)

    @cached_property
    def judge(self) -> "Judge":
        return self._load("judge", "Judge", self._scoring.judge_model)

    @cached_property
    def probe(self) -> Probe:
        return Probe.read(str(self._scoring.probe))
