"""Correctness rules: how well an answer matches each reference, and how well is right."""

import re
import string
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from inside_ray.config.schema import Scoring
from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.abstentions import abstains
from inside_ray.metrics.final_choice import final_choice
from inside_ray.metrics.final_value import final_value, reference_value, same_value
from inside_ray.metrics.rouge import rouge_l
from inside_ray.metrics.terms import find_terms, stands_in
from inside_ray.models.helpers import Helpers
from inside_ray.plugins import check_name_is_free, plugin_failure
from inside_ray.records import QARow, Unscored

JUDGED_REFERENCES = 3  # of those most like the answer: TriviaQA has dozens of aliases
FINAL_ANSWER = "final_answer"
NO_FINAL = Unscored("the answer settles on no choice or value")
Match = Callable[[QARow, str, Helpers], float | Unscored | None]  # None where there is nothing to judge by
OwnRule = Callable[[str, str, list[str]], float | Unscored | None]  # from a question, its answer and its references
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_THINK = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_answer_terms = lru_cache(maxsize=1)(find_terms)  # an answer meets each of its references in turn


@dataclass(frozen=True)
class Rule:
    compare: Match
    threshold: Callable[[Scoring], float] = lambda _: 0.5  # an answer is right above it

    def match(self, row: QARow, answer: str, helpers: Helpers) -> float | Unscored | None:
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


def is_abstention(row: QARow, answer: str) -> bool:
    """Neither right nor wrong (Wei et al., 2024), unless "unknown" is a reference or a choice."""
    answer = without_reasoning(answer)
    return abstains(answer) and not any(contains(answer, text) for text in _worded(row))


def _worded(row: QARow) -> tuple[str, ...]:
    """A letter, or a number that is part of the question, may stand in any sentence."""
    return {"short": row.references, "choice": row.choices, "worked": ()}[row.kind]


def final_answer(row: QARow, answer: str) -> str | None:
    if row.kind == "short" or is_abstention(row, answer):
        return None
    return final_choice(answer, row.choices) if row.kind == "choice" else final_value(answer)


def _same_final(row: QARow, answer: str, helpers: Helpers) -> float | Unscored | None:
    if row.kind == "short" or not row.references:
        return _best(contains)(row, answer, helpers)
    if (final := final_answer(row, answer)) is None:
        return NO_FINAL
    if row.kind == "choice":
        return float(f"{final}. {row.choices[ord(final) - ord('A')]}" in row.references)
    return float(any(same_value(value, final) for value in map(reference_value, row.references) if value))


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
    FINAL_ANSWER: Rule(_same_final),
    "given": Rule(lambda row, *_: None if row.correct is None else float(row.correct)),
}


def rule(name: str) -> Callable[[OwnRule], OwnRule]:
    """Registers a function that says whether an answer is right, or how right: above 0.5 it is."""
    if not re.fullmatch("[a-z0-9_]+", name):
        raise InsideRayError(f"a rule's name is a-z, 0-9 and _; not {name!r}")

    def register(judge: OwnRule) -> OwnRule:
        def compare(row: QARow, answer: str, _: Helpers) -> float | Unscored | None:
            try:
                match = judge(row.question, answer, list(row.references))
                if match is None or isinstance(match, Unscored):
                    return match
                return float(match) if 0 <= match <= 1 else Unscored(f"it gave {match}, which is not from 0 to 1")
            except Exception as error:  # it is the user's code, and costs one verdict
                return plugin_failure(error)

        compare.__module__ = judge.__module__
        check_name_is_free("rule", name, RULES[name].compare if name in RULES else None, compare)
        RULES[name] = Rule(compare)
        return judge

    return register


def find_rule(name: str) -> Rule:
    if name not in RULES:
        raise unknown("rule", name, RULES)
    return RULES[name]
