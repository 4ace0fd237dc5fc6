"""Compares short texts with an encoder: by sentence embeddings, or token by token."""

from collections.abc import Sequence

import torch
from torch.nn.functional import normalize
from transformers import AutoModel

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.batches import in_batches, limits_for, model_inputs
from inside_ray.models.loading import load, window_of
from inside_ray.models.remembered import Remembered

KEPT_CHARACTERS = 200_000  # a large encoder's states take 1 KB for each
States = tuple[torch.Tensor, ...]  # of a text's tokens, and which of those are not special


class TextEncoder:
    def __init__(self, settings: Model, layer: int) -> None:
        self._model, self._tokenizer = load(AutoModel, settings)
        if layer > self._model.config.num_hidden_layers:
            raise InsideRayError(f"scoring.bertscore_layer={layer} is past the last layer of {settings.name}")
        self._layer = layer
        self._window = min(self._tokenizer.model_max_length, (window_of(self._model.config) or 514) - 2)
        self._encoded = Remembered(self._encode, KEPT_CHARACTERS)

    def _states(self, texts: Sequence[str]) -> dict[str, States]:
        return dict(zip(texts, self._encoded(texts), strict=True))

    def _encode(self, texts: list[str]) -> list[States]:
        """A long text is read in windows."""
        inputs = self._tokenizer(
            texts,
            truncation=True,
            max_length=self._window,
            return_overflowing_tokens=True,
            return_special_tokens_mask=True,
        )
        outputs = in_batches(self._forward, list(map(tuple, inputs.input_ids)), len, limits_for(self._model))
        by_text: list[list[States]] = [[] for _ in texts]
        for at, states, special in zip(
            inputs.overflow_to_sample_mapping, outputs, inputs.special_tokens_mask, strict=True
        ):
            by_text[at].append((states, torch.tensor(special) == 0))
        return [tuple(map(torch.cat, zip(*windows, strict=True))) for windows in by_text]

    @torch.inference_mode()
    def _forward(self, windows: list[tuple[int, ...]]) -> list[torch.Tensor]:
        layers = self._model(**model_inputs(windows, self._model.device), output_hidden_states=True).hidden_states
        return [states[: len(window)] for states, window in zip(layers[self._layer].cpu(), windows, strict=True)]

    def cosines(self, text: str, others: Sequence[str]) -> list[float]:
        """Between mean-pooled embeddings, as in Sentence-BERT."""
        pooled = {key: normalize(states.mean(0), dim=0) for key, (states, _) in self._states([text, *others]).items()}
        return [float(pooled[text] @ pooled[other]) for other in others]

    def bertscores(self, text: str, others: Sequence[str]) -> list[float]:
        """BERTScore F1 (Zhang et al., 2020), with no IDF weights and no rescaling."""
        encoded = self._states([text, *others])
        states, is_text = encoded[text]

        def score(other: str) -> float:
            other_states, other_is_text = encoded[other]
            if text == other or not (is_text.any() and other_is_text.any()):
                return float(text == other)
            cosines = normalize(states, dim=1) @ normalize(other_states, dim=1).T
            precision = cosines.amax(1)[is_text].mean()
            recall = cosines.amax(0)[other_is_text].mean()
            return float(2 * precision * recall / (precision + recall))

        return list(map(score, others))
