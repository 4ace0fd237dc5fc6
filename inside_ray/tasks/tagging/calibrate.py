"""`calibrate`: from a tagged run and its labels to the risk from which its tagger flags a row."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from inside_ray.components import MODEL_REVISION
from inside_ray.config.schema import Calibrate
from inside_ray.detectors.acceptance import TAGGER_VERSION, Acceptance
from inside_ray.errors import InsideRayError
from inside_ray.metrics.answers import cells, numbers
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.calibration import Calibration, aim_of, calibration_of
from inside_ray.metrics.finding import Nouns, ScoreTable
from inside_ray.metrics.groups import independent_groups, source_groups
from inside_ray.metrics.labels import Flags
from inside_ray.metrics.thresholds import Effect, effect_of
from inside_ray.records import Floats
from inside_ray.runs.stored import StoredRun
from inside_ray.taggers.part import THRESHOLD_DIGEST
from inside_ray.taggers.registry import trained_on
from inside_ray.taggers.trained_on import source_digest
from inside_ray.tasks.tagging.flagged import wording_of
from inside_ray.tasks.tagging.labels import CHANCE, Review
from inside_ray.tasks.tagging.unfair import tagger_chose


class TaggerCalibration(NamedTuple):
    acceptance: Acceptance
    calibration: Calibration
    before: Effect  # of the run's own flags, on the same rows
    notes: list[str]


def calibrate_tagger(run: StoredRun, settings: Calibrate, resampling: Resampling) -> TaggerCalibration:
    _check(run, settings)
    review = Review(run)
    rows = review.table
    wrong, chances, skipped = _labels(review)
    notes = []
    if skipped.any() and aim_of(settings):
        notes.append(f"{skipped.sum():,} skipped rows are left out, as if they were like the others.")
    elif skipped.any():
        wrong[skipped] = 1
        notes.append(f"{skipped.sum():,} skipped rows count as wrong, so that the guarantee holds whatever they are.")
    usable = np.isfinite(numbers(rows, "risk") + wrong)
    if out_of_turn := (usable & (chances == 0)).sum():
        notes.append(f"{out_of_turn:,} labels are left out until the rows before them in the review have theirs.")
    labelled = np.flatnonzero(usable & (chances > 0))
    used = labelled[~_was_trained_on(run, rows.take(labelled))]
    if len(used) < len(labelled):
        notes.append(f"{len(labelled) - len(used):,} rows are left out: the tagger was trained on their sources.")
    if len(set(wrong[used])) < 2:
        raise InsideRayError(
            f"{run.folder.path} needs both right and wrong rows, and has {len(used):,} with a label to use. "
            + "".join(f"{note} " for note in notes)
            + f"Label more with `inside-ray review {run.folder.path}`, or tag a file with a column faithful"
        )
    weights = None
    if np.ptp(chances[used]) > 0:
        weights = 1 / chances[used]
        notes.append("Doubtful rows were likelier to be labelled. The shares allow for that, and stand for all rows.")
    rows = rows.take(used)
    table = _score_table(run, rows, wrong[used] == 1)
    calibration = calibration_of(table, settings, resampling, weights)
    before = effect_of(numbers(rows, "flagged") == 1, table.wrong, table.groups, resampling, weights)
    return TaggerCalibration(_acceptance(run, calibration, settings), calibration, before, notes)


def _check(run: StoredRun, settings: Calibrate) -> None:
    if run.summary["command"].startswith("train"):
        raise InsideRayError(f"{run.folder.path} is a training's folder. Calibrate a run of `tag`, on new rows")
    if settings.detector or settings.rule:
        raise InsideRayError(f"{run.folder.path} is a tagger's run, which has no detector or rule to choose")
    if tagger_chose(run):
        raise InsideRayError(f"the tagger of {run.folder.path} chose its summaries. Calibrate a run of `tag`")


def _labels(review: Review) -> tuple[Floats, Floats, Flags]:
    """For each row: 1 if it is wrong, 0 or NaN; its chance to be asked about; and whether it was skipped."""
    wrong = numbers(review.table, "gold_faulty").copy()
    chances = np.ones(len(wrong))
    skipped = np.zeros(len(wrong), bool)
    if review.labels:
        chances = np.where(np.isfinite(wrong), 1, review.chances(review.labels))
    if any(carried := cells(review.table, CHANCE)):  # the data is itself a review's file
        chances *= np.array([float(chance or 1) for chance in carried])
        skipped = np.array(list(map(bool, carried)))
    for index, label in review.labels.items():
        skipped[index] = label.faithful is None
        if label.faithful is not None:
            wrong[index] = not label.faithful
    return wrong, chances, skipped & np.isnan(wrong)


def _was_trained_on(run: StoredRun, rows: pa.Table) -> Flags:
    fitted = trained_on(run.config.tagger.name)
    seen = fitted.weights | fitted.thresholds
    return np.array([source_digest(source) in seen for source in cells(rows, "dialogue")], bool)


def _score_table(run: StoredRun, rows: pa.Table, wrong: Flags) -> ScoreTable:
    name = ", ".join(dict.fromkeys(cells(rows, "dataset")))
    scores = {"risk": numbers(rows, "risk")}
    nouns = Nouns("taggers", wording_of(run, rows).texts, groups="conversations or sources")
    return ScoreTable(name, None, scores, wrong, independent_groups(rows, source_groups(rows)), nouns=nouns)


def _acceptance(run: StoredRun, calibration: Calibration, settings: Calibrate) -> Acceptance:
    manifest = run.folder.manifest()
    assert manifest is not None
    keys = ["tagger.name", "tagger.use_reference"]
    if run.config.tagger.name == "prompted":
        keys += ["tagger.prompt", "model.name", "model.revision", "model.quantization"]
    not_the_taggers = ("data", MODEL_REVISION, THRESHOLD_DIGEST)
    return Acceptance.of(
        calibration,
        settings,
        detector="risk",
        rule="labels",
        given_answers=True,
        holds_for={key: manifest.settings[key] for key in keys if key in manifest.settings},
        digests={name: digest for name, digest in manifest.inputs.items() if name not in not_the_taggers},
        format_version=TAGGER_VERSION,
    )
