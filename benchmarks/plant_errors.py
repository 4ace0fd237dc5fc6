"""Prints labelled answers to SQuAD questions for `inside-ray tag`. Every other one has a synthetic error.

    python benchmarks/plant_errors.py squad-dev.json > planted.jsonl

An answer is the sentence of the passage that holds the gold name, number or year. The error puts another of the
same kind in its place: in half of the cases one from the same passage, where there is one.
"""

import argparse
import json
import re
from random import Random
from typing import Any

from inside_ray.config.schema import Data
from inside_ray.data.sources import read_rows
from inside_ray.text.sentences import find_sentences

KINDS = {  # by the tag of an error in one
    "C": r"(?:1\d|20)\d\d",
    "N": r"(?!(?:1\d|20)\d\d\b)\d+(?:[,.]\d+)*",
    "W": r"(?!The )[A-Z][a-z]+(?: [A-Z][a-z]+)+",
}


def whole(pattern: str) -> str:
    return rf"(?<![\w,.]){pattern}(?!\w|[,.]\d)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--passages", type=int, default=200)
    arguments, random = parser.parse_args(), Random(0)
    rows: list[Any] = list(read_rows(Data(sources=[arguments.data])))
    usable = {}
    for row in rows:
        gold = row.references[0]
        tag = next((tag for tag, pattern in KINDS.items() if re.fullmatch(pattern, gold)), None)
        sentences = (row.context[start:end].strip() for start, end in find_sentences(row.context))
        holding = [(one, found) for one in sentences for found in re.finditer(whole(re.escape(gold)), one)]
        if tag and len(holding) == 1:
            usable[row.context] = row, tag, *holding[0]
    for at, (row, tag, answer, gold) in enumerate(random.sample(list(usable.values()), arguments.passages)):
        spans, origin = [], "none"
        if at % 2:
            near = [other for other in re.findall(whole(KINDS[tag]), row.context) if other not in answer]
            far = [other[0] for _, kind, _, other in usable.values() if kind == tag and other[0] not in row.context]
            origin, others = ("passage", near) if near and at % 4 == 1 else ("elsewhere", far)
            wrong = random.choice([other for other in others if other not in row.references])
            answer = answer[: gold.start()] + wrong + answer[gold.end() :]
            spans = [{"start": gold.start(), "end": gold.start() + len(wrong), "tag": tag}]
        own = {"question": row.question, "context": row.context, "answer": answer}
        print(json.dumps(own | {"spans": spans, "origin": origin}))


if __name__ == "__main__":
    main()
