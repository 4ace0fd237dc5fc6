"""Tables that stand inside one JSON object: under a key, by row or by column."""

from collections.abc import Iterable
from typing import Any

from inside_ray.config.schema import Columns
from inside_ray.data.columns import holds_text, named_columns, names_of
from inside_ray.data.literals import json_object
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.readout import listed
from inside_ray.data.record import column_key
from inside_ray.data.traces import is_export

# Under these stand rows, whatever their columns are called.
_ROW_KEYS = ("results", "rows", "records", "items", "examples", "entries", "test_cases", "goldens", "dataset", "traces")
Table = dict[str, Any]


def rows_inside(table: Table, path: str, options: FileOptions) -> Iterable[Any] | None:
    """None where the object is a row itself."""
    if is_export(table):
        return None
    columns = options.data.columns
    rows = table.get("data", table.get("Data"))
    if isinstance(rows, list | dict) and (_holds_rows(rows, columns) or not holds_text(table, columns)):
        if isinstance(rows, dict):
            return rows_inside(rows, path, options) or [rows]
        return _with_names(rows, table.get("columns"))
    if (rows := rows_under_a_key(table, path, options)) is not None:
        return rows
    return _by_row(table, columns) or _by_column(table, columns)


def rows_under_a_key(table: Table, path: str, options: FileOptions) -> list[Any] | None:
    """As in `{"results": [...]}`. A passage beside them belongs to each."""
    keys = [key for key in table if _is_table(table, key, options.data.columns)]
    keys = [key for key in keys if table[key]] or keys[:1]
    if not keys:
        return None
    if len(keys) > 1:
        raise ValueError(f"it has rows under several keys ({listed(keys)}). Save each list as a file of its own")
    shared = {name: value for name, value in table.items() if column_key(name) in names_of("context")}
    if others := listed(name for name in table if name not in (*keys, *shared)):
        options.readout.warn("beside", f"{path}: the rows are those under {keys[0][:60]}. Not read: {others}")
    return [shared | row if isinstance(row, dict) else row for row in table[keys[0]]]


def _is_table(table: Table, key: str, columns: Columns) -> bool:
    rows = table[key]
    name = column_key(key)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows[:1]):
        return False
    if name == "questions" and _holds_rows(rows, columns):
        return not holds_text(table.keys() - {key}, columns)
    if name in ("paragraphs", *names_of("source", "context")):  # the first is SQuAD's
        return False
    # A name such as `results.0.question` would reach one row of many.
    asked = Columns() if _holds_rows(rows, Columns()) and name in _ROW_KEYS else columns
    return not holds_text(table, asked) and (_holds_rows(rows, columns) or name in _ROW_KEYS or len(table) == 1)


def _holds_rows(rows: Any, columns: Columns) -> bool:
    return isinstance(rows, list) and any(isinstance(row, dict) and holds_text(row, columns) for row in rows[:1])


def _with_names(rows: list[Any], names: Any) -> Iterable[Any]:
    if not isinstance(names, list) or not all(isinstance(row, list) for row in rows):
        return rows
    if any(len(row) != len(names) for row in rows):
        raise ValueError("a row under data does not have one value for each name under columns")
    return (json_object(list(zip(map(str, names), row, strict=True))) for row in rows)


def _by_row(table: Table, columns: Columns) -> list[Table] | None:
    """Each row under its number, or under its id."""
    rows = list(table.values())
    if not all(isinstance(row, dict) for row in rows):
        return None
    if _is_numbered(table):
        return rows
    if len(rows) < 2 or holds_text(table, columns) or not holds_text(set(rows[0]).intersection(*rows), columns):
        return None
    return [row if "id" in map(column_key, row) else {"id": label, **row} for label, row in table.items()]


def _by_column(table: Table, columns: Columns) -> Iterable[Table] | None:
    """Each column a list, or an object with a cell for each row's label."""
    cells = list(table.values())
    if cells and (all(map(_is_numbered, cells)) or _share_labels(table, columns)):
        labels = dict.fromkeys(label for column in cells for label in column)
        return (_labelled(label, {name: column.get(label) for name, column in table.items()}) for label in labels)
    if not all(isinstance(column, list) for column in cells) or not any(map(_is_plain, cells)):
        return None
    if len(cells) == 1 and not holds_text(table, columns):  # one row, with a list of passages
        return None
    if len({len(column) for column in cells}) > 1:
        lengths = ", ".join(f"{name[:60]} has {len(column)}" for name, column in list(table.items())[:10])
        raise ValueError(f"its columns are lists of different lengths ({lengths})")
    return (dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True))


def _share_labels(table: Table, columns: Columns) -> bool:
    """As pandas saves a frame whose index is text."""
    first, *others = table.values()
    if any("." in key for key in named_columns(columns).values()) or not isinstance(first, dict) or len(first) < 2:
        return False
    alike = all(isinstance(column, dict) and column.keys() == first.keys() for column in others)
    return alike and bool(others) and holds_text(table, columns)


def _labelled(label: str, row: Table) -> Table:
    return row if label.isdecimal() else {"row_label": label, **row}


def _is_numbered(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(name.isdecimal() for name in value)


def _is_plain(column: list[Any]) -> bool:
    return bool(column) and not any(isinstance(cell, dict | list) for cell in column)
