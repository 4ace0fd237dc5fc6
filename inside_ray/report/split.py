"""The values by which `--by` splits a table's rows."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from inside_ray.data.literals import Abridged, parse_literal
from inside_ray.data.record import column_key
from inside_ray.errors import InsideRayError

MOST_GROUPS = 50
_EMPTY = "(empty)"


def column_of(names: list[str], by: str) -> str | None:
    """The one that `by` names, or reaches into. The user's own comes before ours of the same name."""
    starts = (by.rsplit(".", cuts)[0] for cuts in range(by.count(".") + 1))
    return next((name for start in starts for name in (f"input_{start}", start) if name in names), None)


def split_values(table: pa.Table, by: str) -> list[str]:
    """As `by=value` for each row. Dots reach into objects, which are stored as JSON."""
    column = column_of(table.column_names, by)
    if column is None or pa.types.is_nested(table[column].type):
        raise InsideRayError(f"the run has no column {by!r} of plain values to split by")
    values = table[column].to_pylist()
    if path := by.split(".")[column.count(".") + 1 :]:
        values = [_inside(_parsed(value), path) for value in values]
        if values and all(value is None for value in values):
            raise InsideRayError(f"no row's {column} is an object with {'.'.join(path)!r} in it, to split by")
    return [f"{by}={_EMPTY if value in (None, '') else value}" for value in values]


def check_groups(by: str, count: int) -> None:
    if count > MOST_GROUPS:
        raise InsideRayError(f"--by {by} makes {count} groups, past the limit of {MOST_GROUPS}")


def _parsed(text: Any) -> Any:
    """JSON, or else an object as Python writes one, as SimpleQA's `metadata` is."""
    with suppress(TypeError, ValueError):
        return json.loads(text)
    with suppress(Abridged):
        return parse_literal(str(text))
    return None


def _inside(value: Any, path: list[str]) -> Any:
    """A key may have dots of its own, as OpenTelemetry's attributes do."""
    if not path:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | bool) else value
    members = {column_key(key): inner for key, inner in value.items()} if isinstance(value, dict) else {}
    for end in range(len(path), 0, -1):
        if (key := ".".join(path[:end])) in members:
            return _inside(members[key], path[end:])
    return None
