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
from inside_ray.data.splits import source_key, split_of, training_parts
from inside_ray.errors import InsideRayError, check_version
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.open_run import Destination, Outcome, open_run
from inside_ray.records import QARow, TextRow, Unscored
from inside_ray.results import Tagged
from inside_ray.runs import tables
from inside_ray.runs.folder import CHECKPOINTS, SUMMARIES, new_manifest
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import file_digest, remove_folder
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.tagger import Checked, GroundedTagger, judgement_of
from inside_ray.taggers.grounded.weights import SHIPPED, About, Calibration, Kind, checker_files, file_name, read_about
from inside_ray.taggers.judgement import Cutoffs, Judgement
from inside_ray.taggers.trained_on import TRAINED_ON_FILE, TrainedOn
from inside_ray.tasks.registry import measure
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from inside_ray.text.context import Claim, claims_in
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.training.grounded.calibrating import HeldRow, calibration_on
from inside_ray.training.grounded.examples import claims_of_row, spans_of
from inside_ray.training.grounded.fitting import Fitting
from inside_ray.training.grounded.mixture import Mixture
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
    kind: Kind
    start: About
    start_file: Path | None  # None from scratch
    rows: Sequence[TextRow]
    held_out: Sequence[TextRow]
    passages: Passages
    seed: int
    left_out: dict[str, list[TextRow]]  # by reason


def train_head(config: Config, destination: Destination) -> Outcome:
    read = [row for row in read_rows(config.data, Reading.SUMMARIES, config.limit) if isinstance(row, TextRow)]
    is_adapting = config.train.start == "shipped"
    left_out: dict[str, list[TextRow]] = {}
    usable = []
    for row in read:
        if reason := _why_unusable(row, is_adapting):
            left_out.setdefault(reason, []).append(row)
        elif is_adapting and row.split is None and split_of(row) == "test":
            usable.append(replace(row, split="train"))  # a user who names no test part has no use for one
        else:
            usable.append(row)
    rows, held_out = training_parts(usable, config.train.held_out)
    if not rows or not held_out:
        raise InsideRayError(
            "no usable rows: the tagger needs labelled texts of two sources or more, and takes none from a test part"
        )
    left_out["are held out, to measure on and to set the threshold"] = held_out
    left_out["have the source of a test or validation row"] = _others(usable, [*rows, *held_out])
    kind = _kind(config.train, rows)
    if is_adapting and (own := [row for row in rows if _kind_for(row) == kind]):
        left_out[f"are not for the {kind} weights, so adapt on them apart"] = _others(rows, own)
        rows = own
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
    training = _Training(train, config.model, kind, start, start_file, rows, held_out, passages, config.seed, left_out)
    manifest = new_manifest("train tagger", config, inputs)
    with open_run(manifest, destination, config.tracking) as run:
        if not run.is_finished:
            run.finish(_run(training, run))
        outcome = run.track()
    remove_folder(destination.folder.path / CHECKPOINTS)
    return outcome


def _why_unusable(row: TextRow, is_adapting: bool) -> str | None:
    if row.unreadable:
        return "have a part that cannot be read"
    if not row.source.strip():
        return "have no source"
    if any(claims_of_row(row)):
        return None
    if row.faulty is None:
        return "have no label"
    is_wrong_somewhere = row.faulty and spans_of(row) is None
    if not (is_wrong_somewhere and any(claim.text for claim in claims_in(row.text, row.question))):
        return "have no claim that their label is about"
    return None if is_adapting else "do not say which sentence is wrong"


def _others(rows: Sequence[TextRow], taken: Sequence[TextRow]) -> list[TextRow]:
    identities = {(row.dataset, row.position) for row in taken}
    return [row for row in rows if (row.dataset, row.position) not in identities]


def _kind_for(row: TextRow) -> Kind:
    """The checker that reads it."""
    texts = [row.text, *filter(str.strip, row.passages)]
    return "english" if {language_of(text) for text in texts} == {ENGLISH} else "multilingual"


def _kind(train: Train, rows: Sequence[TextRow]) -> Kind:
    if train.model == read_about(checker_files(SHIPPED)["multilingual"]).backbone:
        return "multilingual"
    english = sum(_kind_for(row) == "english" for row in rows)
    return "english" if 2 * english >= len(rows) else "multilingual"


def _run(training: _Training, run: Run) -> dict[str, Any]:
    shown = {"held-out rows": training.held_out, "rows that it learned from": training.rows[: training.train.held_out]}
    before: dict[str, list[bool | None]] = {}
    if training.start_file:
        training, before = _before(training, shown, run)
    checker = _fit(training, run)
    weights = {name: weight.detach().half().cpu() for name, weight in checker.network.own_weights().items()}
    checker.network.compress()
    calibration, held_out_flags = _measure(training, checker, run)
    if before:
        held_out, learned = shown
        tagger = _tagger(training, replace(checker, calibration=calibration))
        after = {held_out: held_out_flags, learned: _flags(tagger, shown[learned], run, "measuring")}
        for name, rows in shown.items():
            was = _mistakes(rows, before[name])
            run.note(f"On {len(rows)} {name}: before, {was}; after, {_mistakes(rows, after[name])}.")
    names = dict.fromkeys([*training.start.fitted_on, *(row.dataset for row in training.rows), "planted errors"])
    about = replace(training.start, calibration=calibration, fitted_on=tuple(names))
    run.folder.write(file_name(training.kind), lambda path: save_file(weights, path, about.as_metadata()))
    seen = TrainedOn.of((row.source for row in training.rows), (row.source for row in training.held_out))
    run.folder.write(TRAINED_ON_FILE, (seen.after(TrainedOn.read(SHIPPED)) if training.start_file else seen).save)
    return measure(StoredRun.unfinished(run.folder, run.manifest))


