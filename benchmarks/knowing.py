"""Whether `risk` tells when a model knows an answer, and what it then makes of right and wrong answers.

    python benchmarks/knowing.py demo-questions triviaqa.jsonl --rows 70

It takes a seeded choice of the questions that have no context. The wrong answer is another question's reference.
An answer counts as flagged above a risk of 0.5.
"""

import argparse
from random import Random
from typing import Any

from inside_ray import Detector
from inside_ray.config.schema import Data, Model
from inside_ray.data.sources import read_rows
from inside_ray.detectors.risk import KNOWS_FROM, consistency, gist_of
from inside_ray.metrics.rules import contains

DETECTORS = ["risk", "answer_overlap"]


def knows(question: str, samples: tuple[str, ...]) -> bool:
    return consistency([gist_of(sample, question) for sample in samples]) >= KNOWS_FROM


def measure(model: Detector, rows: list[Any]) -> None:
    checks = model.check([row.question for row in rows])
    groups: dict[bool, list[tuple[Any, Any]]] = {True: [], False: []}
    for row, check in zip(rows, checks, strict=True):
        groups[knows(row.question, check.samples)].append((row, check))
    for is_known, group in groups.items():
        right = sum(any(contains(check.answer, reference) for reference in row.references) for row, check in group)
        print(f"  samples {'agree' if is_known else 'disagree'} on {len(group)}; its own answer is right on {right}")
    questions = [row.question for row, _ in groups[True]]
    samples = [check.samples for _, check in groups[True]]
    references = [row.references[0] for row, _ in groups[True]]
    answers = {
        "right": references,
        "right, in a sentence": [f"The answer to your question is {text}." for text in references],
        "wrong": references[1:] + references[:1],
    }
    for kind, texts in answers.items():
        found = Detector(None, detectors=DETECTORS).check(questions, texts, samples=samples)
        flagged = {name: sum(check.scores[name] > 0.5 for check in found) for name in DETECTORS}
        print(f"  {kind}: flagged of {len(found)}: {flagged}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--model", default=Model().name)
    parser.add_argument("--rows", type=int, default=70)
    arguments = parser.parse_args()
    model = Detector(arguments.model, detectors=["distinct_answers"])
    for source in arguments.sources:
        rows: list[Any] = list(read_rows(Data(sources=[source])))
        rows = [row for row in rows if not row.context]
        Random(0).shuffle(rows)
        print(source)
        measure(model, rows[-arguments.rows :])


if __name__ == "__main__":
    main()
