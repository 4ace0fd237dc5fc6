"""Made-up values, each in all the ways that it may be written."""

from random import Random
from typing import Any

from inside_ray.text.people import WEEKDAYS
from inside_ray.text.values import MONTH_NAMES, NUMBER_NAMES
from inside_ray.training.planted.marked import wordings

Spellings = tuple[str, ...]
_WORDS = NUMBER_NAMES[:13]  # larger numbers are written in digits
_OTHER_UNITS = {
    "g": ("kg", 1e-3),
    "km": ("metres", 1e3),
    "mg": ("milligrams", 1),
    "seconds": ("s", 1),
    "metres": ("m", 1),
}


def value_of(random: Random, kind: str, *details: Any) -> Spellings:
    common = wordings("common")
    if kind == "count":
        return count(random.randint(*details))
    if kind == "money":
        amount = random.randint(*details)
        return f"${amount}", f"{amount:,} dollars", f"${amount:,}.00"
    if kind == "millions":
        tenths = random.randint(11, 990)
        return f"${tenths / 10:g} million", f"${tenths * 100_000:,}", f"${tenths / 10:g}M"
    if kind == "measure":
        amount = random.randint(*details[:2])
        other, factor = _OTHER_UNITS.get(details[2], (details[2], 1))
        return f"{amount} {details[2]}", f"{amount * factor:,g} {other}"
    if kind == "percent":
        share = random.randint(5, 95) / 10
        return f"{share:g}%", f"{share:g} percent"
    if kind == "time":
        hour = random.randint(6, 22)
        minute = random.choice([0, 0, 15, 30, 40])
        clock = f"{(hour - 1) % 12 + 1}{f':{minute}' if minute else ''}"
        return (
            f"{hour}:{minute:02d}",
            f"{clock} {'pm' if hour >= 12 else 'am'}",
            f"{clock} {'PM' if hour >= 12 else 'AM'}",
        )
    if kind == "date":
        month = random.choice(MONTH_NAMES)
        day = random.randint(1, 28)
        year = random.randint(2022, 2025)
        return f"{month} {day}, {year}", f"{day} {month} {year}"
    if kind == "person":
        return (f"{random.choice(common['first_names'])} {random.choice(common['surnames'])}",)
    choices = {
        "year": [str(year) for year in range(1950, 2024)],
        "town": common["towns"],
        "weekday": [day.title() for day in WEEKDAYS],
        "month": MONTH_NAMES,
        "choice": list(details),
    }
    return (random.choice(choices[kind]),)


def count(number: int) -> Spellings:
    return str(number), _WORDS[number] if number < len(_WORDS) else f"{number:,}"
