"""Times `support` beside pairwise NLI by the same large model, on the same answers and all their samples.

python benchmarks/sentence_speed.py wikibio.jsonl --rows 2
"""

import argparse
import time
from typing import Any

from inside_ray import Detector
from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.taggers.grounded.file import SHIPPED_HEAD, read_about


def seconds(name: str, rows: list[Any]) -> float:
    settings = {"sentences": True, "sentence_detectors": [name], "detectors": ["answer_length"]}
    detector = Detector(None, settings=settings | {"scoring.nli_model": read_about(SHIPPED_HEAD).backbone})
    detector.check("Who?", "It is Ann.", samples=["It is Bob.", "It is Eve."])
    started = time.perf_counter()
    for row in rows:
        (found,) = detector.check(row.question, row.answer, samples=list(row.samples))
        assert all(sentence.scores[name] is not None for sentence in found.sentences), found.sentences
    return (time.perf_counter() - started) / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--rows", type=int, default=2)
    arguments = parser.parse_args()
    rows = list(read_rows(Data(sources=[arguments.data]), Reading.ANSWERS, arguments.rows))
    ours, pairwise = (seconds(name, rows) for name in ("support", "selfcheck_nli"))
    print(f"Seconds an answer: support {ours:.0f}, selfcheck_nli {pairwise:.0f}, or {pairwise / ours:.1f} times that")


if __name__ == "__main__":
    main()
