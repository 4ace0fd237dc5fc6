"""Batches of rows, and what they carry between stages and back to the run."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from inside_ray.records import Row, Unscored
from inside_ray.runs.tables import ROWS, R, row_values, rows_of, table_of

EXTRA = "extra:"  # starts the name of a column with a cost or a note
NOTE = "note"  # ends the name of one that holds a note, and no cost
Result = TypeVar("Result")


def on_open_rows(
    batch: pa.Table, kind: type[R], work: Callable[[list[R]], Sequence[Result | Unscored]]
) -> list[tuple[R, Result | Unscored]]:
    """Each row with its result. One that is unscored already keeps its reason."""
    rows = list(zip(rows_of(batch, kind), batch["unscored"].to_pylist(), strict=True))
    results = iter(work([row for row, reason in rows if not reason]))
    return [(row, Unscored(reason) if reason else next(results)) for row, reason in rows]


def with_extras(table: pa.Table, **extras: float | str | None) -> pa.Table:
    """On the first row alone, so that sums hold however Ray Data cuts the batch up."""
    for name, value in extras.items():
        table = table.append_column(EXTRA + name, pa.array([value] + [None] * (len(table) - 1)))
    return table


def beside(table: pa.Table, more: pa.Table) -> pa.Table:
    """`table`, with those columns of `more` that it lacks."""
    for name in more.column_names:
        if name not in table.column_names:
            table = table.append_column(more.field(name), more[name])
    return table


def batches_of(rows: Iterable[Row], count: int, most: int, workers: int) -> Iterator[pa.Table]:
    """Even batches, enough for every worker: Ray Data would give a small file to one worker whole."""
    size = math.ceil(count / (workers * math.ceil(count / (most * workers))))
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        values = (row_values(row, Unscored(row.unreadable) if row.unreadable else None) for row in batch)
        yield table_of(values, ROWS)


def extras_of(batch: pa.Table) -> tuple[dict[str, float], list[str]]:
    """The costs and the notes that the stages put on a batch."""
    costs = {}
    notes: list[str] = []
    for column in batch.column_names:
        if not column.startswith(EXTRA):
            continue
        values = list(filter(None, batch[column].to_pylist()))
        if column.endswith(NOTE):
            notes += values
        else:
            costs[column.removeprefix(EXTRA)] = sum(values)
    return costs, notes
