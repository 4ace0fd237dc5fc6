"""From held-out rows to a checker's probability and threshold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inside_ray.metrics.logistic import logistic_weights
from inside_ray.records import TextRow
from inside_ray.taggers.grounded.checker import Reading
from inside_ray.taggers.grounded.weights import Calibration

FALSE_ALARMS = 0.2  # the share of faithful texts that the threshold flags, in the mean over the sets
LEAST_ROWS = 15  # of each class


@dataclass(frozen=True)
class HeldRow:
    row: TextRow
    readings: Sequence[Reading]  # of its claims
    wrong: Sequence[bool | None]  # whether each is, where that is known

    def risk(self, calibration: Calibration) -> float:
        return max((reading.probability(calibration) for reading in self.readings), default=0.0)


def calibration_on(rows: Sequence[HeldRow]) -> Calibration | None:
    """None where the rows are too few, or the network does not tell their classes apart."""
    faithful = [held for held in rows if not held.row.faulty]
    known = [
        (reading, wrong)
        for held in rows
        for reading, wrong in zip(held.readings, held.wrong, strict=True)
        if wrong is not None
    ]
    if min(len(faithful), sum(wrong for _, wrong in known)) < LEAST_ROWS:
        return None
    features = np.array([(reading.log_odds, reading.words.max()) for reading, _ in known])
    labels = np.array([wrong for _, wrong in known])
    sentence, word, bias = logistic_weights(features, labels, penalty=10).tolist()
    if sentence + word <= 0:
        return None
    risks = [held.risk(Calibration(sentence, word, bias)) for held in faithful]
    sizes = Counter(held.row.dataset for held in faithful)
    weights = [1 / sizes[held.row.dataset] for held in faithful]
    highest_passed = np.quantile(risks, 1 - FALSE_ALARMS, weights=weights, method="inverted_cdf")
    return Calibration(sentence, word, bias, float(np.nextafter(highest_passed, 1)))
