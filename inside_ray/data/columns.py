"""Finds the columns of a user's own file by their common names."""

import json
from collections.abc import Iterable

from inside_ray.config.schema import Columns
from inside_ray.data.record import Record, column_key
from inside_ray.errors import InsideRayError

# A role's own name wins. The others count only where it is absent, and only if there is just one.
_OTHER_NAMES = {
    "id": ("uid", "qid", "question_id"),
    "question": ("questions", "query", "prompt", "input"),
    "references": (
        *("reference", "answer", "answers", "reference_answer", "gold_answer", "golden_answer"),
        *("correct_answer", "expected_answer", "ground_truth", "target"),
    ),
    "answer": ("response", "output", "prediction", "completion", "generated_answer", "model_answer"),
    "correct": ("is_correct", "right"),
    "context": ("contexts", "retrieved_contexts", "passage", "passages", "story"),
    "dialogue": (
        *("dialog", "conversation", "transcript", "source", "document", "article"),
        *("context", "contexts", "retrieved_contexts", "passage", "passages"),
    ),
    "summary": ("answer", "response", "output", "text"),
    "reference_summary": ("gold_summary", "reference", "references"),
}
_LAYOUT_COLUMNS = ("spans", "tags", "tagged", "missing", "split", "best_answer", "generated_summary")


def header_names(columns: Columns) -> frozenset[str]:
    named = [column_key(name) for name in columns.model_dump().values() if name]
    others = [name for names in _OTHER_NAMES.values() for name in names]
    return frozenset([*named, *_OTHER_NAMES, *others, *_LAYOUT_COLUMNS])


def find_columns(record: Record, columns: Columns, *required: str, optional: Iterable[str]) -> dict[str, str | None]:
    """By role. A column that an earlier role took is not offered to a later one."""
    found: dict[str, str | None] = {}
    for role in (*required, *optional):
        found[role] = find_column(record, role, columns, required=role in required, taken=found.values())
    return found


def find_column(
    record: Record, role: str, columns: Columns, *, required: bool = False, taken: Iterable[str | None] = ()
) -> str | None:
    if named := getattr(columns, role):
        if not record.has(column_key(named)):
            raise InsideRayError(f"{record.where} has no column {named!r} (found: {', '.join(record.values)})")
        return column_key(named)
    taken = {*taken, *(column_key(name) for name in columns.model_dump().values() if name)}
    found = [name for name in (role, *_OTHER_NAMES[role]) if record.has(name) and name not in taken]
    if role in found:
        return role
    if len(found) > 1 and role != "id":
        raise InsideRayError(
            f"{record.where}: {' or '.join(found)} could be the {role} column. "
            f"Choose with data.columns.{role}={found[0]}"
        )
    if required and not found:
        raise InsideRayError(
            f"{record.where} has no {role} column (found: {', '.join(record.values)}). "
            f"Name it with data.columns.{role}={next((key for key in record.values if key != 'id'), 'NAME')}"
        )
    return found[0] if found else None


def other_columns(record: Record, used: Iterable[str | None]) -> tuple[tuple[str, str], ...]:
    """As text; a list or object as JSON."""
    others = {key: value for key, value in record.values.items() if key not in set(used)}
    texts = {
        k: json.dumps(v, ensure_ascii=False, default=str) if isinstance(v, dict | list | bytes) else v
        for k, v in others.items()
    }
    return tuple((record.as_text(key, "a column's name"), record.as_text(value, key)) for key, value in texts.items())


def holds_summaries(record: Record, columns: Columns) -> bool:
    """A `context` or `source` alone does not say so: the question may be in a column that we do not know."""
    if columns.dialogue or columns.summary:
        return True
    marks = ("dialogue", "dialog", "conversation", "transcript", "summary", "tagged")
    return any(map(record.has, marks)) and not find_column(record, "question", columns)
