"""Brings the workers' progress to the driver, through Ray's own store: an actor would take seconds to start."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import ray

from inside_ray.actors.ray_internals import store_count, stored_count, total_count
from inside_ray.actors.runner import Advance

UNITS = 10_000  # to a row, since the store holds whole numbers
READ_SECONDS = 0.5


@contextmanager
def tallied(stream: str, advance: Advance) -> Iterator[Advance]:
    """Gives a function that workers can call in place of the driver's `advance`."""
    tally = f"{stream}/tally"
    ended = threading.Event()

    def follow() -> None:
        seen = 0
        while not ended.wait(READ_SECONDS):
            if (units := total_count(tally)) > seen:
                advance((units - seen) / UNITS)
                seen = units

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield partial(_add, tally)
    finally:
        ended.set()
        thread.join()


def _add(tally: str, rows: float) -> None:
    """Each process has a count of its own, so no two write the same one."""
    key = f"{tally}/{ray.get_runtime_context().get_node_id()}/{os.getpid()}"
    store_count(key, stored_count(key) + math.ceil(rows * UNITS))
