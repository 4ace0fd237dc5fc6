"""Second models. Each is loaded, and PyTorch with it, only when a detector or rule asks for it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from inside_ray.components import Locate
from inside_ray.config.schema import Model, Scoring
from inside_ray.models.linear_probe import Probe

if TYPE_CHECKING:
    from inside_ray.models.entailment import Entailment
    from inside_ray.models.judge import LanguageJudge, NliJudge
    from inside_ray.models.text_encoder import TextEncoder


class Helpers:
    def __init__(
        self, settings: Scoring, trust_remote_code: bool = False, locate: Locate = str, on_gpu: bool = False
    ) -> None:
        self._settings = settings
        self._locate = locate
        # On a GPU only where room has been planned for them.
        self._model = Model(device="cuda" if on_gpu else "cpu", trust_remote_code=trust_remote_code)
        self.loading_seconds = 0.0

    @contextmanager
    def _loading(self, name: str) -> Iterator[Model]:
        """In float32 on a GPU too, so that scores agree."""
        started = time.perf_counter()
        yield self._model.beside(self._locate(name))
        self.loading_seconds += time.perf_counter() - started

    @cached_property
    def embedder(self) -> "TextEncoder":
        with self._loading(self._settings.similarity_model) as model:
            from inside_ray.models.text_encoder import TextEncoder

            return TextEncoder(model, -1)

    @cached_property
    def bertscorer(self) -> "TextEncoder":
        with self._loading(self._settings.bertscore_model) as model:
            from inside_ray.models.text_encoder import TextEncoder

            return TextEncoder(model, self._settings.bertscore_layer)

    @cached_property
    def entailment(self) -> "Entailment":
        with self._loading(self._settings.nli_model) as model:
            from inside_ray.models.entailment import Entailment

            return Entailment(model)

    @cached_property
    def judge(self) -> "NliJudge | LanguageJudge":
        with self._loading(self._settings.judge_model) as model:
            from inside_ray.models.judge import load_judge

            return load_judge(model)

    @cached_property
    def probe(self) -> Probe:
        return Probe.read(self._locate(str(self._settings.probe)))


@contextmanager
def timed(seconds: dict[str, float], name: str, helpers: Helpers) -> Iterator[None]:
    """Adds the time inside to a detector's cost, less that of loading second models."""
    started = time.perf_counter() - helpers.loading_seconds
    yield
    seconds[name] += time.perf_counter() - helpers.loading_seconds - started
