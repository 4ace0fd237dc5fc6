"""No language model: each row brings its answer and its samples, and only their texts are known."""

from collections.abc import Sequence

import numpy as np

from inside_ray.backends.base import Backend, BackendPart
from inside_ray.backends.registry import backend
from inside_ray.components import Locate
from inside_ray.records import Completion, Generation, QARow, Unscored, unanswerable
from inside_ray.sampling.request import Answered, Bounds
from inside_ray.text.words import find_words


@backend("given")
class GivenPart(BackendPart):
    writes = False
    batch_rows = 8  # all the work is the scorers', and is saved batch by batch
    title = "a job with no --model"

    def load(self, locate: Locate = str) -> Backend:
        return GivenBackend()


class GivenBackend(Backend):
    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        return list(map(_as_given, rows))


def _as_given(row: QARow) -> Answered | Unscored:
    if problem := unanswerable(row):
        return problem
    if row.answer is None or row.samples is None:
        return Unscored(f"the row has no {'answer' if row.answer is None else 'samples'}")
    return Answered(Generation(_completion(row.answer), tuple(map(_completion, row.samples))))


def _completion(text: str) -> Completion:
    """Words stand for tokens, and their figures are not numbers."""
    ends = tuple(word.end for word in find_words(text))
    unknown = np.full(max(len(ends), 1), np.nan, np.float32)
    return Completion(text, (), len(ends), unknown, unknown, unknown, ends=ends)
