"""`train tagger train.recipe=head`: the default tagger's adapters and heads, and a run of its held-out rows.

It needs no Ray.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from inside_ray.components import MODEL_REVISION
from inside_ray.config.schema import Columns, Config, Model, Train
from inside_ray.data.readout import lines_of
from inside_ray.data.scan import scan_rows
from inside_ray.data.sources import Reading, read_rows
from inside_ray.data.splits import source_key, training_parts
from inside_ray.errors import InsideRayError, check_version
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.open_run import Destination, Outcome, open_run
from inside_ray.records import QARow, TextRow, Unscored
from inside_ray.runs import tables
from inside_ray.runs.folder import CHECKPOINTS, SUMMARIES, new_manifest
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import file_digest, remove_folder
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.tagger import Checked, GroundedTagger, judgement_of
from inside_ray.taggers.grounded.weights import SHIPPED, About, Calibration, Kind, checker_files, file_name, read_about
from inside_ray.taggers.judgement import Cutoffs
from inside_ray.taggers.trained_on import TRAINED_ON_FILE, TrainedOn
from inside_ray.tasks.registry import measure
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from inside_ray.text.context import Claim, claims_in
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.training.grounded.calibrating import HeldRow, calibration_on
from inside_ray.training.grounded.examples import claims_of_row
from inside_ray.training.grounded.fitting import Fitting
from inside_ray.training.grounded.mixture import Mixture
from inside_ray.training.kinds import with_defaults
from inside_ray.training.planted.passages import Passages

CHECKPOINT = f"{CHECKPOINTS}/head/state.pt"
CHECKPOINT_VERSION = 1
PLANTED_PASSAGES = 400  # the most of `train.passages` that get planted errors
TWO_LANGUAGES = 0.4  # the share of the multilingual checker's claims that it reads as if in another language


@dataclass(frozen=True)
class _Training:
    train: Train
    model: Model  # where it runs
    kind: Kind
    start: About
    start_file: Path | None  # None from scratch
    rows: Sequence[TextRow]
    held_out: Sequence[TextRow]
    passages: Passages
    seed: int


def train_head(config: Config, destination: Destination) -> Outcome:
    read = [row for row in read_rows(config.data, Reading.SUMMARIES, config.limit) if isinstance(row, TextRow)]
    usable = [row for row in read if row.source.strip() and any(claims_of_row(row))]
    rows, held_out = training_parts(usable, config.train.held_out)
    if not rows or not held_out:
        raise InsideRayError(
            "no usable rows: the tagger needs labelled texts of two sources or more, and takes none from a test part"
        )
    kind = _kind(config.train, rows)
    shipped = checker_files(SHIPPED)[kind]
    start = read_about(shipped)
    config = config.replace(
        train=with_defaults("tagger", config.train.replace(model=config.train.model or start.backbone))
    )
    train = config.train
    scan = scan_rows(config.data, Reading.SUMMARIES, config.limit)
    destination.say(lines_of(scan.readouts))
    inputs = {"data": scan.digest, MODEL_REVISION: describe_model(Model(name=str(train.model))).revision}
    if train.start == "scratch":
        start = About(str(train.model), start.embedder, Calibration(), ())
    elif train.model == start.backbone:
        inputs["tagger's weights"] = file_digest(shipped)
    else:
        raise InsideRayError("another --model is for new weights: say train.start=scratch")
    questions = []
    if train.passages:
        data = config.data.replace(sources=train.passages, exclude=(), split=None, columns=Columns())
        questions = [row for row in read_rows(data) if isinstance(row, QARow)]
        inputs["set of passages"] = scan_rows(data).digest
    start_file = shipped if train.start == "shipped" else None
    passages = Passages(questions, PLANTED_PASSAGES)
    training = _Training(train, config.model, kind, start, start_file, rows, held_out, passages, config.seed)
    manifest = new_manifest("train tagger", config, inputs)
    if unused := len(read) - len(rows) - len(held_out):
        manifest.notes.append(f"{unused} rows were left out: they are in a test part, make no claim or have no labels.")
    with open_run(manifest, destination, config.tracking) as run:
        if not run.is_finished:
            run.finish(_run(training, run))
        outcome = run.track()
    remove_folder(destination.folder.path / CHECKPOINTS)
    return outcome


def _kind(train: Train, rows: Sequence[TextRow]) -> Kind:
    if train.model == read_about(checker_files(SHIPPED)["multilingual"]).backbone:
        return "multilingual"
    english = sum(language_of(row.text) == language_of(row.source) == ENGLISH for row in rows)
    return "english" if 2 * english >= len(rows) else "multilingual"


def _run(training: _Training, run: Run) -> dict[str, Any]:
    checker = _fit(training, run)
    weights = {name: weight.detach().half().cpu() for name, weight in checker.network.own_weights().items()}
    checker.network.compress()
    calibration = _measure(training, checker, run)
    names = dict.fromkeys([*training.start.fitted_on, *(row.dataset for row in training.rows), "planted errors"])
    about = replace(training.start, calibration=calibration, fitted_on=tuple(names))
    run.folder.write(file_name(training.kind), lambda path: save_file(weights, path, about.as_metadata()))
    seen = TrainedOn.of((row.source for row in training.rows), (row.source for row in training.held_out))
    run.folder.write(TRAINED_ON_FILE, (seen.after(TrainedOn.read(SHIPPED)) if training.start_file else seen).save)
    return measure(StoredRun.unfinished(run.folder, run.manifest))


def _fit(training: _Training, run: Run) -> Checker:
    train = training.train
    assert train.epochs and train.learning_rate and train.batch_size
    torch.manual_seed(training.seed)
    if training.start_file:
        checker = Checker.read(training.model, training.start_file)
    else:
        checker = Checker.untrained(training.model, training.start.backbone, training.start.embedder)
    mixture = Mixture(training.rows, training.passages, training.seed, train.batch_size)
    two_languages = TWO_LANGUAGES if training.kind == "multilingual" else 0
    fitting = Fitting(checker.network, checker.tokenizer, checker.embed, train.learning_rate, two_languages)
    checkpoint = run.folder.path / CHECKPOINT
    if checkpoint.exists():
        with checkpoint.open("rb") as file:
            state = torch.load(file, weights_only=True)
        check_version(str(checkpoint), state.get("format_version"), CHECKPOINT_VERSION)
        fitting.resume(state)
    steps = train.steps or math.ceil(train.epochs * mixture.steps_an_epoch)
    while fitting.step < steps:
        run.progress.update("training", fitting.step, steps)
        fitting.learn(mixture.batch(fitting.step))
        if fitting.step % train.checkpoint_steps == 0 or fitting.step == steps:
            run.folder.write(CHECKPOINT, partial(torch.save, fitting.state() | {"format_version": CHECKPOINT_VERSION}))
    checker.network.take(fitting.mean)
    return checker


def _measure(training: _Training, checker: Checker, run: Run) -> Calibration:
    """Writes the held-out rows' table, and returns the calibration on all of them.

    A row's own flag comes from the calibration on the other half of the sources.
    """
    tagger = GroundedTagger(lambda kind: checker)
    read: list[tuple[HeldRow, list[Claim], dict[Claim, Checked | Unscored]]] = []
    for done, row in enumerate(training.held_out):
        run.progress.update("measuring", done, len(training.held_out))
        claims = claims_in(row.text, row.question)
        said = [claim for claim in claims if claim.text]
        results = dict(zip(said, tagger.check(row.passages, said), strict=True))
        checked = {claim: result for claim, result in results.items() if isinstance(result, Checked)}
        labels = {labelled.claim: labelled.is_wrong for labelled in claims_of_row(row)}
        held = HeldRow(row, [result.reading for result in checked.values()], list(map(labels.get, checked)))
        read.append((held, claims, results))
    halves = [int(source_key(held.row.source)[-1], 16) % 2 for held, _, _ in read]
    without = [
        calibration_on([held for (held, _, _), own in zip(read, halves, strict=True) if own != half]) for half in (0, 1)
    ]
    values = []
    for (held, claims, results), half in zip(read, halves, strict=True):
        calibration = without[half] or training.start.calibration
        judged = [_recalibrated(results.get(claim), calibration) for claim in claims]
        values.append(tagged_values(held.row, judgement_of(held.row, claims, judged), Cutoffs()))
    run.folder.write_batch(SUMMARIES, "held-out", tables.table_of(values, TAGGED))
    run.note(f"The figures are of {len(read)} held-out rows. It learned from draws of {len(training.rows)} others.")
    return calibration_on([held for held, _, _ in read]) or training.start.calibration


def _recalibrated(result: Checked | Unscored | None, calibration: Calibration) -> Checked | Unscored | None:
    if not isinstance(result, Checked):
        return result
    probability = result.reading.probability(calibration)
    return result._replace(probability=probability, flagged=probability >= calibration.threshold)
