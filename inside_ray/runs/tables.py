"""What all of a run's tables share, and the way from typed rows to a table and back."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import pyarrow as pa
from pydantic import TypeAdapter

from inside_ray.records import QARow, Row, TextRow, Unscored

R = TypeVar("R", bound=Row)
Values = dict[str, Any]
_JSON: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (QARow, TextRow)}
TEXT = pa.string()
NUMBER = pa.float64()
FLAG = pa.bool_()
TEXTS = pa.list_(TEXT)
IDENTITY = [("id", TEXT), ("dataset", TEXT), ("position", pa.int64())]
# Rows on their way to an actor. `row` is the whole record as JSON.
ROWS = pa.schema([*IDENTITY, ("row", TEXT), ("unscored", TEXT)])
_AT_TIMES = ("output", "accepted")  # columns whose presence says what kind of run it is


def finished(batch: pa.Table, schema: pa.Schema, extra: Sequence[str]) -> pa.Table:
    """The columns of `schema`, then the user's own. One whose name could be taken for ours gets `input_` before it."""
    table = batch.select(schema.names)
    values = [dict(json.loads(row)["extra"]) for row in batch["row"].to_pylist()] if extra else []
    for key in extra:
        name = key
        while name in (*table.column_names, *_AT_TIMES) or name.startswith(("score_", "match_", "correct_")):
            name = f"input_{name}"
        table = table.append_column(name, pa.array([row.get(key) for row in values], TEXT))
    return table


def empty(schema: pa.Schema, extra: Sequence[str]) -> pa.Schema:
    """The columns that `finished` gives."""
    return finished(schema.append(ROWS.field("row")).empty_table(), schema, extra).schema


def table_of(rows: Iterable[Values], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema)


def identity_values(row: Row) -> Values:
    return {"id": row.id, "dataset": row.dataset, "position": row.position}


def row_values(row: Row, unscored: Unscored | None = None) -> Values:
    return identity_values(row) | {
        "row": _JSON[type(row)].dump_json(row).decode(),
        "unscored": unscored and unscored.reason,
    }


def rows_of(table: pa.Table, kind: type[R]) -> list[R]:
    return [_JSON[kind].validate_json(text) for text in table["row"].to_pylist()]
