"""Chooses from what probability on a head flags a sentence, and how many of its words it then marks."""

import math
from collections.abc import Sequence, Set
from itertools import product

import numpy as np

from inside_ray.records import Tag
from inside_ray.taggers.grounded.file import Marking
from inside_ray.taggers.grounded.head import Predicted
from inside_ray.taggers.grounded.marks import spans_in
from inside_ray.training.head.corpus import Corpus, Group

FALSE_ALARMS = 0.15  # the most faithful texts of any of the data sets that are flagged
LEAST_FAITHFUL = 30  # a data set with fewer says too little of that
CONTRADICTED_SHARES, UNSUPPORTED_SHARES = (0.5, 0.6, 0.7, 0.8), (0.2, 0.3, 0.4, 0.5)


def choose_marking(
    corpus: Corpus, predicted: Sequence[Predicted], group: Group, usual: Marking, datasets: Set[str]
) -> Marking:
    """From cross-validated predictions for these data sets; with too few faithful rows, the `usual`."""
    risks: dict[str, list[float]] = {}
    for row, members in zip(corpus.rows, corpus.members, strict=True):
        if row.dataset in datasets and members and not row.spans and corpus.examples[members[0]].group == group:
            risks.setdefault(row.dataset, []).append(max(predicted[at].wrong for at in members))
    cutoffs = [float(np.quantile(own, 1 - FALSE_ALARMS)) for own in risks.values() if len(own) >= LEAST_FAITHFUL]
    if not cutoffs:
        return usual
    own = [(one.labelled, found) for one, found in zip(corpus.examples, predicted, strict=True) if one.group == group]

    def word_f1(marking: Marking) -> float:
        both = either = 0
        for labelled, found in own:
            gold = {at for at, tag in enumerate(labelled.tags) if tag is not Tag.O}
            spans = (
                spans_in(found.words, marking.word_share(found.contradicted)) if found.wrong >= marking.cutoff else ()
            )
            marked = {at for span in spans for at in span}
            both, either = both + 2 * len(gold & marked), either + len(gold) + len(marked)
        return both / max(either, 1)

    cutoff = math.ceil(max(cutoffs) * 1000) / 1000
    return max((Marking(cutoff, *shares) for shares in product(CONTRADICTED_SHARES, UNSUPPORTED_SHARES)), key=word_f1)
