"""What labelled rows of a new domain add to a head that has never seen it.

python benchmarks/adapting.py refmatters-dialogsum-train.json --start ragtruth/response.jsonl --states DIR

A head is fitted on the `--start` files, and adapted to 50, 200 and 800 rows of the domain. Each is measured on the
same other rows of it, which share no source with those. DIR keeps the backbone's states between runs.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from inside_ray.config.schema import Data, Model
from inside_ray.data.sources import Reading, read_rows
from inside_ray.data.splits import split_of
from inside_ray.records import Tag
from inside_ray.taggers.grounded.file import SHIPPED_HEAD, read_about
from inside_ray.taggers.grounded.head import Head, Probed, predict, probe
from inside_ray.taggers.readers.claims import ClaimReader
from inside_ray.training.head.corpus import Corpus, read_corpus
from inside_ray.training.head.fitting import fit_head
from inside_ray.training.head.states import KeptStates
from inside_ray.training.kinds import DEFAULTS

SIZES = (50, 200, 800)


def figures(head: Head, test: Corpus) -> str:
    found = predict(head.networks, [Probed(probe(head.probes, one.states), one.overlap) for one in test.examples])
    risks = [max((found[at].wrong for at in members), default=0) for members in test.members]
    words = np.concatenate([np.minimum(one.words, one.wrong) for one in found])
    wrong = [tag is not Tag.O for one in test.examples for tag in one.labelled.tags]
    auroc = roc_auc_score([row.faulty for row in test.rows], risks)
    return f"{auroc:.3f} | {average_precision_score(wrong, words):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("domain")
    parser.add_argument("--start", nargs="+", required=True)
    parser.add_argument("--states", type=Path, required=True)
    arguments = parser.parse_args()
    about = read_about(SHIPPED_HEAD)
    reader = cache(partial(ClaimReader, Model(name=about.backbone), about.layers))
    states, recipe = KeptStates(arguments.states, about.backbone, reader), (*DEFAULTS["head"][1:], 0)
    start, domain = (
        [row for row in read_rows(Data(sources=files), Reading.SUMMARIES) if split_of(row) != "test"]
        for files in (arguments.start, [arguments.domain])
    )
    seen = {row.dialogue for row in domain[: max(SIZES)]}
    test = read_corpus([row for row in domain if row.dialogue not in seen], states, 0)
    first, _ = fit_head(read_corpus(start, states, 0).examples, *recipe)
    print(f"On {len(test.rows)} rows:\n\n| rows | adapted: AUROC | word AP | from scratch: AUROC | word AP |")
    print(f"|---|---|---|---|---|\n| 0 | {figures(first, test)} | | |")
    for size in SIZES:
        examples = read_corpus(domain[:size], states, 0).examples
        adapted, fresh = (fit_head(examples, *recipe, start=own)[0] for own in (first, None))
        print(f"| {size} | {figures(adapted, test)} | {figures(fresh, test)} |")


if __name__ == "__main__":
    main()
