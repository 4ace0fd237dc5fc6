"""Answers on real passages, from a set such as SQuAD: right, and with one fact changed."""

import re
from collections.abc import Iterable
from random import Random

from inside_ray.records import QARow
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.training.planted.marked import (
    CONTRADICTED,
    NO_CLAIM,
    RIGHT,
    UNSUPPORTED,
    Planted,
    capitalised,
    marked,
    wordings,
)

MOST_WORDS = 130
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*")
_NUMBER = re.compile(r"(?<![\w.,])\d{1,4}(?![\w]|[.,]\d)")
_VERB = re.compile(r"\b(?:is|are|was|were|can|could|will|would)\b(?! not| no\b| also)")
_CLAUSE = re.compile(
    r", (?:which|who|where|while|and|but|because|including|although|with|making|leading) [^,.;()]{15,90}(?=[,.;])"
)


class Passages:
    def __init__(self, questions: Iterable[QARow], most: int) -> None:
        asked: dict[str, list[QARow]] = {}
        for row in questions:
            if row.context and row.references and not row.history and len(row.context.split()) <= MOST_WORDS:
                asked.setdefault(row.context, []).append(row)
        self._asked = {text: rows for text, rows in asked.items() if len(rows) > 2 and _sentences(text)}
        self._texts = list(self._asked)[:most]

    def __len__(self) -> int:
        return len(self._texts)

    def planted(self, random: Random) -> Planted:
        at = random.randrange(len(self._texts))
        text = self._texts[at]
        neighbour = self._texts[at - 1]  # mostly on the same subject
        row = random.choice(self._asked[text])
        if random.random() < 0.5:
            return Planted((text,), row.question, _short_answers(random, row, self._asked[text]))
        if random.random() < 0.12 and neighbour != text:
            refusal = random.choice(wordings("common")["bare_refusals"])
            texts = marked(refusal, NO_CLAIM), marked(random.choice(_sentences(text)), UNSUPPORTED)
            return Planted((neighbour,), row.question, texts)
        sentence = _CLAUSE.sub("", random.choice(_sentences(text)), count=1)
        wrong = _changed(random, sentence, text, neighbour)
        return Planted((text,), None, (marked(sentence, RIGHT), *wrong))


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in trimmed_sentences(text) if 8 <= len(text[start:end].split()) <= 32]


def _short_answers(random: Random, row: QARow, rows: list[QARow]) -> tuple[str, ...]:
    """The wrong one answers another question on the passage, and has the same form where there is such a one."""
    right = row.references[0]
    words = {word for reference in row.references for word in reference.lower().split()}
    others = [other.references[0] for other in rows if words.isdisjoint(other.references[0].lower().split())]
    alike = [
        other
        for other in others
        if (other[0].isdigit(), other[0].isupper()) == (right[0].isdigit(), right[0].isupper())
    ]
    wrong = [marked(random.choice(alike or others), CONTRADICTED)] if others else []
    ending = random.choice(["", "."])
    return tuple(capitalised(answer) + ending for answer in (marked(right, RIGHT), *wrong))


def _changed(random: Random, sentence: str, passage: str, neighbour: str) -> list[str]:
    """With another name or number of the same passage, a negation, or a clause from elsewhere. Empty if none fits."""
    words = set(re.findall(r"\w+", sentence))
    changes = []
    for pattern in (_NAME, _NUMBER):
        others = [other for other in pattern.findall(passage) if words.isdisjoint(other.split())]
        for place in pattern.finditer(sentence):
            if alike := [other for other in others if pattern is _NAME or len(other) == len(place[0])]:
                changes += [(place.span(), marked(random.choice(alike), CONTRADICTED))] * 2
    if verb := _VERB.search(sentence):
        changes.append((verb.span(), marked(f"{verb[0]} not", CONTRADICTED)))
    if neighbour != passage and (clauses := _CLAUSE.findall(neighbour)):
        end = len(sentence.rstrip("."))
        changes.append(((end, end), f", {marked(random.choice(clauses)[2:], UNSUPPORTED)}"))
    if not changes:
        return []
    (start, end), new = random.choice(changes)
    return [sentence[:start] + new + sentence[end:]]
