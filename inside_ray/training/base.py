"""What all training shares: whose turn each example is, and when to measure."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import torch

from inside_ray.training.loop import Loop, Point
from inside_ray.training.settings import TrainingSettings

Item = TypeVar("Item")
VALIDATION_SUMMARIES = 32  # on which a language model's loss is measured


class Training(ABC):
    """One worker's share. Every random choice follows from the seed and the step, so a resume is exact."""

    model: Any
    loop: Loop

    def __init__(self, settings: TrainingSettings, rank: int, workers: int) -> None:
        """`settings.train` has been through `with_defaults`."""
        assert settings.train.model and settings.train.batch_size
        self._settings = settings
        self._rank = rank
        self._workers = workers
        self._batch = settings.train.batch_size
        self._start = settings.model.replace(name=settings.train.model, dtype="float32", quantization="none")
        self.notes: list[str] = []  # what the user should be told

    @abstractmethod
    def _losses(self) -> Iterator[torch.Tensor]:
        """The terms of this worker's loss in the next step, one forward pass at a time."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """The finished model."""

    def _held_out_loss(self) -> Point:
        return {}

    def _tag_figures(self) -> Point:
        return {}

    def advance(self) -> Point:
        """One step. The first worker also measures on the held-out rows, when that is due."""
        measures = self._rank == 0
        before = self._held_out_loss() if measures and self.loop.step == 0 else {}
        point = self.loop.advance(self.backward)
        if measures and (self.loop.step % self._validate_steps == 0 or self.loop.is_over):
            point.update(self._held_out_loss() | self._tag_figures())
        point.update({f"{name}_before": loss for name, loss in before.items()})
        return point

    def backward(self) -> float:
        """Adds this worker's gradients for the next step, and returns its loss."""
        return self._backward()

    def _backward(self, scale: float = 1) -> float:
        torch.manual_seed(self._random("dropout", self.loop.step, self._rank).getrandbits(63))
        self.model.train()
        total = 0.0
        for loss in self._losses():
            (loss * scale).backward()
            total += loss.item()
        return total

    def _begin(self, head: torch.nn.Module | None, epoch_steps: int) -> None:
        settings = self._settings.train
        assert settings.epochs and settings.learning_rate
        self._validate_steps = settings.validate_steps or epoch_steps
        steps = settings.steps or settings.epochs * epoch_steps
        self.loop = Loop(self.model, head, settings.learning_rate, steps)

    def _random(self, *place: object) -> Random:
        return Random(repr((self._settings.seed, *place)))

    def _epoch_steps(self, items: Sequence[object], count: int) -> int:
        return math.ceil(len(items) / (count * self._workers))

    def _deal(self, items: Sequence[Item], count: int) -> list[tuple[Item, Random]]:
        """This worker's items in the next step, each with random numbers of its own. Each comes once an epoch."""
        if not items:
            return []
        epoch, step = divmod(self.loop.step, self._epoch_steps(items, count))
        order = self._random("order", epoch).sample(range(len(items)), len(items))
        first = (step * self._workers + self._rank) * count
        return [(items[index], self._random(epoch, index)) for index in order[first : first + count]]
