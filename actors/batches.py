"""What a batch carries between actors, and to the driver, beside its rows."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import pyarrow as pa

from inside_ray.records import Unscored
from inside_ray.runs.tables import R, rows_of

EXTRA = "extra:"  # starts the name of each such column
NOTE = "note"
Found = TypeVar("Found")


def on_open_rows(
    batch: pa.Table, kind: type[R], work: Callable[[list[R]], Sequence[Found | Unscored]]
) -> list[tuple[R, Found | Unscored]]:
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
