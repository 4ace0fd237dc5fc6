"""Which row of one run is which row of another: by the user's id, or else by its question and source."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from inside_ray.report.view import Pairing

Pair = tuple[int, int]  # a place in each run's table


@dataclass(frozen=True)
class Identity:
    at: int
    dataset: str
    id: str | None  # only the user's own
    asked: Hashable  # the question and the source
    text: str | None


Rows = Sequence[Identity]
Key = Callable[[Identity], tuple[Hashable, ...]]  # a row with None in its key meets no other by it


@dataclass(frozen=True)
class Partners:
    by_id: list[Pair]
    by_question: list[Pair]

    @property
    def pairs(self) -> list[Pair]:
        return sorted(self.by_id + self.by_question)


def identities(table: pa.Table, pairing: Pairing, roles: Collection[str]) -> list[Identity]:
    """A row that came with no id was given one from its position, which says nothing in another file.

    `roles` are those that the data had a column for. Not every run has recorded them.
    """
    wanted = dict.fromkeys(("id", "dataset", "position", pairing.text, *pairing.columns))
    rows = table.select([name for name in wanted if name in table.column_names]).to_pylist()
    with_names = {row["dataset"] for row in rows if not row["id"].isdecimal()}
    found = []
    for at, row in enumerate(rows):
        is_own = row["id"] not in ("", str(row["position"]))
        if "id" in roles:  # in a column of numbers, an id may well equal its position
            is_own |= row["dataset"] not in with_names
        elif roles:
            is_own = False
        text = row.get(pairing.text)
        asked = pairing.key(row)
        if not any(asked):  # an answer that came with only its samples
            asked = (text,)
        found.append(Identity(at, row["dataset"], row["id"] if is_own else None, asked, text))
    return found


def find_partners(ours: Rows, theirs: Rows) -> Partners:
    """No row has two partners. Each key is tried within data sets of one name, and then across them."""
    left: set[int] = set()
    right: set[int] = set()

    def free(pairs: Iterator[Pair]) -> list[Pair]:
        new = [(our, their) for our, their in pairs if our not in left and their not in right]
        left.update(our for our, _ in new)
        right.update(their for _, their in new)
        return new

    def by_unique(key: Key) -> list[Pair]:
        groups = _groups(ours, theirs, key)
        return free((our[0].at, their[0].at) for our, their in groups if len(our) == len(their) == 1)

    def by_shared(key: Key) -> list[Pair]:
        our_rest = [row for row in ours if row.at not in left]
        their_rest = [row for row in theirs if row.at not in right]
        return free(pair for group in _groups(our_rest, their_rest, key) for pair in _within(*group))

    by_id = by_unique(lambda row: (row.dataset, row.id))
    by_id += by_unique(lambda row: (row.id,))
    by_id += by_shared(lambda row: (row.dataset, row.id, row.asked))
    by_id += by_shared(lambda row: (row.id, row.asked))
    by_question = by_shared(lambda row: (row.dataset, row.asked))
    by_question += by_shared(lambda row: (row.asked,))
    return Partners(by_id, by_question)


def _groups(ours: Rows, theirs: Rows, key: Key) -> list[tuple[Rows, Rows]]:
    """The rows of each run that share a key, for the keys that both have."""
    groups: dict[Hashable, tuple[list[Identity], list[Identity]]] = {}
    for side, rows in enumerate((ours, theirs)):
        for row in rows:
            if None not in (own := key(row)):
                groups.setdefault(own, ([], []))[side].append(row)
    return [(our, their) for our, their in groups.values() if our and their]


def _within(ours: Rows, theirs: Rows) -> list[Pair]:
    """Of rows that ask the same. Equal texts meet first.

    With as many on each side, the rest meet in order: they are resampled together, so no figure
    depends on which meets which. Otherwise, to keep only the equal texts would hide what has
    changed. So none are paired, unless one side is plainly a part of the other.
    """
    same = [
        (our.at, their.at)
        for group in _groups(ours, theirs, lambda row: (row.text,))
        for our, their in zip(*group, strict=False)
    ]
    if len(ours) != len(theirs):
        fewer, more = sorted((ours, theirs), key=len)
        is_part = len(same) == len(fewer) and len({row.text for row in more}) == len(more)
        return same if is_part else []
    our_paired = {our for our, _ in same}
    their_paired = {their for _, their in same}
    our_rest = [row.at for row in ours if row.at not in our_paired]
    their_rest = [row.at for row in theirs if row.at not in their_paired]
    return same + list(zip(our_rest, their_rest, strict=True))
