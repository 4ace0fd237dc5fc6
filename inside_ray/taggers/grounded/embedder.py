"""Sentence embeddings, by which evidence is found for a claim in other words."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import normalize
from transformers import AutoModel

from inside_ray.config.schema import Model
from inside_ray.models.loading import load
from inside_ray.records import Floats

BATCH = {"cpu": 8, "cuda": 2048}  # of texts of nearly one length, so there is little padding
MOST_TOKENS = 96


class Embedder:
    def __init__(self, settings: Model) -> None:
        self._model, self._tokenizer = load(AutoModel, settings)
        widen_all_but_embeddings(self._model)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Floats:
        """[texts, d], mean-pooled as in Sentence-BERT, each of length 1."""
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        vectors = torch.zeros(len(texts), self._model.config.hidden_size)
        size = BATCH[self._model.device.type]
        for start in range(0, len(order), size):
            some = order[start : start + size]
            batch = [texts[at].encode(errors="replace").decode() for at in some]
            inputs = self._tokenizer(batch, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
            states = self._model(**inputs.to(self._model.device)).last_hidden_state
            vectors[some] = normalize((states * inputs["attention_mask"][..., None]).sum(1)).cpu()
        return vectors.numpy()


def widen_all_but_embeddings(model: Any) -> None:
    """To float32. The tokens' table is up to four fifths of an encoder, and is only looked up: 16 bits will do."""
    table = model.get_input_embeddings()
    for weight in model.parameters():
        # Each is copied, since any one would keep the whole file mapped.
        weight.data = weight.data.to(torch.float16 if weight is table.weight else torch.float32, copy=True)
    table.register_forward_hook(lambda _table, _tokens, states: states.float())
