"""How far the work on one batch has come. Long loops report it, and whoever runs the batch may listen."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[float], None]
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda share: None)


def report(share: float) -> None:
    """From 0 to 1."""
    _listener.get()(share)


def reported(items: Collection[Item]) -> Iterator[Item]:
    """The items, each of which is an equal share of the work."""
    for done, item in enumerate(items, 1):
        yield item
        report(done / len(items))


def in_portions(work: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
    """Each item is an equal share of the whole, and its work may report too."""
    results = []
    for at, item in enumerate(items):
        with portion(at / len(items), (at + 1) / len(items)):
            results.append(work(item))
            report(1)
    return results


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def portion(start: float, stop: float) -> AbstractContextManager[None]:
    """What is reported inside counts for this stretch of the whole."""
    outer = _listener.get()
    return listening(lambda share: outer(start + share * (stop - start)))
