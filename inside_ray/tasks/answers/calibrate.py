"""`calibrate`: from a labelled run to a probability and a threshold for one of its detectors."""

from random import Random

import numpy as np

from inside_ray.config.schema import Calibrate
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.answers import numbers, passage_groups
from inside_ray.metrics.budget import Promise, best_promise, promises
from inside_ray.metrics.logistic import platt
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.build import scores_fingerprint


def calibrate_run(run: StoredRun, settings: Calibrate, seed: int) -> tuple[Acceptance, list[Promise]]:
    """Also gives every candidate threshold. The detector is never picked by these rows: that would void the bound."""
    rows = run.table(ANSWERS)
    if rows is None:
        raise InsideRayError(f"{run.folder.path} holds no answers")
    detector, rule = settings.detector or run.config.detectors[0], settings.rule or run.config.rules[0]
    for kind, name, names in (("detector", detector, run.config.detectors), ("rule", rule, run.config.rules)):
        if name not in names:
            raise unknown(f"{kind} for this run", name, names)
    if run.summary["command"] == "train probe" and detector in ("probe", "combination"):
        raise InsideRayError(
            f"calibrate {detector} on a run of new questions: these scores are from other fits than the saved one"
        )
    scores, correct = numbers(rows, f"score_{detector}"), numbers(rows, f"correct_{rule}")
    known = np.flatnonzero(np.isfinite(scores + correct))
    if len(set(correct[known])) < 2:
        raise InsideRayError(f"{run.folder.path} needs both right and wrong answers under {rule}")
    # The bound needs independent rows, and the questions on one passage are not.
    groups = passage_groups(rows)
    drawn = list({groups[at]: at for at in Random(seed).sample(known.tolist(), len(known))}.values())
    candidates = promises(scores[drawn], correct[drawn] == 0, settings.confidence)
    holds_for = scores_fingerprint(run)
    acceptance = Acceptance(
        detector,
        rule,
        platt(scores[known], correct[known] == 0),
        settings.budget,
        settings.confidence,
        best_promise(candidates, settings.budget),
        len(drawn),
        run.summary["command"] == "score",
        dict(holds_for.settings),
        dict(holds_for.digests),
    )
    return acceptance, candidates
