"""The work that a stream's actors have done, kept in Ray's own store: an actor for it would take seconds to start."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import ray

from inside_ray.actors.ray_internals import forget_counts, store_count, stored_count, total_count

UNITS = 10_000  # to a row, since the store holds whole numbers


@dataclass(frozen=True)
class SharedTally:
    name: str

    def add(self, rows: float) -> None:
        """Each process has a count of its own, so no two write the same one."""
        own = f"{self.name}/{ray.get_runtime_context().get_node_id()}/{os.getpid()}"
        store_count(own, stored_count(own) + round(rows * UNITS))

    def read(self) -> float:
        return total_count(self.name) / UNITS


@contextmanager
def shared_tally() -> Iterator[SharedTally]:
    tally = SharedTally(f"tally-{secrets.token_hex(8)}")
    yield tally
    forget_counts(tally.name, by_prefix=True)
