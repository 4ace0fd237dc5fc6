"""Correctness rules: how well an answer matches each reference, and how well is right."""

import re
import string
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from inside_ray.config.schema import Scoring
from inside_ray.errors import unknown
from inside_ray.metrics.rouge import rouge_l
from inside_ray.metrics.terms import find_terms, stands_in
from inside_ray.models.helpers import Helpers
from inside_ray.records import QARow

JUDGED_REFERENCES = 3  # of those most like the answer: TriviaQA has dozens of aliases
Match = Callable[[QARow, str, Helpers], float | None]  # None where the row cannot be judged
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_THINK = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_answer_terms = lru_cache(maxsize=1)(find_terms)  # an answer meets each of its references in turn


@dataclass(frozen=True)
class Rule:
    compare: Match
    threshold: Callable[[Scoring], float] = lambda _: 0.5  # an answer is right above it

    def match(self, row: QARow, answer: str, helpers: Helpers) -> float | None:
        return self.compare(row, without_reasoning(answer), helpers)


def without_reasoning(answer: str) -> str:
    """A `<think>` block may lack its start, which a template wrote, or its end, if cut off."""
    pieces = _THINK.split(answer)  # texts, and between them the slash of each tag, or nothing
    kept = [pieces[0]]
    for at, (slash, text) in enumerate(zip(pieces[1::2], pieces[2::2], strict=True)):
        if slash:
            kept = [*kept, text] if at else [text]
    return " ".join(kept).strip() if pieces[1:] else answer


def squad_normalise(text: str) -> str:
    """Lower case, and no punctuation, articles or extra space (Rajpurkar et al., 2016)."""
    bare = unicodedata.normalize("NFC", text).lower().translate(_NO_PUNCTUATION)
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", bare).split())


def exact_match(answer: str, reference: str) -> bool:
    """A reference such as `A` or `?` normalises to nothing, and must not make an empty answer right."""
    if wanted := squad_normalise(reference):
        return squad_normalise(answer) == wanted
    return reference.lower() in (answer.lower(), answer.lower().rstrip("."))


def contains(answer: str, reference: str) -> bool:
    """The reference's words and numbers stand together in the answer, whatever their spelling."""
    wanted = find_terms(reference)
    if all(term.is_article for term in wanted):
        return exact_match(answer, reference)
    return stands_in(wanted, _answer_terms(answer))


def _best(match: Callable[[str, str], float]) -> Match:
    return lambda row, answer, _: max((float(match(answer, gold)) for gold in row.references), default=None)


def _similarity(row: QARow, answer: str, helpers: Helpers) -> float | None:
    return max(helpers.embedder.cosines(answer, row.references)) if row.references else None


def _judge(row: QARow, answer: str, helpers: Helpers) -> float | None:
    if not row.references or not answer:
        return 0.0 if row.references else None
    if helpers.judge.trusts_contains and any(contains(answer, gold) for gold in row.references):
        return 1.0
    likeliest = sorted(row.references, key=lambda gold: -rouge_l(answer, gold))[:JUDGED_REFERENCES]
    return helpers.judge.chance_right(row.question, likeliest, answer)


RULES = {
    "contains": Rule(_best(contains)),
    "rouge_l": Rule(_best(rouge_l), lambda scoring: scoring.rouge_threshold),
    "exact": Rule(_best(exact_match)),
    "similarity": Rule(_similarity, lambda scoring: scoring.similarity_threshold),
    "judge": Rule(_judge),
    "given": Rule(lambda row, *_: None if row.correct is None else float(row.correct)),
}


def find_rule(name: str) -> Rule:
    if name not in RULES:
        raise unknown("rule", name, RULES)
    return RULES[name]
