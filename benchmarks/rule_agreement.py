"""How often each correctness rule agrees with the people who judged EVOUNA's answers (Wang et al., 2023).

    python benchmarks/rule_agreement.py evouna-nq.json evouna-triviaqa.json

Rows marked improper, and answers with no judgement, are left out; then a seeded 1,000 answers are drawn.
"""

import argparse
import json
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import cohen_kappa_score

from inside_ray.config.schema import Config
from inside_ray.metrics.bootstrap import estimate, mean
from inside_ray.metrics.rules import RULES
from inside_ray.models.helpers import Helpers
from inside_ray.records import QARow

SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rules", nargs="+", default=[name for name in RULES if name != "given"])
    arguments = parser.parse_args()
    judged = [
        (QARow(question=item["question"], references=tuple(item["golden_answer"].split("/"))), answer, verdict, system)
        for path in arguments.files
        for item in json.loads(path.read_bytes())
        for system in SYSTEMS
        if not item["improper"]
        and isinstance(verdict := item[f"judge_{system}"], bool)
        and isinstance(answer := item[f"answer_{system}"], str)
    ]
    rows, answers, people, systems = zip(*Random(0).sample(judged, 1000), strict=True)
    config, short = Config(), np.array(systems) == "fid"
    helpers = Helpers(config.scoring)
    print(f"People call {np.mean(people):.3f} right.\n")
    print(f"| rule | agreement | Cohen's kappa | on FiD's {short.sum()} short answers |\n|---|---|---|---|")
    for name in arguments.rules:
        rule = RULES[name]
        matches = (rule.match(row, answer, helpers) or 0 for row, answer in zip(rows, answers, strict=True))
        right = np.array([match > rule.threshold(config.scoring) for match in matches])
        agrees = (right == people).astype(float)
        found = estimate({name: mean(agrees)}, [row.question for row in rows], 1000, 0)[name]
        figures = f"{found.value:.3f} [{found.low:.3f}, {found.high:.3f}] | {cohen_kappa_score(right, people):.2f}"
        print(f"| `{name}` | {figures} | {agrees[short].mean():.3f} |", flush=True)


if __name__ == "__main__":
    main()
