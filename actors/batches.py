"""What a batch carries to the driver beside its rows: its cost, and anything the user should be told."""

import pyarrow as pa

COSTS = ("sampling_seconds", "tagging_seconds", "tokens_forwarded")
NOTE = "note"


def with_extras(table: pa.Table, **extras: float | str | None) -> pa.Table:
    """On the first row alone, so that sums hold however Ray Data cuts the batch up."""
    for name, value in extras.items():
        table = table.append_column(name, pa.array([value] + [None] * (len(table) - 1)))
    return table


def beside(table: pa.Table, more: pa.Table) -> pa.Table:
    """`table`, with those columns of `more` that it lacks."""
    for name in more.column_names:
        if name not in table.column_names:
            table = table.append_column(more.field(name), more[name])
    return table
