"""The value that a worked answer ends in, and whether two values are the same."""

import atexit
import re
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import regex

from inside_ray.metrics.terms import find_terms

LONGEST = 200  # characters of a value
PLACES = 6  # to which a decimal must give a fraction such as 1/3, as in math-verify
IDLE_SECONDS = 60
_BOXED = regex.compile(r"\\(?:boxed|fbox)\s*(\{((?:[^{}]++|(?1))*+)\})")
_MARK = r"#### (?=[-+$]*\d\S*\s*\Z)|\banswer(?: is\b|\**:)"
_STATED = re.compile(rf"(?:{_MARK})(?:[:\s]|\*\*|\\\[|\$\$)*(.+)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!](?:\s|$)| \((?=[^()]*[a-z]{3})|, (?=[a-z]{2})")
_DRESS = re.compile(r"\\?[$%]|\\[()\[\]!,;]|\*\*|\^\{?\\circ\}?|\\(?:left|right)\b")
_WORDS = re.compile(r"\\(?:text|textbf|mathrm|mbox)\{([^{}]*)\}(?:\^\d)?")
_FORMULA = re.compile(r"[\\^√π]|^[(\[]|\d[abinxyz]\b|\b(?:\d+|[a-z])\s*[-+*]\s*[\d(]|\d, +-?\d|[a-z]/\d|\d{4}/|/\d{4}")
_NUMBER = re.compile(r"-?\d{1,100}(?:/\d{1,100})?")  # as a term's key spells it
_SPELT = re.compile(r"-?\d+(?:\.\d+|/[1-9]\d*)?")  # a number, as `_spelt` gives it


def final_value(answer: str) -> str | None:
    """What is in the last box, else what is last called the answer, else the last number."""
    if boxes := _BOXED.findall(answer):
        return value_of(boxes[-1][1])
    for stated in reversed(_STATED.findall(re.sub(r"(?<=[.!]) ", "\n", answer))):
        stated = _SENTENCE_END.split(stated)[0]
        if re.search(r"[\d\\]", stated):
            return value_of(stated)
    numbers = _numbers(_DRESS.sub("", answer.replace("{,}", ",")))
    return numbers[-1] if numbers else None


def reference_value(reference: str) -> str | None:
    """A reference is a value, or a whole solution that marks one."""
    is_solution = _BOXED.search(reference) or _STATED.search(reference)
    return final_value(reference) if is_solution else value_of(reference)


def value_of(text: str) -> str | None:
    """A number in its plainest form and without its unit, or else the formula."""
    bare = _DRESS.sub("", _WORDS.sub(r" \1", text.replace("{,}", ",")))
    bare = bare.rpartition("=")[2].strip(" .")
    if not _FORMULA.search(bare) and (numbers := _numbers(bare)):
        return numbers[0]
    return bare if 0 < len(bare) <= LONGEST else None


def _numbers(text: str) -> list[str]:
    values = (Fraction(term.key) for term in find_terms(text) if _NUMBER.fullmatch(term.key))
    return list(map(_spelt, values))


def _spelt(value: Fraction) -> str:
    if value.denominator == 1 or 10**20 % value.denominator:
        return str(value)
    return f"{Decimal(value.numerator) / value.denominator:f}"


@lru_cache(maxsize=4096)
def same_value(first: str, second: str) -> bool:
    if first == second:
        return True
    if _SPELT.fullmatch(first) and _SPELT.fullmatch(second):
        return ("/" in first) != ("/" in second) and round(Fraction(first) - Fraction(second), PLACES) == 0
    return _algebra().submit(_are_equal, first, second).result()


@cache
def _algebra() -> Any:
    """A formula such as 9^{9^{9^9}} never ends, and math-verify can stop it only in a main thread."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
    atexit.register(pool.shutdown)
    return pool


def _are_equal(first: str, second: str) -> bool:
    from math_verify import parse, verify

    return verify(parse(f"\\boxed{{{first}}}"), parse(f"\\boxed{{{second}}}"))
