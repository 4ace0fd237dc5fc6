"""Fits the constants that turn `support` into a probability, and measures them on rows that they were not fitted on.

python benchmarks/sentence_calibration.py RUN      # of `inside-ray score` on labelled sentences
"""

import sys

import numpy as np

from inside_ray.detectors.sentences.support import SUPPORT
from inside_ray.metrics.logistic import platt
from inside_ray.metrics.score_tables import binned_error, calibration_error
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.sentence_rows import sentence_rows, sentence_scores


def main(run: str) -> None:
    labelled, _ = sentence_scores("all", sentence_rows(StoredRun.open(run)))
    scores = np.asarray(labelled.scores[SUPPORT])
    fitted = platt(scores, labelled.wrong)
    print(f"CALIBRATION = Logistic({fitted.slope:.2f}, {fitted.bias:.2f})")
    print(f"calibration error of the score itself: {binned_error(scores, labelled.wrong):.3f}")
    error = calibration_error(scores, labelled.wrong, labelled.groups)
    print(f"of the probability, cross-validated by answer: {error:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
