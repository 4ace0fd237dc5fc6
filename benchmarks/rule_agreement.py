"""How often each correctness rule agrees with the people who judged EVOUNA's answers (Wang et al., 2023).

    python benchmarks/rule_agreement.py evouna-nq.json evouna-triviaqa.json

Rows marked improper, and answers with no judgement, are left out; then a seeded 1,000 answers are drawn.
With --choose, 400 answers to other questions are: a rule's wording is chosen on those.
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
    parser.add_argument("--choose", action="store_true")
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
    drawn = Random(0).sample(judged, 1000)
    if arguments.choose:
        reported = {row.question for row, *_ in drawn}
        drawn = Random(1).sample([item for item in judged if item[0].question not in reported], 400)
    rows, answers, people, systems = zip(*drawn, strict=True)
    questions = [row.question for row in rows]
    config, short = Config(), np.array(systems) == "fid"
    helpers = Helpers(config.scoring)
    print(f"People call {np.mean(people):.3f} right.\n")
    print(f"| rule | agreement | less that of `contains` | Cohen's kappa | on FiD's {short.sum()} short answers |")
    print("|---|---|---|---|---|")
    agreements = {}
    for name in dict.fromkeys(["contains", *arguments.rules]):
        rule = RULES[name]
        matches = (rule.match(row, answer, helpers) or 0 for row, answer in zip(rows, answers, strict=True))
        right = np.array([match > rule.threshold(config.scoring) for match in matches])
        agrees = agreements[name] = (right == people).astype(float)
        statistics = {"own": mean(agrees), "gain": mean(agrees - agreements["contains"])}
        found = estimate(statistics, questions, 1000, 0).values()
        figures = " | ".join(f"{own.value:.3f} [{own.low:.3f}, {own.high:.3f}]" for own in found)
        kappa = cohen_kappa_score(right, people)
        print(f"| `{name}` | {figures} | {kappa:.2f} | {agrees[short].mean():.3f} |", flush=True)


if __name__ == "__main__":
    main()
