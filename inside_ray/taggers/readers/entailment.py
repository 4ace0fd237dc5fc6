"""An NLI model's doubt about each word of a summary, with no training."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load
from inside_ray.records import Floats, Tag
from inside_ray.taggers.readers.base import LABELS, error_odds
from inside_ray.taggers.readers.encoder import PairEncoder


class WordEntailment:
    """The model's own head, which was trained on the first token's state, is put to every token's."""

    def __init__(self, settings: Model) -> None:
        self._model, tokenizer = load(AutoModelForSequenceClassification, settings)
        config = self._model.requires_grad_(False).config
        self._entails = torch.tensor([name.lower() == "entailment" for name in config.id2label.values()])
        if config.model_type != "deberta-v2" or not self._entails.any():
            raise InsideRayError(f"tagger.nli_model must be a DeBERTa-v3 NLI model; {settings.name} is not")
        self._encoder = PairEncoder(self._model, tokenizer, self._as_tags)

    def doubts(self, source: str, summaries: Sequence[str]) -> list[Floats]:
        """For each summary, each word's log-odds against entailment."""
        return [error_odds(logits)[:-1].cpu().numpy() for logits in self._encoder.logits(source, summaries)]

    def _as_tags(self, states: torch.Tensor) -> torch.Tensor:
        verdicts = self._model.classifier(self._model.pooler(states[:, None]))
        logits = verdicts.new_full((len(states), len(LABELS)), -1e4)
        for tag, labels in ((Tag.O, self._entails), (Tag.N, ~self._entails)):
            logits[:, LABELS.index(tag)] = verdicts[:, labels].logsumexp(-1)
        return logits
