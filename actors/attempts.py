"""Counts the deaths of workers over a piece of work, in Ray's own store, which outlives them."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray.experimental import internal_kv as kv

_SPACE = b"inside-ray"


def deaths_over(work: str) -> int:
    return int(kv._internal_kv_get(work, namespace=_SPACE) or 0)


@contextmanager
def attempt(work: str) -> Iterator[None]:
    """Counts a death, and takes it back if the process lives to the end."""
    kv._internal_kv_put(work, str(deaths_over(work) + 1), namespace=_SPACE)
    try:
        yield
    finally:
        kv._internal_kv_del(work, namespace=_SPACE)


def forget(prefix: str) -> None:
    kv._internal_kv_del(prefix, del_by_prefix=True, namespace=_SPACE)
