"""A second model reads each distinct input once, and the inputs of many rows in the same batches.

Detectors and rules are written for one row. `read_ahead` runs each only as far as its first question
to a model, and has the models answer all those questions together. The real run finds the answers kept.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

Input = TypeVar("Input", bound=Hashable)
Output = TypeVar("Output")
AHEAD_SHARE = 0.25  # of what a model keeps, so that the answers for one detector do not push out another's
_reading_ahead = ContextVar("reading_ahead", default=False)


class Remembered(Generic[Input, Output]):
    def __init__(self, compute: Callable[[list[Input]], Iterable[Output]], most_characters: int) -> None:
        """It keeps the outputs of the inputs last asked for, as long as those have so many characters."""
        self.most_characters = most_characters
        self._compute = compute
        self._known: dict[Input, Output] = {}
        self._characters = 0

    def __call__(self, inputs: Sequence[Input]) -> list[Output]:
        distinct = dict.fromkeys(inputs)
        if new := [key for key in distinct if key not in self._known]:
            if _reading_ahead.get():
                raise _Question(self, new)
            self._known.update(zip(new, self._compute(new), strict=True))
            self._characters += sum(map(_characters, new))
        for key in distinct:
            self._known[key] = self._known.pop(key)
        outputs = [self._known[key] for key in inputs]
        while self._characters > self.most_characters:
            oldest = next(iter(self._known))
            self._characters -= _characters(oldest)
            del self._known[oldest]
        return outputs


class _Question(Exception):
    def __init__(self, model: Remembered[Any, Any], inputs: list[Any]) -> None:
        self.model = model
        self.inputs = inputs


def read_ahead(calls: Iterable[Callable[[], object]]) -> None:
    """The calls' results are dropped, so they must have no other effect. It changes no later result."""
    questions: dict[Remembered[Any, Any], list[Any]] = {}
    characters = 0
    token = _reading_ahead.set(True)
    try:
        for call in calls:
            try:
                call()
            except _Question as question:
                characters += sum(map(_characters, question.inputs))
                if characters > AHEAD_SHARE * question.model.most_characters:
                    break
                questions.setdefault(question.model, []).extend(question.inputs)
    finally:
        _reading_ahead.reset(token)
    for model, inputs in questions.items():
        model(inputs)


def _characters(key: Hashable) -> int:
    return len(str(key))
