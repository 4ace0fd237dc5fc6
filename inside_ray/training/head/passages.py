"""Answers to questions on passages, right and with planted errors, from a set such as SQuAD."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from inside_ray.records import QARow, SummaryRow, Tag
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.training.head.marked import planted_row

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*")
_NUMBER = re.compile(r"(?<![\w.,])\d{1,4}(?![\w]|[.,]\d)")
_CLAUSE = re.compile(
    r", (?:which|who|where|while|and|but|because|including|although|with|making|leading) [^,.;()]{15,90}(?=[,.;])"
)


def passage_rows(questions: Sequence[QARow], count: int, seed: int) -> Iterator[SummaryRow]:
    """About ten for each of `count` passages. Every other source has an unrelated passage beside its own."""
    random = Random(seed)
    by_passage: dict[str, list[QARow]] = {}
    for row in questions:
        if row.context and row.references and not row.history:
            by_passage.setdefault(row.context, []).append(row)
    passages = [text for text, asked in by_passage.items() if len(asked) > 1 and len(text.split()) < 160]
    for number, at in enumerate(random.sample(range(len(passages)), min(count, len(passages)))):
        text, neighbour, stranger = passages[at], passages[at - 1], random.choice(passages)
        asked, other = random.sample(by_passage[text], 2)
        source = tuple(random.sample([text, stranger], 2)) if number % 4 == 0 and stranger != neighbour else (text,)
        for marked, tag, conflict in _answers(text, asked, other, neighbour, random):
            yield planted_row("passages", source, asked.question, marked, tag, conflict)


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in trimmed_sentences(text) if 8 <= len(text[start:end].split()) <= 32]


def _answers(text: str, asked: QARow, other: QARow, neighbour: str, random: Random) -> Iterator[tuple[str, Tag, bool]]:
    """Each with its wrong words in ⟦ ⟧, their kind, and whether the passage contradicts them."""
    right = asked.references[0]
    for short in dict.fromkeys(asked.references[:2]):
        yield random.choice(["{}", "{}."]).format(short), Tag.N, False
    wrong = _changed(right, text + neighbour, random)
    if wrong:
        yield wrong
    if not {*right.lower().split()} & {*other.references[0].lower().split()}:
        yield f"⟦{other.references[0]}⟧", Tag.N, True
    own, foreign = _sentences(text), _sentences(neighbour) if neighbour != text else []
    clauses = [match[0] for sentence in foreign for match in _CLAUSE.finditer(sentence)]
    for sentence in random.sample(own, min(2, len(own))):
        shorter = _CLAUSE.sub("", sentence, count=1) if random.random() < 0.7 else sentence
        yield shorter, Tag.N, False
        if changed := _changed(shorter, text + neighbour, random):
            yield changed
        if clauses and random.random() < 0.6:
            yield f"{shorter.rstrip('.')}, ⟦{random.choice(clauses)[2:]}⟧.", Tag.N, False
    if foreign and random.random() < 0.6:
        yield f"⟦{random.choice(foreign).rstrip('.')}⟧.", Tag.N, False


def _changed(sentence: str, around: str, random: Random) -> tuple[str, Tag, bool] | None:
    """With another number or name in place of one of its own."""
    names = [name for name in _NAME.findall(around) if not {*name.split()} & {*re.findall(r"\w+", sentence)}]
    places = [*_NUMBER.finditer(sentence), *(_NAME.finditer(sentence) if names else ())]
    if not places:
        return None
    place = random.choice(places)
    if place[0].isdigit():
        new, tag = str(int(place[0]) + random.choice([1, 2, 3, 5, 10, 20, 44])), Tag.C
    else:
        new, tag = random.choice(names), Tag.N  # a name may be a person's, a thing's or a place's
    return f"{sentence[: place.start()]}⟦{new}⟧{sentence[place.end() :]}", tag, True
