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
from inside_ray.errors import InsideRayError, check_version
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.open_run import Destination, Outcome, open_run
from inside_ray.records import QARow, TextRow
from inside_ray.results import Tagged
from inside_ray.runs import tables
from inside_ray.runs.folder import CHECKPOINTS, SUMMARIES, new_manifest
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import file_digest, remove_folder
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.tagger import GroundedTagger
from inside_ray.taggers.grounded.weights import SHIPPED, About, Calibration, Kind, checker_files, file_name, read_about
from inside_ray.taggers.judgement import Cutoffs
from inside_ray.taggers.trained_on import TRAINED_ON_FILE, TrainedOn
from inside_ray.tasks.registry import measure
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from inside_ray.training.grounded.examples import claims_of_row
from inside_ray.training.grounded.fitting import Fitting
from inside_ray.training.grounded.held_out import HeldOut
from inside_ray.training.grounded.mixture import Mixture
from inside_ray.training.grounded.selection import Selection, at_riskiest_sentence, select
from inside_ray.training.kinds import with_defaults
from inside_ray.training.planted.passages import Passages

CHECKPOINT = f"{CHECKPOINTS}/head/state.pt"
CHECKPOINT_VERSION = 1
NOT_LEARNED = "not_learned.json"  # each such row, with the reason
NAMED_ROWS = 8  # in a note
PLANTED_PASSAGES = 400  # the most of `train.passages` that get planted errors
TWO_LANGUAGES = 0.4  # the share of the multilingual checker's claims that it reads as if in another language


@dataclass(frozen=True)
class _Training:
    train: Train
    model: Model  # where it runs
    selection: Selection
    start: About
    start_file: Path | None  # None from scratch
    passages: Passages
    seed: int


def train_head(config: Config, destination: Destination) -> Outcome:
    rows = read_rows(config.data, Reading.SUMMARIES, config.limit, draw=config.draw)
    read = [row for row in rows if isinstance(row, TextRow)]
    files = checker_files(SHIPPED)
    kind = next((kind for kind in files if read_about(files[kind]).backbone == config.train.model), None)
    selection = select(read, config.train.held_out, kind, is_adapting=config.train.start == "shipped")
    shipped = files[selection.kind]
    start = read_about(shipped)
    config = config.replace(
        train=with_defaults("tagger", config.train.replace(model=config.train.model or start.backbone))
    )
    train = config.train
    scan = scan_rows(config.data, Reading.SUMMARIES, config.limit, config.draw)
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
    training = _Training(train, config.model, selection, start, start_file, passages, config.seed)
    manifest = new_manifest("train tagger", config, inputs)
    with open_run(manifest, destination, config.tracking) as run:
        if not run.is_finished:
            run.finish(_run(training, run))
        outcome = run.track()
    remove_folder(destination.folder.path / CHECKPOINTS)
    return outcome


def _run(training: _Training, run: Run) -> dict[str, Any]:
    shown = {
        "held-out rows": training.selection.held_out,
        "rows that it learned from": training.selection.learned[: training.train.held_out],
    }
    before: dict[str, list[bool | None]] = {}
    if training.start_file:
        training, before = _before(training, shown, run)
    weights = _fit(training, run)
    checker = _starting(training)
    checker.network.take(weights)
    checker.network.compress()
    calibration, held_out_flags = _measure(training, checker, run)
    if before:
        held_out, learned = shown
        tagger = _tagger(training, replace(checker, calibration=calibration))
        after = {held_out: held_out_flags, learned: _flags(tagger, shown[learned], run, "measuring")}
        for name, rows in shown.items():
            was = _mistakes(rows, before[name])
            run.note(f"On {len(rows)} {name}: before, {was}; after, {_mistakes(rows, after[name])}.")
    selection = training.selection
    names = dict.fromkeys([*training.start.fitted_on, *(row.dataset for row in selection.learned), "planted errors"])
    about = replace(training.start, calibration=calibration, fitted_on=tuple(names))
    run.folder.write(file_name(selection.kind), lambda path: save_file(weights, path, about.as_metadata()))
    seen = TrainedOn.of((row.source for row in selection.learned), (row.source for row in selection.held_out))
    run.folder.write(TRAINED_ON_FILE, (seen.after(TrainedOn.read(SHIPPED)) if training.start_file else seen).save)
    return measure(StoredRun.unfinished(run.folder, run.manifest))


def _tagger(training: _Training, trained: Checker | None = None) -> GroundedTagger:
    """As the folder will tag: the other language's checker is the one that ships."""

    def load(kind: Kind) -> Checker:
        if trained and kind == training.selection.kind:
            return trained
        checker = Checker.read(training.model, checker_files(SHIPPED)[kind])
        checker.network.compress()
        return checker

    return GroundedTagger(load)


def _before(
    training: _Training, shown: dict[str, Sequence[TextRow]], run: Run
) -> tuple[_Training, dict[str, list[bool | None]]]:
    """What the tagger flags at the start. Where only a whole row is labelled wrong, it also says which sentence."""
    tagger = _tagger(training)
    flags = {name: _flags(tagger, rows, run, "measuring the start") for name, rows in shown.items()}
    rows = [row if any(claims_of_row(row)) else at_riskiest_sentence(tagger, row) for row in training.selection.learned]
    if guessed := sum(row is not given for row, given in zip(rows, training.selection.learned, strict=True)):
        run.note(f"{guessed} wrong rows do not say where. Their riskiest sentence was learned as the wrong one.")
    unread = {"cannot be read by the tagger": [row for row in rows if not any(claims_of_row(row))]}
    selection = replace(training.selection, learned=rows, not_learned=training.selection.not_learned | unread)
    return replace(training, selection=selection), flags


