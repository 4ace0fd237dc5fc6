"""Cuts a pass's rows into groups of neighbours, each of which attends only to its own ancestors' slots.

One mask over all tokens in flight would be quadratic in them.
"""

from dataclasses import dataclass

import numpy as np

from inside_ray.sampling.ancestors import Ancestors
from inside_ray.sampling.arrays import Ints, changes, ranges

# A group costs about keys * (rows + GATHER) + CALL: the products, copying its keys out, and the calls.
CPU_GATHER = 4
CPU_CALL = 500
CPU_MOST_ROWS = 64  # of one prompt in a group: early rows need not meet the later keys
GPU_GATHER = 256
BLOCK_ROWS = (64, 256, 1024, 4096)
LEAST_ROWS = 64
LEAST_KEYS = 256


@dataclass(frozen=True)
class Layout:
    edges: Ints  # [groups + 1]: each group's first row
    counts: Ints  # [groups]: its keys. Past them, its row of the table is padding that no row sees.
    table: Ints  # [4, groups, keys]: the fields of `Ancestors`
    even: bool  # whether the groups are blocks of one size, to attend as a batch


def row_bucket(rows: int) -> int:
    """64, 128, 256, 512, 768, 1024, 1536, ...: halfway steps begin where padding costs arithmetic."""
    size = _power_of_two(max(rows, LEAST_ROWS))
    return size * 3 // 4 if size > 512 and rows <= size * 3 // 4 else size


def in_groups(ancestors: Ancestors, questions: Ints, spare_slot: int) -> Layout:
    """For a CPU: neighbours join a group while they share enough. `questions` are those of the rows."""
    starts = np.flatnonzero(changes(questions))
    within = ranges(np.zeros_like(starts), np.diff(starts, append=len(questions)))
    cuts = np.append(np.flatnonzero(within % CPU_MOST_ROWS == 0), len(questions)).tolist()
    begun, ended = (counts.tolist() for counts in _key_counts(ancestors, len(questions)))

    def cost(first: int, stop: int) -> int:
        return (begun[stop] - ended[first]) * (stop - first + CPU_GATHER) + CPU_CALL

    edges = [0]
    for cut, stop in zip(cuts[1:], cuts[2:], strict=False):
        if cost(edges[-1], cut) + cost(cut, stop) < cost(edges[-1], stop):
            edges.append(cut)
    return _layout(ancestors, np.array([*edges, len(questions)]), spare_slot, even=False)


def in_blocks(ancestors: Ancestors, rows: int, padded_rows: int, spare_slot: int) -> Layout:
    """For a GPU: blocks of the cheapest size, with keys padded to a power of two. Padding rows see the spare slot."""
    spare = spare_slot, 0, rows, padded_rows
    if rows < padded_rows:
        ancestors = Ancestors(*map(np.append, vars(ancestors).values(), spare))
    begun, ended = _key_counts(ancestors, padded_rows)

    def cost(size: int) -> int:
        keys = _key_bucket((begun[size::size] - ended[:-1:size]).max())
        return padded_rows // size * keys * (size + GPU_GATHER)

    size = min((size for size in BLOCK_ROWS if padded_rows % size == 0), key=cost)
    return _layout(ancestors, np.arange(0, padded_rows + 1, size), spare_slot, even=True)


def _power_of_two(least: int) -> int:
    return 1 << (int(least) - 1).bit_length()


def _key_bucket(keys: int) -> int:
    return _power_of_two(max(keys, LEAST_KEYS))


def _key_counts(ancestors: Ancestors, rows: int) -> tuple[Ints, Ints]:
    """[rows + 1] each. The rows from a to before b see `begun[b] - ended[a]` keys."""
    begun = np.bincount(ancestors.first + 1, minlength=rows + 1).cumsum()
    ended = np.bincount(ancestors.stop, minlength=rows + 1).cumsum()
    return begun, ended


def _layout(ancestors: Ancestors, edges: Ints, spare_slot: int, *, even: bool) -> Layout:
    """A key goes to every group that its rows reach into."""
    group_of = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    lowest = group_of[ancestors.first]
    reach = group_of[ancestors.stop - 1] + 1 - lowest
    groups = ranges(lowest, reach)
    order = groups.astype(np.min_scalar_type(len(edges))).argsort(kind="stable")  # small integers sort in linear time
    keys = np.repeat(np.arange(len(reach)), reach)[order]
    counts = np.bincount(groups)
    width = _key_bucket(counts.max()) if even else counts.max()
    cells = ranges(np.arange(len(counts)) * width, counts)
    table = np.zeros((4, len(counts) * width), np.int32)
    table[0] = spare_slot
    for row, values in zip(table, vars(ancestors).values(), strict=True):
        row[cells] = values[keys]
    return Layout(edges, counts, table.reshape(4, len(counts), width), even)
