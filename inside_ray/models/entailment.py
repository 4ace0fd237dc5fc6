"""An NLI model that judges each distinct pair of texts once."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load, window_of
from inside_ray.records import Floats

VERDICTS = ("entailment", "neutral", "contradiction")
BATCH = 32
MOST_KEPT = 20_000
Pair = tuple[str, str]


class Entailment:
    def __init__(self, settings: Model) -> None:
        self._model, self._tokenizer = load(AutoModelForSequenceClassification, settings)
        labels = {name.lower(): at for at, name in self._model.config.id2label.items()}
        if not set(VERDICTS) <= labels.keys():
            raise InsideRayError(f"an NLI model needs the labels {', '.join(VERDICTS)}; {settings.name} has not")
        self._order = [labels[verdict] for verdict in VERDICTS]
        self._window = (window_of(self._model.config) or 514) - 2
        self._known: dict[Pair, Floats] = {}

    @torch.inference_mode()
    def chances(self, pairs: Sequence[Pair]) -> Floats:
        """[pairs, VERDICTS], premise first. A text entails itself; a pair too long for the model gives NaN."""
        if len(self._known) > MOST_KEPT:
            self._known.clear()
        self._known |= {pair: np.eye(3)[0] for pair in pairs if pair[0] == pair[1]}
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._known]
        encoded = {pair: self._tokenizer(*pair, split_special_tokens=True, verbose=False) for pair in new}
        self._known |= {pair: np.full(3, np.nan) for pair in new if len(encoded[pair].input_ids) > self._window}
        new = sorted((pair for pair in new if pair not in self._known), key=lambda pair: len(encoded[pair].input_ids))
        for at in range(0, len(new), BATCH):
            batch = new[at : at + BATCH]
            inputs = self._tokenizer.pad([encoded[pair] for pair in batch], return_tensors="pt").to(self._model.device)
            chances = self._model(**inputs).logits.softmax(-1)[:, self._order]
            self._known.update(zip(batch, chances.cpu().numpy(), strict=True))
        return np.array([self._known[pair] for pair in pairs], float)
