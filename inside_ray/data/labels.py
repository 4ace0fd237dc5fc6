"""A label for a whole row: whether its text is faithful, or made up."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from inside_ray.data.record import Record
from inside_ray.records import QARow, TextRow

Labelled = TypeVar("Labelled", QARow, TextRow)
# By the name of their setting. `faithfulness` and `hallucination` are scores in other tools' files.
LABEL_COLUMNS = {
    "faithful": ("faithful", "is_faithful", "faithful?"),
    "hallucinated": ("hallucinated", "is_hallucinated", "hallucinated?", "is_hallucination", "has_hallucination"),
}
# Whether the column's name is true of the row. Spreadsheets write true and false in their own language.
_YES = "true t yes y 1 1.0 x ✓ ✔ ☑ wahr ja vrai oui verdadero sí si".split()
_NO = "false f no n 0 0.0 ☐ falsch nein faux non falso".split()
# These mean the same under any name.
_RIGHT = "faithful supported grounded factual consistent accurate correct right good fine ok pass passed 👍".split()
_WRONG = (
    "hallucinated hallucination unfaithful unsupported ungrounded contradicted inconsistent inaccurate "
    "incorrect wrong bad fail failed 👎"
).split()
_UNKNOWN = ("", "?", "-", "na", "n/a", "nan", "null", "unknown", "unsure", "skip", "skipped")


class Label(NamedTuple):
    role: str  # which way it points: one of LABEL_COLUMNS
    column: str


def label_columns(record: Record) -> list[Label]:
    """In JSON, a row with no label may lack the field."""
    named = [Label(role, record.named[role]) for role in LABEL_COLUMNS if role in record.named]
    free = (Label(role, name) for role, names in LABEL_COLUMNS.items() for name in names)
    labels = named or [label for label in free if label.column not in record.named.values()]
    return [label for label in labels if record.has(label.column)]


def with_label(row: Labelled, record: Record) -> Labelled:
    """Its column is then no longer carried."""
    labels = label_columns(record)
    if not labels:
        return row
    for label in labels:
        record.readout.use({label.role: label.column})
    columns = [label.column for label in labels]
    row = replace(row, extra=tuple(pair for pair in row.extra if pair[0] not in columns))
    verdicts = {is_faulty(record, label, record.get(label.column)) for label in labels} - {None}
    if len(verdicts) > 1:
        raise record.error(f"{' and '.join(columns)} say the opposite. Mend one")
    return labelled(row, record, bool(verdicts.pop())) if verdicts else row


def labelled(row: Labelled, record: Record, faulty: bool) -> Labelled:
    if isinstance(row, QARow):
        return replace(row, correct=not faulty) if row.correct is None else row
    if row.spans and not faulty and not row.model_labelled:
        raise record.error("it is labelled faithful, but has wrong words marked. Mend one")
    if row.faulty == faulty:
        return row
    return replace(row, faulty=faulty, spans=None, kinds=None, conflicts=None)  # nobody has said where


def is_faulty(record: Record, label: Label, value: Any) -> bool | None:
    text = record.as_text(value, label.column).strip().lower().rstrip(".\ufe0f")
    word = text.removeprefix("not").removeprefix("no").lstrip(" _-")
    if word in (*_RIGHT, *_WRONG):
        return (word in _WRONG) == (word == text)
    if text in (*_YES, *_NO):
        return (text in _YES) == (label.role == "hallucinated")
    if text in _UNKNOWN:
        return None
    raise record.error(
        f"{label.column} should be true, false or empty, not {text[:80]!r}. If it holds no labels, rename it"
    )
