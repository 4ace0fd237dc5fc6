"""Which rows of a pass see which slots.

The rows are in depth-first order, so those below any one token lie side by side. Two numbers for each key thus
say what a mask of rows by keys would.
"""

from dataclasses import dataclass

import numpy as np

from inside_ray.sampling.arrays import NONE, Ints, changes


@dataclass(frozen=True)
class Ancestors:
    """Each key is seen by the rows from `first` to before `stop`. All are [keys]."""

    slots: Ints
    positions: Ints
    first: Ints
    stop: Ints


def ancestors_in(prompts: Ints, paths: Ints, questions: Ints, positions: Ints, prompt_lengths: Ints) -> Ancestors:
    """From the slots of the `prompts` [questions in the pass, tokens], and of the `paths` [nodes, depth] below them.

    `questions` and `positions` are those of the rows, which begin with the nodes; `prompt_lengths` are the nodes'.
    """
    first_rows = np.append(np.flatnonzero(changes(questions)), len(questions))
    slots, columns, first, stop = _runs(prompts)
    rows = first_rows[first]
    rows += np.maximum(columns - positions[rows], 0)  # a token that is forwarded now is not seen before its own row
    in_prompts = slots, columns, rows, first_rows[stop]
    slots, columns, first, stop = _runs(paths)
    in_answers = slots, prompt_lengths[first] + columns, first, stop
    return Ancestors(*(np.concatenate(both) for both in zip(in_prompts, in_answers, strict=True)))


def _runs(table: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each run of one slot down a column: the slot, the column, its first row and the row after its last."""
    height = max(len(table), 1)
    slots = table.T.ravel()
    begins = changes(slots)
    begins[::height] = True
    starts = np.flatnonzero(begins)
    sizes = np.diff(starts, append=len(slots))
    real = slots[starts] != NONE
    columns, first = np.divmod(starts[real], height)
    return slots[starts[real]], columns, first, first + sizes[real]
