"""How often a given wrong answer scores above the right one, on the built-in questions that the model knows.

    python benchmarks/given_answers.py

It knows a question if its own answer holds a reference. The wrong answer is another question's reference, drawn
from those of the same kind: numbers, names or other words.
"""

import argparse
from random import Random
from typing import Any

from inside_ray import Detector
from inside_ray.config.schema import Data, Model
from inside_ray.data.sources import read_rows
from inside_ray.metrics.rules import RULES

DETECTORS = ["sequence_nll", "perplexity", "answer_overlap"]


def kind(answer: str) -> tuple[bool, bool]:
    return answer[0].isdigit(), answer[0].isupper()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=Model().name)
    detector = Detector(parser.parse_args().model, detectors=DETECTORS)
    rows: list[Any] = list(read_rows(Data(sources=["demo-questions"])))

    def check(rows: list[Any], answers: list[str] | None = None) -> list[Any]:
        return detector.check([row.question for row in rows], answers, [row.context for row in rows])

    def is_right(row: Any, answer: str) -> bool:
        return bool(RULES["contains"].match(row, answer, None))

    known = [row for row, own in zip(rows, check(rows), strict=True) if is_right(row, own.answer)]
    every, random = [row.references[0] for row in rows], Random(0)
    right = [row.references[0] for row in known]
    wrong = [
        random.choice([other for other in every if kind(other) == kind(own) and not is_right(row, other)])
        for row, own in zip(known, right, strict=True)
    ]
    both = check(known * 2, right + wrong)
    for name in DETECTORS:
        higher = sum(bad.scores[name] > good.scores[name] for good, bad in zip(both, both[len(known) :], strict=False))
        print(f"{name}: the wrong answer scores higher on {higher} of {len(known)}")


if __name__ == "__main__":
    main()
