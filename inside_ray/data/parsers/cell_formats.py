"""A number or a date as an Excel number format shows it, in English.

openpyxl reads formats, but applies none. ssf does, but sets the process's locale and rounds
otherwise than Excel: 0.285 is 28% there.
"""

import calendar
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS

_LITERAL = r'"[^"]*"|\\.|[_*].|\[[^\]]*\]'
_SECTION = re.compile(rf"(?:^|;)((?:{_LITERAL}|[^;])*)")
_DATE_TOKEN = re.compile(rf"{_LITERAL}|am/pm|a/p|y+|m+|d+|h+|s+|\.0+|.", re.IGNORECASE)
_NUMBER_TOKEN = re.compile(rf"{_LITERAL}|general|e[-+]0+|#* *\?+/(?:\?+|[1-9]\d*)|.", re.IGNORECASE)
_REPLACED = {
    # A spreadsheet shows these two in its reader's own order of day and month.
    "mm-dd-yy": "yyyy-mm-dd",
    "m/d/yy h:mm": "yyyy-mm-dd hh:mm",
    # openpyxl's copy of the Accounting format lacks the `;` between its sections.
    BUILTIN_FORMATS[44]: BUILTIN_FORMATS[44].replace(")_(", ");_("),
}
_LONGEST_FORMAT = 255  # Excel's own limit
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


class UnknownFormat(Exception):
    """Such as one with conditions."""


def plain(value: Any) -> str:
    """The General format hides the last bits of 0.1 + 0.2. A long number keeps all its digits."""
    if isinstance(value, float) and len(short := f"{value:.15g}") <= 11:
        return short
    return str(value)


def shown(value: Any, code: str) -> str:
    if isinstance(value, bool) or code.lower() in ("general", "@", ""):
        return plain(value)
    if len(code) > _LONGEST_FORMAT or re.search(r"\[[<>=]", code):
        raise UnknownFormat
    sections = _SECTION.findall(_REPLACED.get(code, code))
    if isinstance(value, date | time | timedelta):
        return _moment(value, _DATE_TOKEN.findall(sections[0])).strip()
    number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)
    sign = ""
    if number < 0 and len(sections) > 1:
        section = sections[1]
    elif number == 0 and len(sections) > 2:
        section = sections[2]
    else:
        section = sections[0]
        sign = "-" if number < 0 else ""
    if not section or not number.is_finite():  # a format that hides the value
        raise UnknownFormat
    return sign + _number(number.copy_abs(), _NUMBER_TOKEN.findall(section)).strip()


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, then a locale
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in "[_*":  # a colour, or padding
        return ""
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")


def _number(number: Decimal, tokens: list[str]) -> str:
    number = number.scaleb(2 * tokens.count("%"), _EXACT)
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(_whole_token(number, token) for token in tokens)
    if "/" in tokens or any("?/" in token for token in tokens):
        raise UnknownFormat
    first, last = places[0], places[-1]
    if first and tokens[first - 1] == ".":
        first -= 1
    body, after = tokens[first : last + 1], tokens[last + 1 :]
    while after[:1] == [","]:  # each counts in thousands
        number = number.scaleb(-3, _EXACT)
        after = after[1:]
    point = body.index(".") if "." in body else len(body)
    whole = body[:point]
    decimals = [token for token in body[point:] if token in _DIGITS]
    step = Decimal(1).scaleb(-len(decimals))
    exponent = 0
    if any(map(_is_exponent, after)) and number:
        rounded = Context(prec=len(decimals) + 1, rounding=ROUND_HALF_UP).plus(number)
        exponent = rounded.adjusted() - rounded.adjusted() % max(len(whole), 1)
    integer, _, fraction = f"{number.scaleb(-exponent, _EXACT).quantize(step, context=_EXACT):f}".partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    ending = (f"E{exponent:+0{len(token) - 1}d}" if _is_exponent(token) else _literal(token) for token in after)
    return "".join([*map(_literal, tokens[:first]), _integer(integer, whole), fraction and f".{fraction}", *ending])


def _is_exponent(token: str) -> bool:
    return token[:2].lower() in ("e+", "e-")


def _whole_token(number: Decimal, token: str) -> str:
    """One that stands for all of the number: General, or a fraction."""
    if token.lower() in ("general", "@"):
        return f"{number:f}"
    if token[0] == '"' or "?/" not in token:
        return _literal(token)
    whole = int(number) if token.startswith("#") else 0
    below = token.partition("/")[2]
    if below.isdecimal():
        above, under = round(Fraction(number - whole) * int(below)), int(below)
    else:
        above, under = Fraction(number - whole).limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    return str(whole + above // under) if above % under == 0 else f"{whole or ''} {above}/{under}"


def _integer(digits: str, tokens: list[str]) -> str:
    """The digits fill their places from the right, around any literals, as in 000-0000."""
    digits = digits.lstrip("0").zfill(tokens.count("0")) if "0" in tokens else digits.lstrip("0")
    if "," in tokens:
        return re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    parts = []
    for token in reversed(tokens):
        if token in _DIGITS:
            parts.append(digits[-1:])
            digits = digits[:-1]
        else:
            parts.append(_literal(token))
    return digits + "".join(reversed(parts))


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    start = datetime(1899, 12, 30)
    if isinstance(value, timedelta):
        moment = start + value
    elif isinstance(value, time):
        moment = datetime.combine(start, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if moment < start:
        raise UnknownFormat
    codes = [token.lower() for token in tokens]
    units = {at: code.strip("[")[0] for at, code in enumerate(codes) if re.fullmatch(r"[ymdhs]+|\[[hms]+\]", code)}
    hour = (moment.hour % 12 or 12) if "am/pm" in codes or "a/p" in codes else moment.hour
    parts = []
    for at, (token, code) in enumerate(zip(tokens, codes, strict=True)):
        unit = units.get(at)
        if unit and code.startswith("["):  # elapsed time
            seconds = int((moment - start).total_seconds())
            parts.append(str(seconds // {"h": 3600, "m": 60, "s": 1}[unit]).zfill(len(code) - 2))
        elif unit == "y":
            parts.append(f"{moment.year:04d}"[0 if len(code) > 2 else 2 :])
        elif unit in ("m", "d") and len(code) > 2:
            name = calendar.month_name[moment.month] if unit == "m" else calendar.day_name[moment.weekday()]
            parts.append(name[:3] if len(code) == 3 else name)
        elif unit:
            month_or_minute = moment.minute if _is_minute(at, units) else moment.month
            count = {"m": month_or_minute, "d": moment.day, "h": hour, "s": moment.second}[unit]
            parts.append(str(count).zfill(min(len(code), 2)))
        elif code in ("am/pm", "a/p"):
            parts.append(token.upper().split("/")[moment.hour >= 12])
        elif code.startswith(".0"):
            parts.append(f".{moment.microsecond:06d}"[: len(code)])
        else:
            parts.append(_literal(token))
    return "".join(parts)


def _is_minute(at: int, units: dict[int, str]) -> bool:
    """`m` is the month, but after hours or before seconds."""
    before = [unit for place, unit in units.items() if place < at]
    after = [unit for place, unit in units.items() if place > at]
    return before[-1:] == ["h"] or after[:1] == ["s"]
