"""Second models. Each is loaded, and PyTorch with it, only when a detector or rule asks for it."""

from functools import cached_property
from typing import TYPE_CHECKING

from inside_ray.config.schema import Config

if TYPE_CHECKING:
    from inside_ray.models.text_encoder import TextEncoder


class Helpers:
    def __init__(self, config: Config) -> None:
        self._config = config

    def _encoder(self, name: str, layer: int) -> "TextEncoder":
        from inside_ray.models.loading import second_model
        from inside_ray.models.text_encoder import TextEncoder

        # Scoring actors are given no GPU, whatever the sampling actors have.
        return TextEncoder(second_model(name, self._config.model).model_copy(update={"device": "cpu"}), layer)

    @cached_property
    def embedder(self) -> "TextEncoder":
        return self._encoder(self._config.scoring.similarity_model, -1)

    @cached_property
    def bertscorer(self) -> "TextEncoder":
        return self._encoder(self._config.scoring.bertscore_model, self._config.scoring.bertscore_layer)
