"""Typed errors planted in faithful summaries of English dialogues, so that the rare tags have enough examples."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from random import Random

from inside_ray.records import Span, Tag
from inside_ray.text.people import TIME_FAMILIES, TIME_WORDS, speakers
from inside_ray.text.sentences import find_sentences
from inside_ray.text.words import WORD, find_words
from inside_ray.training.examples import Example

Edit = list[tuple[int, int, str]]  # in order: start, end, what replaces it
Edits = Callable[[str, str, Random], Iterator[Edit]]  # from a text and its source

_PRONOUNS = {"he": "she", "she": "he", "his": "her", "him": "her", "her": "his", "they": "he", "their": "her"}
_CLAIMS = {
    "will": ("won't", "did", "refuses to"),
    "won't": ("will",),
    "can": ("can't", "must"),
    "can't": ("can",),
    "is": ("isn't", "will be"),
    "isn't": ("is",),
    "are": ("aren't", "were"),
    "was": ("will be", "wasn't"),
    "has": ("will have", "doesn't have"),
    "doesn't": ("wants to",),
    "didn't": ("will",),
    "might": ("will",),
    "is going to": ("managed to", "refused to"),
    "are going to": ("managed to", "used to"),
    "wants to": ("refuses to", "has managed to", "has to"),
    "agrees": ("refuses", "disagrees"),
    "refuses": ("agrees",),
    "likes": ("hates", "doesn't like"),
    "buy": ("sell",),
    "bought": ("will buy", "sold"),
    "went": ("will go",),
    "because": ("so", "although"),
    "so": ("because",),
    "but": ("because",),
    "before": ("after",),
    "after": ("before",),
}
_ENDS_PHRASE = "to|for|and|or|but|in|at|on|with|from|of|because|so|that|as|about|is|are|was|will|has"
_NOUN_PHRASE = rf"(?:the|a|an|some|his|her|their|my|your)((?: (?!(?:{_ENDS_PHRASE})\b)[a-z]{{3,}}){{1,2}})\b"
_OBJECT = re.compile(rf"(?<!\bat )(?<!\bin )(?<!\bto )(?<!\bon )\b{_NOUN_PHRASE}")
_PLACE = re.compile(rf"\b(?:at|in|to|on) (?:{_NOUN_PHRASE}|([A-Z][a-z]+)\b)")
_PLANS = "will|wants to|is going to|are going to|has to|needs to|should|can|I'll|let's"
_CLAUSE = re.compile(rf"\b(?:{_PLANS}) ([^.,!?\n]{{8,50}})(?=[.,!?\n])")


def _like(model: str, word: str) -> str:
    return word[0].upper() + word[1:] if model[0].isupper() else word


def _people(text: str, source: str, random: Random) -> Iterator[Edit]:
    names = {name.lower(): name for name in speakers(source) if WORD.search(name)}
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)", re.IGNORECASE)
    for start, end in find_sentences(text) if len(names) > 1 else ():
        mentions = [match for match in pattern.finditer(text, start, end) if match[0].lower() in names]
        if not mentions:
            continue
        # Two people trade places in the whole sentence: "Tom helps Tom" would be found without the source.
        first = random.choice(mentions)[0].lower()
        other = random.choice([name for name in names if name != first])
        trade = {first: names[other], other: names[first]}
        if f"{first} and {other}" not in text.lower() and f"{other} and {first}" not in text.lower():
            yield [(*match.span(), trade[match[0].lower()]) for match in mentions if match[0].lower() in trade]
    for word in find_words(text):
        if word.text.lower() in _PRONOUNS and random.random() < 0.1:
            yield [(word.start, word.end, _like(word.text, _PRONOUNS[word.text.lower()]))]


def _swaps(pattern: re.Pattern[str], text: str, source: str, random: Random) -> Iterator[Edit]:
    """Another phrase of the same sort from the source: real errors mostly use the source's own words."""
    taken = {word.lower() for word in WORD.findall(" ".join([text, *speakers(source)]))} | TIME_WORDS
    others = [match[match.lastindex or 0].strip() for match in pattern.finditer(source)]
    others = [other for other in others if other.split()[-1].lower() not in taken]
    for match in pattern.finditer(text) if others else ():
        phrase = match[match.lastindex or 0].strip()
        if phrase not in speakers(source) and phrase.split()[-1].lower() not in TIME_WORDS:
            yield [(match.end() - len(phrase), match.end(), random.choice(others))]


def _circumstances(text: str, source: str, random: Random) -> Iterator[Edit]:
    spoken = [word.lower() for word in WORD.findall(source)]
    for word in find_words(text):
        lower = word.text.lower()
        family = next((family for family in TIME_FAMILIES if lower in family), ())
        if lower.isdecimal() and len(lower) < 5:
            family = (*filter(str.isdecimal, spoken), *(str(int(lower) + step) for step in (1, 2, 5)))
        if others := [other for other in family if other != lower]:
            weights = [5 if other in spoken else 1 for other in others]
            yield [(word.start, word.end, _like(word.text, random.choices(others, weights)[0]))]
    yield from _swaps(_PLACE, text, source, random)


def _claims(text: str, source: str, random: Random) -> Iterator[Edit]:
    for claim, others in _CLAIMS.items():
        for match in re.finditer(rf"\b{claim}(?![\w'’])(?! not| ')", text):
            yield [(*match.span(), random.choice(others))]


_KINDS: list[tuple[Tag, Edits, int]] = [  # with how often each is tried
    (Tag.W, _people, 4),
    (Tag.OB, partial(_swaps, _OBJECT), 2),
    (Tag.C, _circumstances, 3),
    (Tag.N, _claims, 1),
    (Tag.N, partial(_swaps, _CLAUSE), 2),
]


def plant_error(text: str, source: str, random: Random) -> Example | None:
    """The text with one error of a random kind, or None where no kind finds a place."""
    options = [(tag, list(edits(text, source, random)), weight) for tag, edits, weight in _KINDS]
    options = [option for option in options if option[1]]
    if not options:
        return None
    tag, edits, _ = random.choices(options, [weight for *_, weight in options])[0]
    changed = ""
    spans = []
    at = 0
    for start, end, replacement in random.choice(edits):
        changed += text[at:start] + replacement
        spans.append(Span(len(changed) - len(replacement), len(changed), tag))
        at = end
    return Example.marked(changed + text[at:], spans)


def drop_clause(reference: str, random: Random) -> Example | None:
    """A gold summary without one of its sentences or its last clause: every word right, and M."""
    sentences = find_sentences(reference)
    if len(sentences) > 1:
        start, end = random.choice(sentences)
        text = (reference[:start] + reference[end:]).strip()
    elif clause := re.fullmatch(r"(.{25,}?),? (?:and|but|because|so) .{15,}", reference):
        text = clause[1] + "."
    else:
        return None
    return Example.marked(text, missing=True) if find_words(text) else None
