"""One pass over the data before any work: it finds bad rows, counts the rest, and keeps none in memory."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, fields

from inside_ray.config.schema import Config
from inside_ray.data.sources import AnyRow, read_rows
from inside_ray.records import QARow, SummaryRow


@dataclass(frozen=True)
class Rows:
    """The rows of one kind, which can be read again."""

    config: Config
    summaries_only: bool
    kind: type
    datasets: list[str]
    count: int

    def without(self, done: Set[tuple[str, int]]) -> Iterator[AnyRow]:
        rows = read_rows(self.config, summaries_only=self.summaries_only)
        return (row for row in rows if isinstance(row, self.kind) and (row.dataset, row.position) not in done)


@dataclass(frozen=True)
class Census:
    questions: Rows
    summaries: Rows
    digest: str


def take_census(config: Config, *, summaries_only: bool = False) -> Census:
    counts: dict[type, Counter[str]] = {QARow: Counter(), SummaryRow: Counter()}
    hasher = hashlib.sha256()
    for row in read_rows(config, summaries_only=summaries_only):
        counts[type(row)][row.dataset] += 1
        # Not the fields at their defaults: one that a later release adds must not change the digest.
        hasher.update(repr([(f.name, v) for f in fields(row) if (v := getattr(row, f.name)) != f.default]).encode())
    questions, summaries = (Rows(config, summaries_only, kind, list(own), own.total()) for kind, own in counts.items())
    return Census(questions, summaries, hasher.hexdigest())
