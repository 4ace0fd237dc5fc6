"""A sheet of a run's texts for people to check, and their verdicts read back as gold tags."""

import csv
import hashlib
import io
import json
import math
import re
from collections.abc import Iterator
from random import Random
from typing import Any

from inside_ray.config.schema import Data
from inside_ray.data.files import read_file
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.record import Record
from inside_ray.errors import InsideRayError, check_version
from inside_ray.records import Tag
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import Location, write_new
from inside_ray.text.inline import tags_in_reply, write_inline
from inside_ray.text.words import tags_by_word

SHEET_VERSION = "v1"  # it starts each row's key
CELL_CHARACTERS = 32_000  # a spreadsheet cuts longer text
AGREED = "ok"
Row = dict[str, Any]  # a row of summaries/
Checked = list[tuple[Row, list[Tag]]]


def _texts(run: StoredRun) -> dict[str, Row]:
    """By a key that a spreadsheet leaves as it is, and that no other run's text has."""
    table = run.table(SUMMARIES)
    rows = {}
    for row in table.to_pylist() if table else ():
        if not row["unscored"]:
            identity = json.dumps([row[name] for name in ("dataset", "position", "summary", "tags")])
            key = f"{SHEET_VERSION}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
            *tags, final = map(Tag, row["tags"])
            rows[key] = row | {"tags": [*tags_by_word(row["summary"], tags), final]}
    if not rows:
        raise InsideRayError(f"{run.folder.path} has no tagged texts to review")
    return rows


def export_sheet(run: StoredRun, path: Location, share: float, seed: int) -> int:
    """Returns the number of texts in it."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InsideRayError(f"the sheet must be a .csv or .xlsx file, not {path}")
    rows = _texts(run)
    chosen = set(Random(seed).sample(list(rows), math.ceil(round(share * len(rows), 9))))
    lines = [["key", "id", "summary", "predicted", "gold", "dialogue"]]
    for key, row in rows.items():
        if key not in chosen:
            continue
        predicted = write_inline(row["summary"], row["tags"])
        if len(predicted) > CELL_CHARACTERS:
            raise InsideRayError(f"the text {row['id']} is too long for a spreadsheet's cell")
        source = re.findall(f"(?s).{{1,{CELL_CHARACTERS}}}", row["dialogue"])
        lines.append([key, row["id"], row["summary"], predicted, "", *source])
    lines[0] += [f"dialogue {number}" for number in range(2, max(map(len, lines)) - 4)]
    write_new(path, _as_csv(lines) if path.suffix.lower() == ".csv" else _as_xlsx(lines))
    return len(chosen)


def _as_csv(lines: list[list[str]]) -> bytes:
    """An apostrophe keeps a spreadsheet from reading a formula or a number."""
    text = io.StringIO(newline="")
    csv.writer(text).writerows([f"'{c}" if re.match(r"\s*[-+=@\d]", c) else c for c in line] for line in lines)
    return text.getvalue().encode("utf-8-sig")


def _as_xlsx(lines: list[list[str]]) -> bytes:
    import openpyxl

    book = openpyxl.Workbook()
    for number, line in enumerate(lines, 1):
        for column, text in enumerate(line, 1):
            cell = book.active.cell(number, column, re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text))
            cell.data_type, cell.number_format = "s", "@"
            cell.alignment = openpyxl.styles.Alignment(wrap_text=True, vertical="top")
    for letter in "CDEF":
        book.active.column_dimensions[letter].width = 50
    book.save(content := io.BytesIO())
    return content.getvalue()


def read_sheet(run: StoredRun, path: str, data: Data) -> tuple[Checked, int]:
    """The run's own rows that were checked, with their gold tags; and how many were left blank."""
    rows = _texts(run)
    checked = {}
    blank = 0
    for record in read_file(path, FileOptions(data, frozenset(("key", "gold", "predicted")))):
        if not record.has("key", "gold"):
            raise InsideRayError(f"{path} is no review sheet: it needs the columns key and gold")
        key = record.clean("key").lower()
        if version := re.match(r"v\d+(?=-)", key):
            check_version(path, version[0], SHEET_VERSION)
        if key not in rows:
            raise record.error(f"the key {key[:80]!r} is not one of {run.folder.path}")
        if key in checked:
            raise record.error("this text is checked twice")
        if record.clean("gold"):
            checked[key] = rows[key], _gold(record, rows[key])
        else:
            blank += 1
    if not checked:
        raise InsideRayError(f"{path} has no checked row. Write {AGREED}, or the mended tags, in its gold column")
    return list(checked.values()), blank


def _gold(record: Record, row: Row) -> list[Tag]:
    verdict = record.clean("gold")
    if verdict.lower() == AGREED:
        return list(map(Tag, row["tags"]))
    try:
        return tags_in_reply(verdict.upper(), row["summary"].upper())
    except ValueError as error:
        raise record.error(f"gold is neither {AGREED} nor the tagged text: {error}") from error


def gold_lines(checked: Checked) -> Iterator[str]:
    """JSON Lines that `tag` and `train` read."""
    for row, tags in checked:
        line = {name: row[name] for name in ("id", "dialogue", "summary", "reference_summary")}
        yield json.dumps(line | {"tags": tags}, ensure_ascii=False) + "\n"


def agreement(checked: Checked) -> dict[str, float | None]:
    """Of the run's tags and the people's, over words and [EOS]. Kappa needs two kinds of tag."""
    from sklearn.metrics import accuracy_score, cohen_kappa_score

    gold = [str(tag) for _, tags in checked for tag in tags]
    marked = [str(tag) for row, _ in checked for tag in row["tags"]]
    return {
        "texts with every tag agreed": sum(row["tags"] == tags for row, tags in checked) / len(checked),
        "tags agreed": float(accuracy_score(gold, marked)),
        "Cohen's kappa": float(cohen_kappa_score(gold, marked)) if len({*gold, *marked}) > 1 else None,
    }
