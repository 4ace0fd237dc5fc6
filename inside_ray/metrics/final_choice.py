"""The choice that an answer picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from inside_ray.metrics.terms import find_terms, stands_in

_DRESS = re.compile(r"[*`$]|\\(?:text|textbf|mathrm)\b")
_ALONE = r"(?! (?:or|and) \(?[A-Z]\b)"
# Before a word, "A" and "I" are English, unless that is a word that follows a choice's name.
_LETTER = r"(?![AI] (?!(?:is|or|and|because|since)\b)[a-z]|I['’])([A-Z])(?![\w'’-]|\.\w)"
_STATED = re.compile(
    rf"(?:(?i:answer|choice|option)(?: is| would be|:)[:\s]*(?i:option |choice )?|\\boxed)[({{\[]*{_LETTER}{_ALONE}"
)
_LEADING = re.compile(r"^\(?([A-Za-z])(?:[):]|\.(?!\w)|, because| -|$)", re.MULTILINE)
_MENTIONED = re.compile(rf"(?<![\w'’.-]){_LETTER}")
_DENIAL = re.compile(r"\b(?:not|neither|none|incorrect|wrong)\b|n['’]t\b", re.IGNORECASE)


def final_choice(answer: str, choices: Sequence[str]) -> str | None:
    """Its letter. None where the answer names no choice, or several and settles on none."""
    texts = dict(zip(ascii_uppercase, choices, strict=False))
    answer = _DRESS.sub("", answer).strip()
    if (letter := answer.strip("()[].").upper()) in texts:
        return letter
    spelt = [letter for letter, text in texts.items() if _plain(text) == _plain(answer)]
    if spelt:
        return spelt[0]
    if stated := [letter for letter in _STATED.findall(answer) if letter in texts]:
        return stated[-1]
    if len(leading := {letter.upper() for letter in _LEADING.findall(answer)} & texts.keys()) == 1:
        return leading.pop()
    named = _named_by_text(answer, texts) or set(_MENTIONED.findall(answer)) & texts.keys()
    if len(named) != 1:
        return None
    letter = named.pop()
    is_denied = _DENIAL.search(answer) and not _DENIAL.search(texts[letter])
    return None if is_denied else letter


def _plain(text: str) -> str:
    return _DRESS.sub("", text).strip(" .").lower()


def _named_by_text(answer: str, texts: dict[str, str]) -> set[str]:
    """Where one choice is part of another, as "oxygen" is of "liquid oxygen", the longer counts."""
    said = find_terms(answer)
    terms = {letter: find_terms(text) for letter, text in texts.items()}
    worded = {letter: own for letter, own in terms.items() if not all(term.is_article for term in own)}
    named = {letter: own for letter, own in worded.items() if stands_in(own, said)}
    return {
        letter
        for letter, own in named.items()
        if not any(len(other) > len(own) and stands_in(own, other) for other in named.values())
    }
