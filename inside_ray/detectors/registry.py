"""What a detector is given, and how one is registered."""

import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace

import numpy as np

from inside_ray.components import Signal
from inside_ray.config.schema import EigenScore, Embedding
from inside_ray.errors import InsideRayError, unknown
from inside_ray.models.helpers import Helpers
from inside_ray.plugins import check_name_is_free
from inside_ray.records import Completion, Floats, Unscored, embedding_name

CLIPPED = "_clipped"
MOST_PAIRED = 100  # samples, for a detector whose second model reads every pair of them
TOO_MANY_PAIRS = Unscored(f"it reads every pair of samples, and takes {MOST_PAIRED} at most: set sampling.k")
_READERS_ALONE = {Signal.LOGITS, Signal.EMBEDDINGS, Signal.ATTENTION, Signal.ALTERNATIVES}


@dataclass(frozen=True)
class Evidence:
    question: str
    context: str | None
    answer: Completion
    samples: tuple[Completion, ...]
    helpers: Helpers
    embedding: Embedding  # which of the stored hidden states is meant
    eigenscore: EigenScore
    p_true: float | None = None
    scores: Mapping[str, float | Unscored] = field(default_factory=dict)
    context_risk: float | Unscored | None = None  # the tagger's, where the row has a context and `risk` is asked for
    has_other_writer: bool = False  # whether the answer was given, and the samples are the model's own

    @property
    def embeddings(self) -> Floats:
        """[K, d], the samples' sentence embeddings."""
        return np.stack(list(map(self.embedding_of, self.samples)))

    def embedding_of(self, completion: Completion) -> Floats:
        assert self.embedding.layer is not None
        return completion.embeddings[embedding_name(self.embedding.pooling, self.embedding.layer)]

    def for_needs(self, needs: Set[Signal]) -> "Evidence":
        """A writer's log-probabilities beat a reader's, but can't be paired with the reader's tokens."""
        if Signal.LOGPROBS not in needs or needs & _READERS_ALONE:
            return self
        samples = tuple(sample.written or sample for sample in self.samples)
        return replace(self, answer=self.answer.written or self.answer, samples=samples)

    def in_context(self, text: str) -> str:
        return f"{self.question} {text}"


Score = Callable[[Evidence], float | Unscored]


@dataclass(frozen=True)
class Method:
    name: str
    needs: Set[Signal]
    score: Score


DETECTORS: dict[str, Method] = {}


def detector(name: str, needs: Set[Signal] = frozenset()) -> Callable[[Score], Score]:
    """Registers a function from Evidence to a score. Higher must mean more likely hallucinated."""
    if not re.fullmatch("[a-z0-9_]+", name) or name.endswith(CLIPPED):
        raise InsideRayError(f"a detector's name is a-z, 0-9 and _, and does not end in {CLIPPED}; not {name!r}")

    def register(score: Score) -> Score:
        check_name_is_free("detector", name, DETECTORS[name].score if name in DETECTORS else None, score)
        DETECTORS[name] = Method(name, needs, score)
        return score

    return register


def find_detector(name: str) -> Method:
    if name not in DETECTORS:
        raise unknown("detector", name, DETECTORS)
    return DETECTORS[name]
