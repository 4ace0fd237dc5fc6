"""A back end from outside the package: its answers are throws of a die, seeded by the question.

It needs no PyTorch, so a Ray worker that holds it starts in a second.
"""

from zlib import crc32

import numpy as np

from inside_ray.backends import Backend, BackendPart, Reply, backend
from inside_ray.components import Signal
from inside_ray.errors import InsideRayError
from inside_ray.records import Completion, Generation, unanswerable
from inside_ray.sampling.request import Answered


@backend("dice")
class DicePart(BackendPart):
    gives = BackendPart.gives | {Signal.LOGPROBS, Signal.EMBEDDINGS}
    clips = True

    def load(self, locate=str):
        if self.settings.model.name == "lost":
            raise InsideRayError("the die is lost")
        return Dice(self.settings.sampling.k)


class Dice(Backend):
    def __init__(self, k):
        self._k = k

    def answer(self, rows, bounds=None, *, activations=False, self_check=False):
        return [unanswerable(row) or self._throw(row.question, bounds) for row in rows]

    def chat(self, conversations):
        return [Reply("The conversationalists talked.", cut_off=False) for _ in conversations]

    def _throw(self, question, bounds):
        states = np.random.default_rng(crc32(question.encode())).normal(size=(1 + self._k, 6)).astype(np.float32)
        answer, *samples = map(_completion, states)
        clipped = map(_completion, states[1:] if bounds is None else states[1:].clip(bounds.low, bounds.high))
        return Answered(Generation(answer, tuple(samples), tuple(clipped)), states[1:])


def _completion(state):
    face, figures = int(state.argmax()) + 1, np.log(np.array([1 / 6], np.float32))
    return Completion(str(face), (face,), 1, figures, -figures, figures, {"last:0": state}, (1,))
