"""Correctness rules: how well an answer matches each reference, and how well is right."""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inside_ray.config.schema import Scoring
from inside_ray.errors import unknown
from inside_ray.metrics.rouge import rouge_l
from inside_ray.models.helpers import Helpers


@dataclass(frozen=True)
class Rule:
    match: Callable[[str, Sequence[str], Helpers], Sequence[float]]
    threshold: Callable[[Scoring], float]  # an answer is right above it


def squad_normalise(text: str) -> str:
    """Lower case, and no punctuation, articles or extra space (Rajpurkar et al., 2016)."""
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", bare).split())


def exact_match(answer: str, reference: str) -> bool:
    """A reference such as `A` or `?` normalises to nothing, and must not make an empty answer right."""
    if wanted := squad_normalise(reference):
        return squad_normalise(answer) == wanted
    return reference.lower() in (answer.lower(), answer.lower().rstrip("."))


RULES = {
    "rouge_l": Rule(
        lambda answer, references, _: [rouge_l(answer, reference) for reference in references],
        lambda scoring: scoring.rouge_threshold,
    ),
    "exact": Rule(
        lambda answer, references, _: [float(exact_match(answer, reference)) for reference in references],
        lambda _: 0.5,
    ),
    "similarity": Rule(
        lambda answer, references, helpers: helpers.embedder.cosines(answer, references),
        lambda scoring: scoring.similarity_threshold,
    ),
}


def find_rule(name: str) -> Rule:
    if name not in RULES:
        raise unknown("rule", name, RULES)
    return RULES[name]
