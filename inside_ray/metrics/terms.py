"""What the rule `contains` compares: words without case or accents, and numbers by value."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import regex

from inside_ray.metrics.rouge import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_ALPHANUMERIC = rf"[{_LETTER}\p{{N}}]"
# A dash is a sign unless it joins two things, as in 1990-1995, 1990 -1995 and COVID-19.
_SIGN = rf"(?<![{_ALPHANUMERIC})\]%°.-]|\d\s)(?:[-−–]\p{{Sc}}?|(?i:minus|negative)\s)"
_TERM = regex.compile(
    rf"""
    (?P<code>\d++(?:\.\d++){{2,}}|\d++(?::\d\d)++|\d++s(?!{_LETTER}))  # 1.2.3, 3:30 and 1990s are no numbers
    |(?P<sign>{_SIGN})?(?:
        (?<![\d/])(?:(?P<whole>\d{{1,3}})\s+)?(?P<above>\d{{1,3}})[/⁄](?P<below>[1-9]\d{{0,2}})(?![\d/]|\.\d)
        |(?P<grouped>\d{{1,3}}(?:,\d\d){{0,9}}(?:,\d{{3}})++(?!\d)(?:\.\d++)?)
        |(?<!\d,)(?P<comma>\d++,\d\d?)(?!,?\d)
        |(?P<number>(?:\d++(?:\.\d++)?|(?<![{_ALPHANUMERIC}.)])\.\d++)(?:[eE][-+]?\d{{1,3}}(?!{_ALPHANUMERIC}))?)
    )(?:(?i:st|nd|rd|th)(?!{_LETTER}))?
    |(?:[A-Za-z]|AB)(?:\++|[#♯♭]|[-−](?![-\s]*\d|\s[a-z]*\s\w+-))(?![{_ALPHANUMERIC}-])  # C++, F#, O-
    |[{UNSPACED}]
    |{_ALPHANUMERIC}+
    """,
    regex.V1 | regex.VERBOSE,
)
_BEFORE_A_NOUN = regex.compile(r"[^\S\n]+(?!(?:is|was|and|or)\b)[\"'“‘$]?\w")
_INSIDE_A_SENTENCE = regex.compile(r"(?<=[\w,][^\S\n]{1,3})")
_MOST_DIGITS = 100


class Term(NamedTuple):
    key: str
    is_article: bool = False
    is_letter: bool = False  # one that stands alone, as the name of a choice, a vitamin or a key does


def find_terms(text: str) -> list[Term]:
    text = regex.sub(r"(?<=\d)[\u2009\u202f](?=\d{3}(?!\d))", ",", text)  # thin spaces between thousands
    text = regex.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])|(?<=\d)(?=[²³¹⁰⁴-⁹])", " ", text)  # or 2½ would become 21/2
    text = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFD", text))  # accents
    text = unicodedata.normalize("NFKC", text)
    return [_term(match, text) for match in _TERM.finditer(text)]


def _term(match: "regex.Match[str]", text: str) -> Term:
    key = match.group().lower().replace("−", "-").replace("♯", "#")
    if len(key) <= _MOST_DIGITS and (value := _value(match)) is not None:
        return Term(str(-value if match["sign"] else value))
    if key == "a" and _BEFORE_A_NOUN.match(text, match.end()):
        capital_inside = match.group() == "A" and _INSIDE_A_SENTENCE.match(text, match.start())
        if not capital_inside:
            return Term(key, is_article=True)
    after_apostrophe = regex.fullmatch(r"\w['’]", text[max(match.start() - 2, 0) : match.start()])
    return Term(key, key in ("an", "the"), len(key) == 1 and key.isascii() and not after_apostrophe)


def _value(match: "regex.Match[str]") -> Fraction | None:
    if match["above"]:
        return int(match["whole"] or 0) + Fraction(int(match["above"]), int(match["below"]))
    digits = match["number"] or (match["grouped"] or "").replace(",", "") or (match["comma"] or "").replace(",", ".")
    try:
        return Fraction(Decimal(digits)) if digits else None
    except ArithmeticError:  # digits of a script that this Python does not know yet
        return None


def stands_in(wanted: Sequence[Term], said: Sequence[Term]) -> bool:
    """Whether the wanted terms stand together among those said. Articles count on neither side."""
    needed = [term for term in wanted if not term.is_article]
    if len(needed) == 1 and needed[0].is_letter:
        return needed[0] in said
    has_letter_a = Term("a", is_letter=True) in needed
    heard = [term for term in said if (has_letter_a if term.key == "a" else not term.is_article)]
    keys, phrase = [term.key for term in heard], [term.key for term in needed]
    for at, key in enumerate(keys):
        if key == phrase[0] and keys[at : at + len(phrase)] == phrase:
            # What looked like an article in "A minor" was none, if another letter stands in its place.
            other_letter = wanted[0].key == "a" and wanted[0].is_article and at and heard[at - 1].is_letter
            if not other_letter:
                return True
    return False
