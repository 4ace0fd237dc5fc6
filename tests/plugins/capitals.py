"""A back end that knows every capital to be Paris, guesses at anything else, and is silent when asked "Nothing?"."""

from inside_ray.backends import Backend, BackendPart, backend
from inside_ray.backends.given import _completion
from inside_ray.records import Generation, unanswerable
from inside_ray.sampling.request import Answered


class Capitals(Backend):
    def answer(self, rows, bounds=None, *, activations=False, self_check=False):
        return [unanswerable(row) or Answered(generation(row)) for row in rows]


def generation(row):
    samples = ["Paris"] * 4 if "capital" in row.question else ["Ann", "Bob", "Eve", "Joe"]
    samples = [""] * 4 if row.question == "Nothing?" else samples
    return Generation(_completion(row.answer or samples[0]), tuple(map(_completion, samples)))


@backend("capitals")
class CapitalsPart(BackendPart):
    def load(self, locate=str):
        return Capitals()
