"""Writes EVOUNA's answers (Wang et al., 2023), with people's verdicts, as files for `inside-ray score`.

    python benchmarks/evouna_answers.py evouna-nq.json evouna-triviaqa.json

`any`: each of 500 seeded questions gives FiD's short answer and one of the four other systems' long ones.
`known`: of 1,800 other questions that have a right and a wrong answer, those that the reading model answers rightly
itself give all five. Each set is split by question, into a half to choose a detector on and a half to report on.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from inside_ray import Detector
from inside_ray.metrics.rules import RULES
from inside_ray.records import QARow

SHORT, LONG = "fid", ("gpt35", "chatgpt", "gpt4", "newbing")
SYSTEMS = (SHORT, *LONG)
QUESTIONS, SCREENED = 500, 1800


def is_judged(item: dict, system: str) -> bool:
    return isinstance(item[f"judge_{system}"], bool) and isinstance(item[f"answer_{system}"], str)


def known_to(model: str, items: list[dict]) -> list[dict]:
    greedy = {"sampling.k": 1, "sampling.top_k": 1, "sampling.max_new_tokens": 6}
    checks = Detector(model, detectors=["answer_length"], settings=greedy).check([item["question"] for item in items])
    rows = (QARow(question=item["question"], references=tuple(item["golden_answer"].split("/"))) for item in items)
    right = (RULES["contains"].match(row, check.answer, None) for row, check in zip(rows, checks, strict=True))
    return [item for item, is_right in zip(items, right, strict=True) if is_right]


def write(name: str, items: list[dict], systems: Callable[[], Sequence[str]]) -> None:
    for half, part in (("choose", items[::2]), ("report", items[1::2])):
        rows = [
            {"question": item["question"], "answer": item[f"answer_{system}"], "correct": item[f"judge_{system}"]}
            | {"writer": system, "length": "short" if system == SHORT else "long"}
            for item in part
            for system in systems()
        ]
        Path(f"{name}-{half}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments, random = parser.parse_args(), Random(0)
    items = [
        item
        for path in arguments.files
        for item in json.loads(path.read_bytes())
        if not item["improper"] and all(is_judged(item, system) for system in SYSTEMS)
    ]
    write("any", drawn := random.sample(items, QUESTIONS), lambda: (SHORT, random.choice(LONG)))
    mixed = [item for item in items if item not in drawn and len({item[f"judge_{one}"] for one in SYSTEMS}) == 2]
    write("known", known_to(arguments.model, random.sample(mixed, min(SCREENED, len(mixed)))), lambda: SYSTEMS)


if __name__ == "__main__":
    main()
