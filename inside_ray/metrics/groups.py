"""Which of a table's rows depend on each other."""

from collections import Counter
from collections.abc import Hashable

import pyarrow as pa

from inside_ray.data.splits import source_key
from inside_ray.metrics.answers import cells
from inside_ray.metrics.labels import GroupKeys

_FEWEST_SOURCES = 6  # that can show a change


def source_keys(table: pa.Table) -> list[str]:
    return list(map(source_key, table["dialogue"].to_pylist()))


def source_groups(table: pa.Table) -> list[Hashable]:
    """Of tagged texts: the turns of one conversation, or else the texts of one source."""
    rows = zip(source_keys(table), *(cells(table, name) for name in ("dataset", "id", "turn")), strict=True)
    return [source if turn is None else (dataset, chat) for source, dataset, chat, turn in rows]


def independent_groups(table: pa.Table, groups: GroupKeys) -> list[Hashable]:
    """A source that holds much of the table, such as a bot's one manual, is no draw among sources.

    Figures then hold for that source, and its rows are grouped by their question.
    """
    sizes = Counter(groups)
    rows = zip(groups, cells(table, "question"), cells(table, "turn"), strict=True)
    return [
        (group, question) if turn is None and sizes[group] * _FEWEST_SOURCES > len(table) else group
        for group, question, turn in rows
    ]