def _tagger(training: _Training, trained: Checker | None = None) -> GroundedTagger:
    """As the folder will tag: the other language's checker is the one that ships."""

    def load(kind: Kind) -> Checker:
        if trained and kind == training.kind:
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
    rows = [row if any(claims_of_row(row)) else _at_riskiest_sentence(tagger, row) for row in training.rows]
    if guessed := sum(row is not given for row, given in zip(rows, training.rows, strict=True)):
        run.note(f"{guessed} wrong rows do not say where. Their riskiest sentence was learned as the wrong one.")
    unread = {"cannot be read by the tagger": [row for row in rows if not any(claims_of_row(row))]}
    return replace(training, rows=rows, left_out=training.left_out | unread), flags


def _at_riskiest_sentence(tagger: GroundedTagger, row: TextRow) -> TextRow:
    """As in multiple-instance learning. Its other sentences are cut, as nothing says that they are right."""
    claims = [claim for claim in claims_in(row.text, row.question) if claim.text]
    results = zip(claims, tagger.check(row.passages, claims), strict=True)
    risks = {claim.text: result.probability for claim, result in results if isinstance(result, Checked)}
    return replace(row, text=max(risks, key=risks.__getitem__)) if risks else row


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


def _tell_left_out(left_out: dict[str, list[TextRow]], run: Run) -> None:
    listed = []
    for reason, rows in left_out.items():
        listed += [{"id": row.id, "dataset": row.dataset, "position": row.position, "reason": reason} for row in rows]
        if rows:
            more = f" and others, in {NOT_LEARNED}" if len(rows) > NAMED_ROWS else ""
            run.note(f"Not learned: {len(rows)} rows {reason}: {', '.join(row.id for row in rows[:NAMED_ROWS])}{more}.")
    run.folder.write_json(NOT_LEARNED, {"format_version": 1, "rows": listed})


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
    left_out = training.left_out
    if training.start_file:
        steps, unseen = _covering(mixture, training.rows, steps, is_fixed=bool(train.steps))
        left_out = left_out | {"have a sentence that was not reached in train.steps": unseen}
    _tell_left_out(left_out, run)
    while fitting.step < steps:
        run.progress.update("training", fitting.step, steps)
        fitting.learn(mixture.batch(fitting.step))
        if fitting.step % train.checkpoint_steps == 0 or fitting.step == steps:
            run.folder.write(CHECKPOINT, partial(torch.save, fitting.state() | {"format_version": CHECKPOINT_VERSION}))
    checker.network.take(fitting.mean)
    return checker


def _covering(mixture: Mixture, rows: Sequence[TextRow], steps: int, *, is_fixed: bool) -> tuple[int, list[TextRow]]:
    """At least `steps`, and as many as draw every labelled sentence; and the rows that those leave undrawn."""
    undrawn = {claim for row in rows for claim in claims_of_row(row)}
    step = 0
    while undrawn and not (is_fixed and step == steps):
        undrawn.difference_update(mixture.batch(step))
        step += 1
    return max(step, steps), [row for row in rows if not undrawn.isdisjoint(claims_of_row(row))]


def _measure(training: _Training, checker: Checker, run: Run) -> tuple[Calibration, list[bool | None]]:
    """Writes the held-out rows' table, and returns their flags and the calibration on all of them.

    A row's own flag comes from the calibration on the other half of the sources, or from the
    checker of its own language, if that is the other one. The multilingual one reads English too,
    so it is calibrated on all.
    """
    reader = GroundedTagger(lambda kind: checker)
    held: dict[int, HeldRow] = {}
    results: dict[int, dict[Claim, Checked | Unscored]] = {}
    for at, row in enumerate(training.held_out):
        run.progress.update("measuring", at, len(training.held_out))
        if training.kind in ("multilingual", _kind_for(row)):
            said = [claim for claim in claims_in(row.text, row.question) if claim.text]
            titles = tuple(origin.title for origin in row.origins)
            results[at] = dict(zip(said, reader.check(row.passages, said, titles), strict=True))
            checked = {claim: result for claim, result in results[at].items() if isinstance(result, Checked)}
            labels = {labelled.claim: labelled.is_wrong for labelled in claims_of_row(row)}
            held[at] = HeldRow(row, [result.reading for result in checked.values()], list(map(labels.get, checked)))
    halves = [int(source_key(row.source)[-1], 16) % 2 for row in training.held_out]
    start = training.start.calibration
    without = [calibration_on([held[at] for at in held if halves[at] != half]) or start for half in (0, 1)]
    calibration = calibration_on(list(held.values())) or start
    has_others = any(_kind_for(row) != training.kind for row in training.held_out)
    tagger = _tagger(training, replace(checker, calibration=calibration)) if has_others else reader
    values = []
    for at, row in enumerate(training.held_out):
        judgement: Judgement | Unscored
        if _kind_for(row) == training.kind:
            claims = claims_in(row.text, row.question)
            judged = [_recalibrated(results[at].get(claim), without[halves[at]]) for claim in claims]
            judgement = judgement_of(row, claims, judged)
        else:
            (judgement,) = tagger.judge([row])
        values.append(tagged_values(row, judgement, Cutoffs()))
    run.folder.write_batch(SUMMARIES, "held-out", tables.table_of(values, TAGGED))
    run.note(f"The figures are of {len(values)} held-out rows. It learned from draws of {len(training.rows)} others.")
    return calibration, [row.get("flagged") for row in values]


def _recalibrated(result: Checked | Unscored | None, calibration: Calibration) -> Checked | Unscored | None:
    if not isinstance(result, Checked):
        return result
    probability = result.reading.probability(calibration)
    return result._replace(probability=probability, flagged=probability >= calibration.threshold)
