"""`--sample`: a seeded choice of rows, spread over a set's tasks and sources."""

from collections import defaultdict
from collections.abc import Iterable
from random import Random

from inside_ray.config.schema import Draw
from inside_ray.data.readout import Readout
from inside_ray.data.record import AnyRow
from inside_ray.data.tools import AGGREFACT
from inside_ray.records import QARow

_TASK_COLUMNS = ("task_type", "dataset", "task", "subject", "category", "topic")


def drawn_positions(rows: Iterable[tuple[int, AnyRow]], draw: Draw, readout: Readout) -> set[int]:
    """A systematic sample, along the rows in the order of their task and their shuffled sources.

    Every row has the same chance, so a figure of the sample estimates that of the set. But
    LLM-AggreFact's measure weighs its sets alike, so each of those gets an equal share.
    `readout` is the one that reading the rows fills.
    """
    random = Random(draw.seed)
    source_ranks: dict[int, float] = defaultdict(random.random)
    parts: dict[str, list[tuple[str, float, float, int]]] = defaultdict(list)
    for position, row in rows:
        task = _task(row)
        source = (row.context or row.question) if isinstance(row, QARow) else row.source
        part = task if readout.layout == AGGREFACT else ""
        parts[part].append((task, source_ranks[hash(source)], random.random(), position))

    positions: set[int] = set()
    for done, members in enumerate(sorted(parts.values(), key=len)):
        count = min(len(members), (draw.rows - len(positions)) // (len(parts) - done))
        members.sort()
        start = random.randrange(len(members))
        positions.update(members[(start + step * len(members)) // count][-1] for step in range(count))
    return positions


def _task(row: AnyRow) -> str:
    carried = dict(row.extra)
    return next((carried[name] for name in _TASK_COLUMNS if name in carried), "")
