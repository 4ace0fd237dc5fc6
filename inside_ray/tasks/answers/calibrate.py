"""`calibrate`: from a labelled run to a probability and a threshold for one of its detectors."""

import numpy as np

from inside_ray.config.schema import Calibrate
from inside_ray.detectors.acceptance import AIM_VERSION, BUDGET_VERSION, Acceptance
from inside_ray.detectors.choice import LEARNED
from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.answers import numbers, passage_groups
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.calibration import Calibration, calibration_of
from inside_ray.metrics.finding import Contest
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.build import scores_fingerprint


def calibrate_run(run: StoredRun, settings: Calibrate, resampling: Resampling) -> tuple[Acceptance, Calibration]:
    """The detector is never picked by these rows: that would void the bound."""
    rows = run.table(ANSWERS)
    if rows is None:
        raise InsideRayError(f"{run.folder.path} holds no answers")
    detector, rule = settings.detector or run.config.detectors[0], settings.rule or run.config.rules[0]
    for kind, name, names in (("detector", detector, run.config.detectors), ("rule", rule, run.config.rules)):
        if name not in names:
            raise unknown(f"{kind} for this run", name, names)
    if run.summary["command"] == "train probe" and detector in LEARNED:
        raise InsideRayError(
            f"calibrate {detector} on a run of new questions: these scores are from other fits than the saved one"
        )
    scores, correct = numbers(rows, f"score_{detector}"), numbers(rows, f"correct_{rule}")
    name = ", ".join(dict.fromkeys(rows["dataset"].to_pylist()))
    contest = Contest(name, rule, {detector: scores}, correct == 0, passage_groups(rows))
    contest = contest.on(np.flatnonzero(np.isfinite(scores + correct)))
    if not contest.labels.has_both:
        raise InsideRayError(f"{run.folder.path} needs both right and wrong answers, judged by the rule {rule}")
    found, holds_for = calibration_of(contest, settings, resampling), scores_fingerprint(run)
    acceptance = Acceptance(
        detector,
        rule,
        found.probability,
        budget=None if found.aimed else settings.budget,
        confidence=None if found.aimed else settings.confidence,
        promise=found.promise,
        rows=found.rows,
        given_answers=run.summary["command"] == "score",
        holds_for=dict(holds_for.settings),
        digests=dict(holds_for.digests),
        format_version=AIM_VERSION if found.aimed else BUDGET_VERSION,
        aimed=found.aimed,
        beats_chance=None if found.finding.kind == "too_few" else found.finding.kind == "leads",
        probe=run.config.scoring.probe if detector in LEARNED else None,
    )
    return acceptance, found
