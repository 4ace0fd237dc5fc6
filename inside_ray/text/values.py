"""Numbers, measures, times and dates by their value, however they are written."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

NUMBER_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_WORDS = {word: at for at, word in enumerate(NUMBER_NAMES)} | {word: 20 + 10 * at for at, word in enumerate(_TENS)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SHORT_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}  # after a currency's sign
_MEASURES: dict[str, dict[str, float]] = {
    "length": {"mm|millimet(?:er|re)s?": 1e-3, "cm|centimet(?:er|re)s?": 0.01, "m|met(?:er|re)s?": 1}
    | {"km|kilomet(?:er|re)s?": 1e3, "miles?": 1609.344, "ft|feet|foot": 0.3048, "inch(?:es)?": 0.0254},
    "mass": {"mg|milligrams?": 1e-3, "g|grams?": 1, "kg|kilos?|kilograms?": 1e3, "tonnes?": 1e6, "lbs?": 453.592},
    "volume": {"ml|millilit(?:er|re)s?": 1e-3, "l|lit(?:er|re)s?": 1},
    "duration": {"secs?|seconds?": 1, "mins?|minutes?": 60, "h|hrs?|hours?": 3600, "days?": 86400, "weeks?": 604800},
    "months": {"months?": 1, "years?": 12, "decades?": 120},
    "share": {"%|per ?cent": 1},
}
_UNITS = [
    (re.compile(rf"[ \u00a0-]?(?:{names})(?!\w)", re.IGNORECASE), kind, size)
    for kind, units in _MEASURES.items()
    for names, size in units.items()
]
MONTH_NAMES = "January February March April May June July August September October November December".split()
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_VALUE = re.compile(
    r"(?<![\w.,:])(?:"
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap])(?:m\b|\.m\b\.?)"
    r"|(?P<hour24>[012]?\d):(?P<minute24>[0-5]\d)(?::00)?(?![\d:])"
    r"|(?P<noon>noon|midday|midnight)\b"
    r"|(?:(?P<digits>\d{1,3}(?:,\d{3}){1,5}|\d{1,15})(?P<decimals>\.\d{1,9})?(?!\d)"
    rf"|(?P<words>(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(NUMBER_NAMES[1:10])}))?|{'|'.join(NUMBER_NAMES)}"
    rf"|half an?|an?(?= (?:{'|'.join(_SCALES)}|hour)\b))\b)"
    rf"(?P<scales>(?: (?:{'|'.join(_SCALES)})\b){{0,2}})"
    r")",
    re.IGNORECASE,
)
_SHORT_SCALE = re.compile(r" ?(k|mn?|bn?)\b", re.IGNORECASE)
_ROUGHLY = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|some|~) ?[$€£¥]?$", re.IGNORECASE)
ROUNDING = 0.05  # the most that a rounded figure may be off
MOST_TERMS = 10


class Value(NamedTuple):
    start: int
    end: int
    kind: str  # "number", "time", or a key of the measures
    amount: float  # in its kind's own unit
    figure: float  # as it is written, without the unit
    step: float  # of its last digit
    is_rough: bool = False  # as "2.4 million" and "about 300" are

    def agrees(self, exact: "Value") -> bool:
        if self.kind != exact.kind:
            return False
        converted = not math.isclose(self.amount * exact.figure, exact.amount * self.figure)
        rounded = self.is_rough or exact.step < min(self.step, 1)
        step = self.step if self.is_rough else min(self.step, 1)
        share = min(step / 2 / self.figure, ROUNDING) if rounded and self.figure else 0
        return math.isclose(self.amount, exact.amount, abs_tol=max(share, 0.01 * converted) * self.amount)

    @property
    def keys(self) -> set[str]:
        """To look it up by: the same for all its spellings, and shared with what it rounds to."""
        return {f"={round(self.amount, places):.12g}" for places in (9, 1)}


def values_in(text: str) -> list[Value]:
    return [_time(match) if match["scales"] is None else _quantity(text, match) for match in _VALUE.finditer(text)]


def _time(match: re.Match[str]) -> Value:
    if match["noon"]:
        minutes = 0 if match["noon"].lower() == "midnight" else 720
    elif match["half"]:
        minutes = (int(match["hour"]) % 12 + 12 * (match["half"].lower() == "p")) * 60 + int(match["minute"] or 0)
    else:
        minutes = int(match["hour24"]) % 24 * 60 + int(match["minute24"])
    return Value(*match.span(), "time", minutes, minutes, 1)


def _quantity(text: str, match: re.Match[str]) -> Value:
    start, end = match.span()
    if match["digits"]:
        digits = match["digits"].replace(",", "")
        figure = float(digits + (match["decimals"] or ""))
        step = 10.0 ** (1 - len(match["decimals"]) if match["decimals"] else len(digits) - len(digits.rstrip("0")))
    else:
        words = re.split("[- ]", match["words"].casefold())
        figure = 0.5 if words[0] == "half" else sum(_WORDS.get(word, 1) for word in words)
        step = 1
    scale = math.prod(_SCALES.get(word, 1) for word in match["scales"].casefold().split())
    if text[start - 1 : start] in tuple("$€£¥") and (short := _SHORT_SCALE.match(text, end)):
        scale *= _SHORT_SCALES.get(short[1].casefold(), 1)
        end = short.end()
    figure *= scale
    is_rough = scale >= 1000 or bool(_ROUGHLY.search(text[max(start - 16, 0) : start]))
    for unit, kind, size in _UNITS:
        if named := unit.match(text, end):
            return Value(start, named.end(), kind, figure * size, figure, step * scale, is_rough)
    return Value(start, end, "number", figure, figure, step * scale, is_rough)


def written_as_in(claim: str, evidence: str) -> str:
    """The evidence, with shared values in the claim's spelling, as a model compares words."""
    evidence = _ISO_DATE.sub(lambda date: f"{MONTH_NAMES[int(date[2]) - 1]} {int(date[3])}, {date[1]} ", evidence)
    claimed = values_in(claim)
    parts = []
    position = 0
    for value in values_in(evidence):
        same = [claim[other.start : other.end] for other in claimed if other.agrees(value)]
        same = [spelling for spelling in same if spelling.lower() != "one"]  # mostly a pronoun
        if same and evidence[value.start : value.end] not in same:
            parts += [evidence[position : value.start], same[0]]
            position = value.end
    return "".join(parts) + evidence[position:]


def is_among(value: Value, others: Sequence[Value]) -> bool:
    """A table's cell has its unit in the header, so the bare figure counts too."""
    return any(value.agrees(other) or value.figure == other.figure for other in others)


def ways_to(value: Value, terms: Sequence[Value]) -> Iterator[str]:
    """Sums and differences of the first terms that give this value, in words."""
    figures = [term.figure for term in terms if term.kind != "time" and term.figure][:MOST_TERMS]
    if value.kind == "time" or not value.figure:
        return
    for size in (2, 3):
        for some in combinations(figures if size == 2 else figures[:5], size):
            if math.isclose(sum(some), value.figure):
                yield f"{' and '.join(map(_written, some))} make {_written(value.figure)} in total."
            if size == 2 and math.isclose(max(some) - min(some), value.figure):
                yield f"{_written(max(some))} is {_written(value.figure)} more than {_written(min(some))}."


def _written(figure: float) -> str:
    return f"{figure:.12g}"
