"""A detector from outside the package."""

import inside_ray


@inside_ray.detector("odd_answer", needs={inside_ray.Signal.ANSWER})
def odd_answer(evidence):
    if evidence.question == "Boom?":
        raise KeyError("no explosions, please")
    return int(evidence.answer.text) % 2
