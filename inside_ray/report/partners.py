"""Which row of one run is which row of another: by the user's id, or by its question and source."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from inside_ray.metrics.answers import cells
from inside_ray.report.summary import grouped
from inside_ray.report.view import Pairing

Pair = tuple[int, int]  # a place in each run's table


class Identity(NamedTuple):
    at: int
    dataset: str
    id: tuple[str, int | None] | None  # only the user's own, with the turn of a conversation
    asked: Hashable  # the question and the source
    text: str | None


Rows = Sequence[Identity]


def identities(table: pa.Table, pairing: Pairing, roles: Collection[str]) -> list[Identity]:
    """A row that came with no id was given its position, which says nothing in another file.

    `roles` are those that the data had a column for. Not every run has recorded them.
    """
    rows = table.select(["id", "dataset", "position"]).to_pylist()
    turns = cells(table, "turn")
    with_names = {row["dataset"] for row in rows if not row["id"].isdecimal()}
    known: list[Identity] = []
    for row, turn, asked, text in zip(rows, turns, pairing.asked(table), cells(table, pairing.text), strict=True):
        is_given = row["id"] not in ("", str(row["position"]))
        if "id" in roles:  # in a column of numbers, an id may well equal its position
            is_given |= row["dataset"] not in with_names
        elif roles:
            is_given = False
        if not any(asked):  # an answer that came with only its samples
            asked = (text,)
        known.append(Identity(len(known), row["dataset"], (row["id"], turn) if is_given else None, asked, text))
    return known


def find_partners(ours: Rows, theirs: Rows) -> tuple[list[Pair], list[Pair]]:
    """The pairs by id, and those by question. No row has two partners.

    Each key is tried within data sets of one name, and then across them.
    """
    partners: dict[int, int] = {}
    for key in (("dataset", "id"), ("id",)):
        taken = set(partners.values())
        for our, their in _sharing(ours, theirs, key):
            if len(our) == len(their) == 1 and our[0].at not in partners and their[0].at not in taken:
                partners[our[0].at] = their[0].at

    def pair_the_rest(*key: str) -> None:
        taken = set(partners.values())
        our_rest = [row for row in ours if row.at not in partners]
        their_rest = [row for row in theirs if row.at not in taken]
        for our, their in _sharing(our_rest, their_rest, key):
            partners.update(_within(our, their))

    pair_the_rest("dataset", "id", "asked")
    pair_the_rest("id", "asked")
    by_id = list(partners.items())
    pair_the_rest("dataset", "asked")
    pair_the_rest("asked")
    return by_id, list(partners.items())[len(by_id) :]


def _sharing(ours: Rows, theirs: Rows, fields: Sequence[str]) -> Iterator[tuple[Rows, Rows]]:
    """The rows of each run that agree in these fields. A row with None in one meets no other."""

    def key(row: Identity) -> tuple[Hashable, ...]:
        return tuple(getattr(row, field) for field in fields)

    their_groups = grouped(theirs, key)
    for values, rows in grouped(ours, key).items():
        if None not in values and values in their_groups:
            yield rows, their_groups[values]


def _within(ours: Rows, theirs: Rows) -> list[Pair]:
    """Of rows that ask the same. Equal texts meet first.

    With as many on each side, the rest meet in order: they are resampled together, so no figure
    depends on which meets which. Otherwise, to keep only the equal texts would hide what has
    changed. So none are paired, unless one side is plainly a part of the other.
    """
    alike = _sharing(ours, theirs, ["text"])
    same = {our.at: their.at for group in alike for our, their in zip(*group, strict=False)}
    if len(ours) != len(theirs):
        fewer, more = sorted((ours, theirs), key=len)
        is_part = len(same) == len(fewer) and len({row.text for row in more}) == len(more)
        return list(same.items()) if is_part else []
    taken = set(same.values())
    our_rest = [row.at for row in ours if row.at not in same]
    their_rest = [row.at for row in theirs if row.at not in taken]
    return [*same.items(), *zip(our_rest, their_rest, strict=True)]
