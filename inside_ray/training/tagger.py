"""Trains a token classifier to tag texts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification

from inside_ray.errors import InsideRayError
from inside_ray.models.hub import ModelInfo, describe_model
from inside_ray.models.loading import load
from inside_ray.taggers.readers.base import LABELS
from inside_ray.taggers.readers.encoder import PairEncoder
from inside_ray.training.base import Training
from inside_ray.training.examples import Case
from inside_ray.training.loop import Point
from inside_ray.training.recipes import ProxyRecipe, Recipe, SixTagRecipe
from inside_ray.training.settings import TrainingSettings
from inside_ray.training.tag_head import TagTeacher


class TaggerTraining(Training):
    def __init__(
        self, settings: TrainingSettings, train: Sequence[Case], held_out: Sequence[Case], rank: int, workers: int
    ) -> None:
        super().__init__(settings, rank, workers)
        proxy = settings.train.recipe == "proxy"
        self._recipe: Recipe = SixTagRecipe(settings.train.synthetic)
        if proxy:
            self._recipe = ProxyRecipe(settings.train.synthetic, settings.model.beside(settings.train.corruptor))
        self._cases = [case for case in train if self._recipe.suits(case)]
        if not self._cases:
            raise InsideRayError("no usable rows: the proxy needs gold summaries from outside SAMSum's test split")
        self.model, self._tokenizer = load(
            AutoModelForTokenClassification,
            self._start,
            num_hidden_layers=_depth(describe_model(self._start)),
            id2label=dict(enumerate(map(str, LABELS))),
            label2id={str(tag): index for index, tag in enumerate(LABELS)},
            ignore_mismatched_sizes=True,
        )
        self._frozen = _freeze(self.model, settings.train.layers)
        sample = self._random().sample(self._cases, min(8 if proxy else 500, len(self._cases)))
        self._teacher = TagTeacher(PairEncoder(self.model, self._tokenizer), self._recipe, sample, held_out)
        self._teacher.reset(self.model.classifier, settings.seed)
        self._begin(self.model.classifier, self._epoch_steps(self._cases, self._batch))

    def save(self, folder: Path) -> None:
        """An ordinary transformers model, with its thresholds beside it."""
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        self._teacher.save_calibration(folder)

    def _losses(self) -> Iterator[torch.Tensor]:
        for module in self._frozen:
            module.eval()
        lessons = [self._recipe.lesson(case, random) for case, random in self._deal(self._cases, self._batch)]
        for loss in self._teacher.losses(lessons):
            yield loss / self._batch

    def _tag_figures(self) -> Point:
        return self._teacher.figures()


def _depth(start: ModelInfo) -> int:
    """An NLI model's top eighth serves its one verdict, and says no more about single words."""
    classifies = any(name.endswith("SequenceClassification") for name in start.config.get("architectures") or ())
    return start.layers - classifies * (start.layers // 8)


def _freeze(model: Any, trained: int) -> list[Any]:
    """A frozen layer costs a third of a trained one. The embeddings have too few words to learn from."""
    layers = model.base_model.encoder.layer
    count = max(len(layers) - trained, 0)
    model.base_model.requires_grad_(False)
    for layer in layers[count:].requires_grad_(True):
        layer.attention.self.dropout.p = 0.0  # drawing its mask is a tenth of a step on a CPU
    return [model.base_model.embeddings, *layers[:count]]
