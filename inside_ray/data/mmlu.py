"""MMLU's own files (Hendrycks et al., 2021), which have a column for each choice."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath
from string import ascii_lowercase

from inside_ray.data.record import Record
from inside_ray.errors import InsideRayError

COLUMNS = ("question", "a", "b", "c", "d", "answer")  # the authors' files have no header
_FILE = re.compile(r"([a-z_]+)_(?:dev|val|test)\.csv(?:\.gz)?")
_LETTERS = ["A", "B", "C", "D"]


def subject_of(path: str, top: Sequence[str]) -> str | None:
    """None unless the file's name and its first lines are those of the authors' files."""
    name = _FILE.fullmatch(PurePosixPath(path).name.lower())
    if not name:
        return None
    first = next(csv.reader(line[:10_000] for line in top), [])
    is_row = len(first) == len(COLUMNS) and first[-1].strip() in _LETTERS
    is_header = [cell.strip() for cell in first[-4:]] == _LETTERS
    return name[1] if is_row and not is_header else None


def records(rows: Iterable[tuple[int, list[str]]], path: str, subject: str) -> Iterator[Record]:
    for number, cells in rows:
        if not "".join(cells).strip():
            continue
        where = f"{path}, line {number}"
        if len(cells) != len(COLUMNS):
            raise InsideRayError(f"{where} should have a question, four choices and a letter, as MMLU does")
        yield Record(where, dict(zip(COLUMNS, cells, strict=True), subject=subject))


def with_choices_listed(record: Record) -> Record:
    """The columns A, B, C, D and on become one, `choices`."""
    if not record.has("question", "a", "b", "c", "d") or record.has("choices"):
        return record
    letters = list(takewhile(record.has, ascii_lowercase))
    if not set(letters).isdisjoint(record.named.values()):
        return record
    choices = list(map(record.clean, letters))
    while choices and not choices[-1]:  # a row with fewer than the others
        choices.pop()
    others = {key: value for key, value in record.values.items() if key not in letters}
    return replace(record, values=others | {"choices": choices})
