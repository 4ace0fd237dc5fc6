"""What all training shares: whose turn each example is, and when to measure."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import torch

from inside_ray.training.loop import Loop, Point
from inside_ray.training.settings import TrainingSettings

Item = TypeVar("Item")


class Training(ABC):
    """One worker's part. Every random choice follows from the seed and the step, so a resume is exact."""

    model: Any
    loop: Loop

    def __init__(self, settings: TrainingSettings, rank: int, workers: int) -> None:
        """`settings.train` has been through `with_defaults`."""
        assert settings.train.model and settings.train.batch_size
        self._settings, self._rank, self._workers = settings, rank, workers
        self._batch = settings.train.batch_size
        self._start = settings.model.replace(name=settings.train.model, dtype="float32", quantization="none")
        self.notes: list[str] = []  # what the user should be told

    @abstractmethod
    def _backward(self) -> float:
        """Adds this worker's gradients for the loop's next step, and returns its loss."""

    @abstractmethod
    def _validate(self) -> Point:
        """Figures on the held-out dialogues."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """The finished model."""

    def advance(self) -> Point:
        step, measures = self.loop.step, self._rank == 0
        before = self._before() if measures and step == 0 else {}
        point = self.loop.advance(self.backward)
        if measures and (self.loop.step % self._validate_steps == 0 or self.loop.step == self.loop.steps):
            point.update(self._validate())
        point.update(before)
        return point

    def backward(self) -> float:
        torch.manual_seed(self._random("dropout", self.loop.step, self._rank).getrandbits(63))
        self.model.train()
        return self._backward()

    def _before(self) -> Point:
        """Figures of the model that training starts from."""
        return {}

    def _begin(self, head: torch.nn.Module | None, epoch_steps: int) -> None:
        settings = self._settings.train
        assert settings.epochs and settings.learning_rate
        self._validate_steps = settings.validate_steps or epoch_steps
        self.loop = Loop(self.model, head, settings.learning_rate, settings.steps or settings.epochs * epoch_steps)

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