def _flags(tagger: GroundedTagger, rows: Sequence[TextRow], run: Run, activity: str) -> list[bool | None]:
    flags = []
    for done, row in enumerate(rows):
        run.progress.update(activity, done, len(rows))
        flags.append(Tagged.of(row, tagger.judge([row])[0], Cutoffs()).flagged)
    return flags


def _mistakes(rows: Sequence[TextRow], flags: Sequence[bool | None]) -> str:
    missed = sum(bool(row.faulty) and not flagged for row, flagged in zip(rows, flags, strict=True))
    alarms = sum(not row.faulty and bool(flagged) for row, flagged in zip(rows, flags, strict=True))
    return f"{missed} missed and {alarms} falsely flagged"


def _tell_not_learned(not_learned: dict[str, list[TextRow]], run: Run) -> None:
    listed = []
    for reason, rows in not_learned.items():
        listed += [{"id": row.id, "dataset": row.dataset, "position": row.position, "reason": reason} for row in rows]
        if rows:
            more = f" and others, in {NOT_LEARNED}" if len(rows) > NAMED_ROWS else ""
            run.note(f"Not learned: {len(rows)} rows {reason}: {', '.join(row.id for row in rows[:NAMED_ROWS])}{more}.")
    run.folder.write_json(NOT_LEARNED, {"format_version": 1, "rows": listed})


def _starting(training: _Training) -> Checker:
    if training.start_file:
        return Checker.read(training.model, training.start_file)
    return Checker.untrained(training.model, training.start.backbone, training.start.embedder)


def _fit(training: _Training, run: Run) -> dict[str, torch.Tensor]:
    """The weights as they are stored."""
    train = training.train
    assert train.epochs and train.learning_rate and train.batch_size
    torch.manual_seed(training.seed)
    checker = _starting(training)
    checker.network.compress_for_training()
    mixture = Mixture(training.selection.learned, training.passages, training.seed, train.batch_size)
    two_languages = TWO_LANGUAGES if training.selection.kind == "multilingual" else 0
    fitting = Fitting(checker, train.learning_rate, two_languages)
    checkpoint = run.folder.path / CHECKPOINT
    if checkpoint.exists():
        with checkpoint.open("rb") as file:
            state = torch.load(file, weights_only=True)
        check_version(str(checkpoint), state.get("format_version"), CHECKPOINT_VERSION)
        fitting.resume(state)
    steps = train.steps or math.ceil(train.epochs * mixture.steps_an_epoch)
    not_learned = training.selection.not_learned
    if training.start_file:
        steps, unseen = _covering(mixture, training.selection.learned, steps, is_fixed=bool(train.steps))
        not_learned = not_learned | {"have a sentence that was not reached in train.steps": unseen}
    _tell_not_learned(not_learned, run)
    while fitting.step < steps:
        run.progress.update("training", fitting.step, steps)
        fitting.learn(mixture.batch(fitting.step))
        if fitting.step % train.checkpoint_steps == 0 or fitting.step == steps:
            run.folder.write(CHECKPOINT, partial(torch.save, fitting.state() | {"format_version": CHECKPOINT_VERSION}))
    return {name: weight.half().cpu() for name, weight in fitting.mean.items()}


def _covering(mixture: Mixture, rows: Sequence[TextRow], steps: int, *, is_fixed: bool) -> tuple[int, list[TextRow]]:
    """At least `steps`, and as many as draw every labelled sentence; and the rows that those leave undrawn."""
    undrawn = {claim for row in rows for claim in claims_of_row(row)}
    step = 0
    while undrawn and not (is_fixed and step == steps):
        undrawn.difference_update(mixture.batch(step))
        step += 1
    return max(step, steps), [row for row in rows if not undrawn.isdisjoint(claims_of_row(row))]


def _measure(training: _Training, checker: Checker, run: Run) -> tuple[Calibration, list[bool | None]]:
    """Writes the held-out rows' table, and returns the calibration on them, and their flags."""
    selection = training.selection
    held_out = HeldOut(checker, selection.kind)
    for done, row in enumerate(selection.held_out):
        run.progress.update("measuring", done, len(selection.held_out))
        held_out.read(row)
    start = training.start.calibration
    calibration = held_out.calibration() or start
    judgements = held_out.judgements(start)
    if others := [row for row in selection.held_out if row not in judgements]:
        tagger = _tagger(training, replace(checker, calibration=calibration))
        judgements |= zip(others, tagger.judge(others), strict=True)
    values = [tagged_values(row, judgements[row], Cutoffs()) for row in selection.held_out]
    run.folder.write_batch(SUMMARIES, "held-out", tables.table_of(values, TAGGED))
    run.note(
        f"The figures are of {len(values)} held-out rows. It learned from draws of {len(selection.learned)} others."
    )
    return calibration, [row.get("flagged") for row in values]
