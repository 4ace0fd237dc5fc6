"""`calibrate`: from a labelled run to a probability and a threshold for one of its detectors."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from inside_ray.components import Fingerprint
from inside_ray.config.schema import Calibrate
from inside_ray.detectors.acceptance import AIM_VERSION, BUDGET_VERSION, Acceptance
from inside_ray.detectors.choice import LEARNED
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.scorer import is_empty
from inside_ray.detectors.sentences.support import SUPPORT
from inside_ray.errors import InsideRayError, unknown
from inside_ray.metrics.answers import numbers, passage_groups
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.calibration import Calibration, calibration_of
from inside_ray.metrics.finding import ScoreTable
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.fingerprint import scores_fingerprint
from inside_ray.tasks.answers.sentence_rows import RULE, sentence_rows, sentence_scores
from inside_ray.tasks.answers.signals import stored_questions


def calibrate_run(run: StoredRun, settings: Calibrate, resampling: Resampling) -> tuple[Acceptance, Calibration]:
    """The detector is never picked by these rows: that would void the bound."""
    rows = run.table(ANSWERS)
    if rows is None:
        raise InsideRayError(f"{run.folder.path} holds no answers")
    if run.summary["command"] == "train probe":
        raise InsideRayError(
            f"{run.folder.path} is a probe's folder, whose scores are from other fits than the saved one. "
            "Calibrate a run of `eval` or `score`, on new questions"
        )
    holds_for = scores_fingerprint(run) | Fingerprint({"prompt.kind": _kind(run)})
    with_context = None
    if for_sentences := _is_for_sentences(run, settings):
        detector = settings.detector or run.config.sentence_detectors[0]
        score_table = _of_sentences(run, detector)
        holds_for |= _tagger_fingerprint(run) if detector == SUPPORT else Fingerprint()
    else:
        detector = settings.detector or run.config.detectors[0]
        score_table, used = _of_answers(run, rows, detector, settings.rule or run.config.rules[0])
        if detector == RISK:
            kinds = {context is not None for context in used["context"].to_pylist()}
            holds_for |= _tagger_fingerprint(run) if True in kinds else Fingerprint()
            with_context = kinds.pop() if len(kinds) == 1 else None
    calibration = calibration_of(score_table, settings, resampling)
    acceptance = Acceptance.of(
        calibration,
        settings,
        detector=detector,
        rule=str(score_table.rule),
        given_answers=run.summary["command"] == "score",
        holds_for=dict(holds_for.settings),
        digests=dict(holds_for.digests),
        format_version=AIM_VERSION if calibration.aimed or for_sentences else BUDGET_VERSION,
        probe=run.config.scoring.probe if detector in LEARNED else None,
        for_sentences=for_sentences,
        with_context=with_context,
    )
    return acceptance, calibration


def _kind(run: StoredRun) -> str:
    """That of all its questions, which is how the threshold's own will be asked."""
    kinds = {row.kind for row in stored_questions(run.folder)}
    return kinds.pop() if len(kinds) == 1 else run.config.prompt.kind


def _is_for_sentences(run: StoredRun, settings: Calibrate) -> bool:
    """Where they are labelled, unless the user names a rule or a detector of answers."""
    of_answers = settings.detector in set(run.config.detectors) - set(run.config.sentence_detectors)
    if not run.config.sentences or settings.rule or of_answers:
        return False
    return bool(np.isfinite(numbers(sentence_rows(run), f"correct_{RULE}")).any())


def _of_answers(run: StoredRun, rows: pa.Table, detector: str, rule: str) -> tuple[ScoreTable, pa.Table]:
    """Also gives its rows: those with a label, that a threshold would give a verdict."""
    if detector not in run.config.detectors:
        raise unknown("detector for this run", detector, run.config.detectors)
    if rule not in run.config.rules:
        raise unknown("rule for this run", rule, run.config.rules)
    scores, correct = numbers(rows, f"score_{detector}"), numbers(rows, f"correct_{rule}")
    score_table = ScoreTable(_name(rows), rule, {detector: scores}, correct == 0, passage_groups(rows))
    has_words = np.array([not is_empty(answer or "") for answer in rows["answer"].to_pylist()])
    used = np.flatnonzero(np.isfinite(scores + correct) & has_words)
    if not (score_table := score_table.on(used)).labels.has_both:
        raise InsideRayError(
            f"{run.folder.path} needs both right and wrong answers, judged by the rule {rule}, "
            f"among the {np.isfinite(scores).sum():,} of its {len(rows):,} rows that {detector} scored"
        )
    return score_table, rows.take(used)


def _of_sentences(run: StoredRun, detector: str) -> ScoreTable:
    if detector not in run.config.sentence_detectors:
        raise unknown("sentence detector for this run", detector, run.config.sentence_detectors)
    rows = sentence_rows(run)
    score_table, _ = sentence_scores(_name(rows), rows, detector)
    if not (score_table.scores and score_table.labels.has_both):
        raise InsideRayError(f"{run.folder.path} needs both accurate and made-up sentences that {detector} scored")
    return replace(score_table, baselines=())


def _name(rows: pa.Table) -> str:
    return ", ".join(dict.fromkeys(rows["dataset"].to_pylist()))


def _tagger_fingerprint(run: StoredRun) -> Fingerprint:
    manifest = run.folder.manifest()
    assert manifest is not None
    digests = {name: digest for name, digest in manifest.inputs.items() if name.startswith("tagger")}
    return Fingerprint({"tagger.name": run.config.tagger.name}, digests)
