"""How much narrower the true rate's interval is than one from the labels alone, and how often it covers.

    python benchmarks/true_rate.py runs/ragtruth-test

It takes a finished run of `tag` on labelled rows, whose share of wrong ones is the truth. Each seeded
draw is a new log of as many sources, drawn from those with replacement, which keeps some labels.
"""

import argparse

import numpy as np

from inside_ray.metrics.answers import numbers
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.groups import independent_groups, source_groups
from inside_ray.metrics.review_order import inclusion_chances, review_order
from inside_ray.metrics.true_rate import wrong_share
from inside_ray.report.summary import grouped
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.tagging.unfair import fair_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--draws", type=int, default=1000)
    arguments = parser.parse_args()

    table = fair_rows(StoredRun.open(arguments.run))
    table = table.filter(np.isfinite(numbers(table, "risk") + numbers(table, "gold_faulty")))
    if len(table) <= arguments.labels:
        parser.error(f"the run has only {len(table)} rows that are scored and labelled")
    all_risks, all_wrong = numbers(table, "risk"), numbers(table, "gold_faulty")
    group_of = independent_groups(table, source_groups(table))
    members = list(grouped(range(len(table)), group_of.__getitem__).values())

    found: dict[str, list[Estimate]] = {"labels alone": [], "with risks": [], "with risks, in review's order": []}
    for seed in range(arguments.draws):
        random = np.random.default_rng([seed, 1])
        drawn = [members[at] for at in random.integers(len(members), size=len(members))]
        rows = np.concatenate(drawn)
        groups = [number for number, group in enumerate(drawn) for _ in group]
        risks, wrong = all_risks[rows], all_wrong[rows]
        any_rows = random.permutation(len(rows)) < arguments.labels
        doubtful = np.argsort(review_order(risks, seed)) < arguments.labels
        even = np.full(len(rows), any_rows.mean())
        ways = [
            (np.zeros(len(rows)), any_rows, even),
            (risks, any_rows, even),
            (risks, doubtful, inclusion_chances(risks, seed, doubtful)),
        ]
        for estimates, (used, seen, chances) in zip(found.values(), ways, strict=True):
            estimates.append(wrong_share(used, np.where(seen, wrong, np.nan), chances, groups))

    truth = all_wrong.mean()
    print(f"{len(table):,} rows: {truth:.1%} wrong, {numbers(table, 'flagged').mean():.1%} flagged")
    print(f"{arguments.labels} labels, {arguments.draws:,} draws")
    widths = {way: np.mean([each.high - each.low for each in estimates]) for way, estimates in found.items()}
    for way, estimates in found.items():
        covers = np.mean([each.low <= truth <= each.high for each in estimates])
        narrower = 1 - widths[way] / widths["labels alone"]
        print(f"{way:30} {100 * widths[way]:.1f} points wide, {narrower:.0%} narrower, covers {covers:.1%}")


if __name__ == "__main__":
    main()
