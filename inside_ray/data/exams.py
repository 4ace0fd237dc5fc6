"""Questions as exams set them: with choices, as in MMLU, or with a worked answer, as in GSM8K."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from inside_ray.data.columns import Named, find_column, names_of
from inside_ray.data.record import Record, cleaned
from inside_ray.data.tools import OwnReader
from inside_ray.records import QARow, TextRow

CHOICES = ("choices", "options")
WORKED = "worked_answer"  # the column that carries the working
_RESULT = re.compile(r"(?:^|\n)#### *([-+$]*\d[\d,./]*%?)\Z")
Place = Callable[[str, Sequence[str]], int | None]  # of the right choice, from a cell and the choices


def _counted_from(start: int) -> Place:
    def place(cell: str, choices: Sequence[str]) -> int | None:
        numbers = [str(start + at) for at in range(len(choices))]
        return numbers.index(number) if (number := cell.removesuffix(".0")) in numbers else None

    return place


def _by_letter(cell: str, choices: Sequence[str]) -> int | None:
    letters = list(ascii_uppercase[: len(choices)])
    return letters.index(letter) if (letter := cell.strip("().").upper()) in letters else None


def _by_text(cell: str, choices: Sequence[str]) -> int | None:
    return choices.index(cell) if cell in choices else None


# A cell such as `2` may fit several. The file's rows together say which, and where they don't, this order does.
_PLACES: dict[str, Place] = {
    "its number from 0": _counted_from(0),
    "its letter": _by_letter,
    "its text": _by_text,
    "its number from 1": _counted_from(1),
}


def with_exam_layout(read: OwnReader, top: Sequence[Record], named: Named, *, answered: bool) -> OwnReader:
    """In a file that is `answered`, the column `answer` is the text to check, unless another column has that."""
    first = top[0]
    key = find_column(first, "references", named)
    is_checked = answered and key == "answer" and "references" not in named and "answer" not in named
    is_checked = is_checked and not any(map(first.has, names_of("answer")[1:]))
    if key and not is_checked and _result(first, key):
        return _Worked(read, key)
    column = next((name for name in CHOICES if name not in named.values() and _choices(first, name)), None)
    if not column or not isinstance(first.values.get(find_column(first, "question", named) or ""), str):
        return read
    given = [(cell, _choices(record, column)) for record in top if (cell := _cell(record, key))]
    fits = {form: sum(place(*pair) is not None for pair in given) for form, place in _PLACES.items()}
    form = max(fits, key=fits.__getitem__)
    if column == "options" and not fits[form]:  # they may as well be those of a request
        return read
    if is_checked and not (fits[form] and "number" in form):  # a number is no model's answer
        key = None
    return _Choices(read, column, key if fits[form] else None, form)


def _cell(record: Record, key: str | None) -> str:
    value = record.values.get(key or "")
    return "" if isinstance(value, list | dict) else record.clean(key)


def _result(record: Record, key: str) -> str | None:
    found = _RESULT.search(_cell(record, key))
    return found[1] if found else None


def _choices(record: Record, key: str) -> list[str]:
    items = record.items(key) or []
    if len(items) < 2 or any(isinstance(item, dict | list) for item in items):
        return []
    return [cleaned(record.as_text(item, key)) for item in items]


@dataclass(frozen=True)
class _Worked:
    read: OwnReader
    key: str

    def __call__(self, record: Record, named: Named) -> Iterable[QARow | TextRow]:
        record.readout.layout = "GSM8K, so a reference is the value after ####"
        if result := _result(record, self.key):
            record = record.with_values({self.key: result, WORKED: record.values.get(WORKED, record.text(self.key))})
        return self.read(record, {**named, "references": self.key} if record.has(self.key) else named)


@dataclass(frozen=True)
class _Choices:
    read: OwnReader
    column: str
    key: str | None  # of the column that names the right choice
    form: str

    def __call__(self, record: Record, named: Named) -> Iterable[QARow | TextRow]:
        right = f", and {self.key} gives the right one by {self.form}" if self.key else ""
        record.readout.layout = f"multiple choice, so {self.column} are part of the question{right}"
        choices, asked = _choices(record, self.column), find_column(record, "question", named)
        if len(choices) > len(ascii_uppercase):
            raise record.error(f"{self.column} is past the limit of {len(ascii_uppercase)} choices")
        lines = [f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False)]
        if asked and (question := record.clean(asked)):
            record = record.with_values({asked: "\n".join([question, *lines])})
        if not self.key or not record.has(self.key):
            return self.read(record, named)
        if choices and (cell := _cell(record, self.key)):
            if (at := _PLACES[self.form](cell, choices)) is None:
                raise record.error(f"{self.key} should give the right choice by {self.form}, but is {cell[:60]!r}")
            record = record.with_values({self.key: [ascii_uppercase[at], choices[at], lines[at]]})
        return self.read(record, {**named, "references": self.key})
