"""A model that classifies pairs of texts, such as an NLI model."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.models.batches import ONE_AT_A_TIME, in_batches, limits_for
from inside_ray.models.loading import load, window_of
from inside_ray.records import Floats

Pair = tuple[str, str]


class PairClassifier:
    def __init__(self, settings: Model) -> None:
        self.model, self.tokenizer = load(AutoModelForSequenceClassification, settings)
        config = self.model.config
        self.labels = [str(config.id2label[at]).lower() for at in range(config.num_labels)]
        self.window = (window_of(config) or 514) - 2
        # A decoder finds the end of each row by its config's padding token.
        padding = self.tokenizer.pad_token_id
        can_pad = padding is not None and padding == getattr(config, "pad_token_id", None)
        self._limits = limits_for(self.model) if can_pad else ONE_AT_A_TIME

    def length(self, pair: Pair) -> int:
        return len(self._encoded(pair).input_ids)

    def chances(self, pairs: Sequence[Pair]) -> list[Floats]:
        """Of each label, for each pair. A lone label comes second, after its opposite."""
        return in_batches(self._forward, pairs, self.length, self._limits)

    def _encoded(self, pair: Pair) -> Any:
        return self.tokenizer(*pair, split_special_tokens=True, verbose=False)

    @torch.inference_mode()
    def _forward(self, pairs: list[Pair]) -> Floats:
        inputs = self.tokenizer.pad(list(map(self._encoded, pairs)), padding=len(pairs) > 1, return_tensors="pt")
        logits = self.model(**inputs.to(self.model.device)).logits
        if logits.shape[1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
        return logits.softmax(-1).cpu().numpy()
