"""Questions as exams set them: with choices, as in MMLU, or with a worked answer, as in GSM8K."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import ascii_uppercase

from inside_ray.data.columns import find_column, names_of
from inside_ray.data.kinds import with_choices
from inside_ray.data.record import AnyRow, Reader, Record, cleaned
from inside_ray.records import QARow

CHOICES = ("choices", "options")
WORKED = "worked_answer"  # the column that carries the working
_RESULT = re.compile(r"(?:^|\n)#### *([-+$]*\d[\d,./]*%?)\Z")
# The ways to give the right choice. A cell such as `2` may fit several: the file's rows together
# say which, and where they don't, this order does.
_FORMS = ("its number from 0", "its letter", "its text", "its number from 1")


def with_exam_layout(read: Reader, top: Sequence[Record], *, answered: bool) -> Reader:
    """In an `answered` file, the column `answer` is the text to check, unless another has that."""
    first = top[0]
    key = find_column(first, "references")
    is_checked = answered and key == "answer" and first.named.keys().isdisjoint(("references", "answer"))
    is_checked = is_checked and not any(map(first.has, names_of("answer")[1:]))
    if key and not is_checked and _result(first, key):
        return lambda record: map(_as_worked, read(_with_result(record, key)))
    column = next((name for name in CHOICES if name not in first.named.values() and _choices(first, name)), None)
    if not column or not isinstance(first.get(find_column(first, "question")), str):
        return read
    given = [(cell, _choices(record, column)) for record in top if (cell := _cell(record, key))]
    fits = {form: sum(_place(form, *pair) is not None for pair in given) for form in _FORMS}
    form = max(fits, key=fits.__getitem__)
    if column == "options" and not fits[form]:  # they may as well be those of a request
        return read
    names_choice = fits[form] and (not is_checked or "number" in form)  # a number is no model's answer

    def read_choices(record: Record) -> Iterator[AnyRow]:
        for row in read(_with_choices(record, column, key if names_choice else None, form)):
            yield with_choices(row, _choices(record, column)) if isinstance(row, QARow) else row

    return read_choices


def _as_worked(row: AnyRow) -> AnyRow:
    return replace(row, kind="worked") if isinstance(row, QARow) else row


def _with_result(record: Record, key: str) -> Record:
    record.readout.layout = "GSM8K, so a reference is the value after ####"
    if result := _result(record, key):
        record = record.with_values({key: result, WORKED: record.values.get(WORKED, record.text(key))})
    return record.with_role("references", key) if record.has(key) else record


def _with_choices(record: Record, column: str, key: str | None, form: str) -> Record:
    """`column` has the choices, and `key` the right one."""
    right = f", and {key} gives the right one by {form}" if key else ""
    record.readout.layout = f"multiple choice, so {column} are part of the question{right}"
    choices = _choices(record, column)
    asked = find_column(record, "question")
    if len(choices) > len(ascii_uppercase):
        raise record.error(f"{column} is past the limit of {len(ascii_uppercase)} choices")
    lines = [f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False)]
    if asked and (question := record.clean(asked)):
        record = record.with_values({asked: "\n".join([question, *lines])})
    if not key or not record.has(key):
        return record
    if choices and (cell := _cell(record, key)):
        if (at := _place(form, cell, choices)) is None:
            raise record.error(f"{key} should give the right choice by {form}, but is {cell[:60]!r}")
        record = record.with_values({key: [ascii_uppercase[at], choices[at], lines[at]]})
    return record.with_role("references", key)


def _place(form: str, cell: str, choices: list[str]) -> int | None:
    """Of the choice that the cell gives in this form."""
    names = choices
    if form == "its letter":
        names = list(ascii_uppercase[: len(choices)])
        cell = cell.strip("().").upper()
    elif form != "its text":
        names = [str(number) for number, _ in enumerate(choices, 1 if form == "its number from 1" else 0)]
        cell = cell.removesuffix(".0")
    return names.index(cell) if cell in names else None


def _cell(record: Record, key: str | None) -> str:
    return "" if isinstance(record.get(key), list | dict) else record.clean(key)


def _result(record: Record, key: str) -> str | None:
    match = _RESULT.search(_cell(record, key))
    return match[1] if match else None


def _choices(record: Record, key: str) -> list[str]:
    items = record.items(key) or []
    if len(items) < 2 or any(isinstance(item, dict | list) for item in items):
        return []
    return [cleaned(record.as_text(item, key)) for item in items]
