"""How much of a writer's signal a smaller reader keeps. Both are measured on the very same answers and samples.

inside-ray eval --data QUESTIONS --model HuggingFaceTB/SmolLM2-1.7B-Instruct --out runs/writer
python benchmarks/reader.py runs/writer --reader HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse

import numpy as np

from inside_ray import Detector
from inside_ray.metrics.bootstrap import Estimate, difference, estimate
from inside_ray.metrics.ranking import Ranking
from inside_ray.runs.folder import ANSWERS, RunFolder

DETECTORS = ("eigenscore", "sequence_nll", "perplexity", "ln_entropy", "energy", "lexical_similarity")


def shown(one: Estimate, sign: str = "") -> str:
    return f"{one.value:{sign}.2f} [{one.low:{sign}.2f}, {one.high:{sign}.2f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", help="an `eval` of the writer, as a local model, on a file of your own")
    parser.add_argument("--reader", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    rows = [row for row in RunFolder(arguments.run).read(ANSWERS).to_pylist() if not row["unscored"]]
    given = {name: [row[name] for row in rows] for name in ("question", "answer", "context", "samples")}
    read = Detector(arguments.reader, detectors=DETECTORS).check(
        given["question"], given["answer"], given["context"], samples=given["samples"]
    )
    pairs = [(row, check) for row, check in zip(rows, read, strict=True) if not (check.unscored or check.reasons)]
    wrong = np.array([not row["correct_contains"] for row, _ in pairs])
    print(f"{len(pairs)} of {len(rows)} questions were read, and {1 - wrong.mean():.0%} of their answers are right\n")
    print("| AUROC | the writer's own | the reader's | reader less writer |\n|---|---|---|---|")
    for name in DETECTORS:
        own = Ranking(np.array([row[f"score_{name}"] for row, _ in pairs]), wrong).auroc
        other = Ranking(np.array([check.scores[name] for _, check in pairs]), wrong).auroc
        found = estimate({"own": own, "other": other, "gap": difference(other, own)}, range(len(pairs)), 1000, 0)
        print(f"| `{name}` | {shown(found['own'])} | {shown(found['other'])} | {shown(found['gap'], '+')} |")


if __name__ == "__main__":
    main()
