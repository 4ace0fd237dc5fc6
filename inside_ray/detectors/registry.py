"""What a detector is given, and how one is registered."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from inside_ray.config.schema import Config
from inside_ray.errors import unknown
from inside_ray.models.helpers import Helpers
from inside_ray.records import Completion, Floats, Unscored, embedding_name


class Signal(Enum):
    SAMPLES = auto()  # a detector that reads the samples is scored on the clipped ones too
    EMBEDDINGS = auto()


@dataclass(frozen=True)
class Evidence:
    answer: Completion
    samples: tuple[Completion, ...]
    config: Config
    helpers: Helpers

    @property
    def embeddings(self) -> Floats:
        """[K, d], the samples' sentence embeddings."""
        settings = self.config.embedding
        assert settings.layer is not None
        return np.stack(
            [sample.embeddings[embedding_name(settings.pooling, settings.layer)] for sample in self.samples]
        )


Score = Callable[[Evidence], float | Unscored]


@dataclass(frozen=True)
class Detector:
    name: str
    needs: Set[Signal]
    score: Score


DETECTORS: dict[str, Detector] = {}


def detector(name: str, needs: Set[Signal] = frozenset()) -> Callable[[Score], Score]:
    def register(score: Score) -> Score:
        DETECTORS[name] = Detector(name, needs, score)
        return score

    return register


def find_detector(name: str) -> Detector:
    if name not in DETECTORS:
        raise unknown("detector", name, DETECTORS)
    return DETECTORS[name]
