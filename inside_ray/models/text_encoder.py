"""Compares short texts with an encoder: by sentence embeddings, or token by token."""

from collections.abc import Sequence

import torch
from torch.nn.functional import normalize
from transformers import AutoModel

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load, window_of

BATCH = 64


class TextEncoder:
    def __init__(self, settings: Model, layer: int) -> None:
        self._model, self._tokenizer = load(AutoModel, settings)
        if layer > self._model.config.num_hidden_layers:
            raise InsideRayError(f"scoring.bertscore_layer={layer} is past the last layer of {settings.name}")
        self._layer = layer
        self._window = min(self._tokenizer.model_max_length, (window_of(self._model.config) or 514) - 2)

    @torch.inference_mode()
    def _states(self, texts: Sequence[str]) -> dict[str, tuple[torch.Tensor, ...]]:
        """For each distinct text, its tokens' states and which are not special. A long one is read in windows."""
        distinct = list(dict.fromkeys(texts))
        windows: dict[str, list[tuple[torch.Tensor, torch.Tensor]]] = {text: [] for text in distinct}
        for at in range(0, len(distinct), BATCH):
            inputs = self._tokenizer(
                distinct[at : at + BATCH],
                padding=True,
                truncation=True,
                max_length=self._window,
                return_overflowing_tokens=True,
                return_special_tokens_mask=True,
                return_tensors="pt",
            ).to(self._model.device)
            owners = inputs.pop("overflow_to_sample_mapping").tolist()
            is_text = inputs.pop("special_tokens_mask").cpu() == 0
            states = self._model(**inputs, output_hidden_states=True).hidden_states[self._layer].cpu()
            for row, real in enumerate(inputs.attention_mask.bool().cpu()):
                windows[distinct[at + owners[row]]].append((states[row, real], is_text[row, real]))
        return {text: tuple(map(torch.cat, zip(*pairs, strict=True))) for text, pairs in windows.items()}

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
