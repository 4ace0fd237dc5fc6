"""Checks on rows of any layout: the limits, and what a missing role will cost."""

from collections.abc import Iterable, Iterator

from inside_ray.data.columns import names_of, setting
from inside_ray.data.readout import Readout
from inside_ray.data.record import MAX_COLUMNS, MAX_LIST_ITEMS, Record
from inside_ray.errors import InsideRayError
from inside_ray.records import QARow, TextRow

AnyRow = QARow | TextRow


def check_limits(row: AnyRow, record: Record) -> None:
    """The readers of public sets take texts from deep inside a record, past its own checks."""
    texts: dict[str, Iterable[str | None]] = {"id": [row.id], "a field": [text for _, text in row.extra]}
    if isinstance(row, QARow):
        texts |= {"question": [row.question], "context": [row.context], "a reference": row.references}
        items = len(row.references)
    else:
        texts |= {"the source": row.passages, "a summary": [row.text, row.reference, row.corrected]}
        items = len(row.spans or ())
    if items > MAX_LIST_ITEMS:
        raise record.error(f"a list is past the limit of {MAX_LIST_ITEMS:,} items")
    for name, own in texts.items():
        for text in own:
            record.as_text(text, name)
            if not isinstance(text, str | None):
                raise record.error(f"{name} should be text, not {type(text).__name__}")


def watched(rows: Iterable[AnyRow], readout: Readout, *, given_texts: bool) -> Iterator[AnyRow]:
    """Notes the carried columns and, after the last row, how many rows have nothing to be measured against."""
    count, measurable, row = 0, 0, None
    for row in rows:
        readout.carried.update((name, None) for name, _ in row.extra)
        if len(readout.carried) > MAX_COLUMNS:
            raise InsideRayError(f"{readout.source} is past the limit of {MAX_COLUMNS:,} columns")
        count += 1
        measurable += _is_measurable(row, given_texts)
        yield row
    if row is None or measurable == count:
        return
    if isinstance(row, QARow):
        role, lack, cost = "references", "references", "accuracy or AUROC"
    elif given_texts:
        role, lack, cost = None, "labels", "F1 or AUROC"
    else:
        role, lack, cost = "reference_summary", "reference summary", "ROUGE"
    if measurable:
        some = f"{count - measurable:,} of the {count:,} rows of {readout.source}"
        readout.warn(lack, f"{some} have no {lack}, and are left out of any {cost}")
        return
    texts = [name for name, text in row.extra if name in readout.only_carried and _may_be_reference(name, text)]
    can_name = role and role not in readout.roles and not readout.layout and texts
    hint = f". If a column holds them, name it, as in {setting(str(role), texts[0])}" if can_name else ""
    readout.warn(lack, f"{readout.source} has no {lack}, so there will be no {cost}{hint}")


def _is_measurable(row: AnyRow, given_texts: bool) -> bool:
    if isinstance(row, QARow):
        return bool(row.references) or row.correct is not None or row.sentence_labels is not None
    return (row.faulty, row.missing) != (None, None) if given_texts else bool(row.reference or row.text.strip())


def _may_be_reference(name: str, text: str) -> bool:
    return name not in names_of("answer") and bool(text.strip()) and not text.startswith(("{", "[{", "[["))
