"""How often the AUROC intervals cover the truth, and how often a finding makes a false claim, on seeded made-up scores.

    python benchmarks/finding_simulation.py

Each line gives the worst of the cases at its size and share. A case is a true AUROC, a shape of the
scores and a number of equal detectors. Draws with too few rows for an interval are counted apart.
"""

import argparse
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from inside_ray.metrics.finding import ScoreTable, rank

ROWS, RIGHT_SHARES = (40, 200, 1000), (0.05, 0.2, 0.5)
# The true AUROC, the shape, and how many detectors have it.
CASES = (
    *((0.5, "normal", 8), (0.7, "normal", 2), (0.8, "normal", 8), (0.95, "normal", 2)),
    *((0.8, "spread", 2), (0.75, "two values", 2), (0.8, "passages", 2)),
)
PASSAGE_ROWS = 4


def draw(random: np.random.Generator, rows: int, right: float, auroc: float, shape: str, detectors: int) -> ScoreTable:
    """Half of each score's noise is common to all the detectors. A passage's rows share half of theirs too."""
    groups = np.arange(rows) // (PASSAGE_ROWS if shape == "passages" else 1)

    def noise() -> np.ndarray:
        return (random.normal(size=rows) + random.normal(size=rows)[groups]) / np.sqrt(2)

    wrong, common = ndtr(noise()) > right, noise()
    spread = 2 if shape == "spread" else 1  # of the right answers' scores
    scores = {}
    for number in range(detectors):
        own = (common + noise()) / np.sqrt(2)
        if shape == "two values":
            scores[str(number)] = ((ndtr(own) < auroc) == wrong).astype(float)
        else:
            scores[str(number)] = np.where(wrong, own + ndtri(auroc) * np.hypot(1, spread), own * spread)
    return ScoreTable("made up", None, scores, wrong, groups.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    claims = "most often that a leader is named | useless ones said to beat chance"
    print(f"| rows | right | draws with an interval | lowest coverage | {claims} |")
    print("|---|---|---|---|---|---|")
    for rows, right in product(ROWS, RIGHT_SHARES):
        shown, coverages, winners, lucky = [], [], [], []
        for case in CASES:
            findings = [rank(draw(random, rows, right, *case)) for _ in range(arguments.draws)]
            ranked = [one for one in findings if one.kind != "too_few"]
            shown.append(len(ranked) / len(findings))
            if len(ranked) < 100:
                continue
            intervals = [standing.auroc for one in ranked for standing in one.standings]
            coverages.append(np.mean([one.low <= case[0] <= one.high for one in intervals]))
            winners.append(np.mean([one.kind == "leads" for one in ranked]))
            lucky += [np.mean([one.kind != "chance" for one in ranked])] if case[0] == 0.5 else []
        worst = [f"{pick(own):.1%}" if own else "–" for pick, own in ((min, coverages), (max, winners), (max, lucky))]
        print(f"| {rows} | {right:.0%} | {np.mean(shown):.0%} | {' | '.join(worst)} |", flush=True)


if __name__ == "__main__":
    main()
