"""A sheet of a run's texts for people to check, and their verdicts read back as labels."""

import csv
import io
import math
import re
from dataclasses import dataclass

from inside_ray.config.schema import Data
from inside_ray.data.files import read_file
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.record import Record
from inside_ray.errors import InsideRayError, check_version
from inside_ray.records import Tag
from inside_ray.stores import Location, write_new
from inside_ray.tasks.tagging.labels import Label, Review, Row, key_of
from inside_ray.text.inline import tags_in_reply, write_inline

SHEET_VERSION = "v2"  # it starts each row's key
UNIFORM_VERSION = "v1"  # of sheets whose rows were all as likely to be drawn
CELL_CHARACTERS = 32_000  # a spreadsheet cuts longer text
AGREED = "ok"
_HEADER = ("key", "id", "question", "summary", "verdict", "predicted", "gold", "dialogue")
_IS_FAITHFUL = {"right": True, "faithful": True, "wrong": False, "hallucinated": False}


@dataclass(frozen=True)
class Sheet:
    """One that has come back."""

    labels: dict[int, Label]
    blank: set[int]
    is_in_order: bool  # whether its rows are from the start of the review's order


def export_sheet(review: Review, path: Location, share: float) -> int:
    """Of the next rows that have no label. Returns their number."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InsideRayError(f"the sheet must be a .csv or .xlsx file, not {path}")
    count = math.ceil(round(share * len(review.order), 9))
    chosen = [index for index in review.order if index not in review.labels][:count]
    if not chosen:
        raise InsideRayError(f"every row has been reviewed already, in {review.path}")
    lines = [list(_HEADER)]
    for row in map(review.row, chosen):
        predicted = write_inline(row["summary"], row["tags"])
        question = row["question"] or ""
        if max(len(predicted), len(question)) > CELL_CHARACTERS:
            raise InsideRayError(f"the text {row['id']} is too long for a spreadsheet's cell")
        source = re.findall(f"(?s).{{1,{CELL_CHARACTERS}}}", row["dialogue"])
        lines.append([f"{SHEET_VERSION}-{row['key']}", row["id"], question, row["summary"], "", predicted, "", *source])
    more = max(map(len, lines)) - len(_HEADER)
    lines[0] += [f"dialogue {number + 2}" for number in range(more)]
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
    for letter in "CDFGH":
        book.active.column_dimensions[letter].width = 50
    book.save(content := io.BytesIO())
    return content.getvalue()


def read_sheet(review: Review, path: str, data: Data) -> Sheet:
    rows = review.table.select(["dataset", "position", "summary", "tags"]).to_pylist()
    indexes = {key_of(rows[index]): index for index in review.order}
    labels = {}
    blank = set()
    version = SHEET_VERSION
    for record in read_file(path, FileOptions(data, frozenset(("key", "verdict", "gold", "predicted")))):
        if not (record.has("key", "verdict") or record.has("key", "gold")):
            raise InsideRayError(f"{path} is no review sheet: it needs the column key, and verdict or gold")
        version, _, key = record.clean("key").lower().partition("-")
        if re.fullmatch(r"v\d+", version) and version != UNIFORM_VERSION:
            check_version(path, version, SHEET_VERSION)
        if key not in indexes:
            raise record.error(f"the key {record.clean('key')[:80]!r} is not one of {review.run.folder.path}")
        if (index := indexes[key]) in labels:
            raise record.error("this text is checked twice")
        if label := _label(record, review.row(index)):
            labels[index] = label
        else:
            blank.add(index)
    if not labels:
        raise InsideRayError(f"{path} has no checked row. Write right or wrong in its column verdict")
    return Sheet(labels, blank, version == SHEET_VERSION)


def _label(record: Record, row: Row) -> Label | None:
    verdict = record.clean("verdict").lower()
    if verdict and verdict not in _IS_FAITHFUL:
        raise record.error(f"the verdict {verdict[:80]!r} is neither right nor wrong")
    faithful = _IS_FAITHFUL.get(verdict)
    if record.clean("gold"):
        label = Label.of_tags([*_gold(record, row)])
        if faithful not in (None, label.faithful):
            marks = "no word" if label.faithful else "some words"
            raise record.error(f"the verdict is {verdict}, but gold marks {marks} as wrong. Mend or clear one of them")
        return label
    if faithful:
        return Label.of_tags([*[Tag.O] * (len(row["tags"]) - 1), None])
    return Label(False) if verdict else None


def _gold(record: Record, row: Row) -> list[Tag]:
    gold = record.clean("gold")
    if gold.lower() == AGREED:
        return row["tags"]
    try:
        return tags_in_reply(gold.upper(), row["summary"].upper())
    except ValueError as error:
        raise record.error(f"gold is neither {AGREED} nor the tagged text: {error}") from error


def agreement(review: Review, sheet: Sheet) -> dict[str, float | None]:
    """Of the run and the people. Tags count where they were written out, and kappa needs two kinds."""
    from sklearn.metrics import accuracy_score, cohen_kappa_score

    checked = [(review.row(index), label) for index, label in sheet.labels.items()]
    verdicts = {"verdicts agreed": sum(row["flagged"] != label.faithful for row, label in checked) / len(checked)}
    tagged = [(row["tags"], list(label.tags)) for row, label in checked if label.tags and label.tags[-1]]
    if not tagged:
        return {**verdicts}
    marked = [str(tag) for tags, _ in tagged for tag in tags]
    gold = [str(tag) for _, tags in tagged for tag in tags]
    return {
        **verdicts,
        "texts with every tag agreed": sum(ours == theirs for ours, theirs in tagged) / len(tagged),
        "tags agreed": float(accuracy_score(gold, marked)),
        "Cohen's kappa": float(cohen_kappa_score(gold, marked)) if len({*gold, *marked}) > 1 else None,
    }
