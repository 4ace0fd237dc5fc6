"""An NLI model that judges each distinct pair of texts once."""

from collections.abc import Sequence

import numpy as np

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.classifier import Pair, PairClassifier
from inside_ray.models.remembered import Remembered
from inside_ray.records import Floats

VERDICTS = ("entailment", "neutral", "contradiction")
KEPT_CHARACTERS = 4_000_000


class Entailment:
    def __init__(self, settings: Model) -> None:
        self.classifier = PairClassifier(settings)
        labels = self.classifier.labels
        if not set(VERDICTS) <= set(labels):
            raise InsideRayError(f"an NLI model needs the labels {', '.join(VERDICTS)}; {settings.name} has not")
        self._order = list(map(labels.index, VERDICTS))
        self._chances = Remembered(self._judge, KEPT_CHARACTERS)

    def chances(self, pairs: Sequence[Pair]) -> Floats:
        """[pairs, VERDICTS], premise first. A text entails itself; a pair too long for the model gives NaN."""
        return np.array(self._chances(pairs), float)

    def _judge(self, pairs: list[Pair]) -> list[Floats]:
        classifier = self.classifier
        found = {pair: np.eye(3)[0] for pair in pairs if pair[0] == pair[1]}
        asked = [pair for pair in pairs if pair not in found and classifier.length(pair) <= classifier.window]
        found |= {pair: chances[self._order] for pair, chances in zip(asked, classifier.chances(asked), strict=True)}
        return [found.get(pair, np.full(3, np.nan)) for pair in pairs]
