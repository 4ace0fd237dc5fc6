"""What the actors share: their threads, and what a batch carries to the driver beside its rows."""

import sys

import pyarrow as pa

EXTRA = "extra:"  # starts the name of each such column
NOTE = "note"


def use_threads(count: int) -> None:
    """Ray gives an actor with a fraction of a CPU one thread. Some actors do without PyTorch."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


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
