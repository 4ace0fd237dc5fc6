"""`train tagger train.recipe=head`: a head like the default tagger's, and a run of its cross-validated predictions.

It needs no Ray.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from inside_ray.components import MODEL_REVISION
from inside_ray.config.schema import Config, Model, Train
from inside_ray.data.readout import lines_of
from inside_ray.data.scan import scan_rows
from inside_ray.data.sources import Reading, read_rows
from inside_ray.data.splits import dialogue_key, split_of
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.run import Destination, Outcome, execute
from inside_ray.records import QARow, SummaryRow
from inside_ray.runs import tables
from inside_ray.runs.folder import CHECKPOINTS, SUMMARIES, new_manifest
from inside_ray.runs.run import Run
from inside_ray.runs.stored import StoredRun
from inside_ray.stores import file_digest, remove_folder
from inside_ray.taggers.grounded.file import HEAD_FILE, SHIPPED_HEAD, About, Marking, read_about
from inside_ray.taggers.grounded.head import MEMBERS, Head
from inside_ray.taggers.grounded.tagger import judgement_of
from inside_ray.taggers.judgement import Cutoffs
from inside_ray.taggers.readers.claims import ClaimReader
from inside_ray.tasks.registry import measure
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from inside_ray.text.claims import claims_of
from inside_ray.training.head.corpus import read_corpus
from inside_ray.training.head.fitting import fit_head
from inside_ray.training.head.marking import choose_marking
from inside_ray.training.head.passages import passage_rows
from inside_ray.training.head.records import record_rows
from inside_ray.training.head.sentences import with_spans
from inside_ray.training.head.states import KeptStates
from inside_ray.training.kinds import with_defaults


@dataclass(frozen=True)
class _Fitting:
    train: Train
    backbone: Model
    layers: tuple[int, ...]
    rows: Sequence[SummaryRow]  # as they were given
    planted: Sequence[SummaryRow]
    seed: int
    left_out: int
    start: About | None  # of the shipped head, where that is adapted


def train_head(config: Config, destination: Destination) -> Outcome:
    config = config.replace(train=with_defaults("tagger", config.train))
    train = config.train
    backbone = config.model.beside(str(train.model))
    info = describe_model(backbone)
    if info.config.get("model_type") != "deberta-v2":
        raise InsideRayError(f"the recipe head needs a DeBERTa-v3 NLI model; {backbone.name} is not")
    start = read_about(SHIPPED_HEAD) if train.start == "shipped" else None
    if start and (backbone.name != start.backbone or train.passages):
        raise InsideRayError("another --model, and train.passages, are for a new head: say train.start=scratch")
    read = [row for row in read_rows(config.data, Reading.SUMMARIES, config.limit) if isinstance(row, SummaryRow)]
    test = {dialogue_key(row.dialogue) for row in read if split_of(row) == "test"}
    rows = [row for row in read if dialogue_key(row.dialogue) not in test and _is_usable(row)]
    if len({dialogue_key(row.dialogue) for row in rows}) < MEMBERS:
        raise InsideRayError(
            f"no usable rows: a head needs labelled texts of {MEMBERS} sources, and takes none from a test part"
        )
    scan = scan_rows(config.data, Reading.SUMMARIES, config.limit)
    destination.say(lines_of(scan.readouts))
    inputs = {"data": scan.digest, MODEL_REVISION: info.revision}
    planted = [] if start else list(record_rows(train.planted, config.seed))
    if start:
        inputs["tagger's head"] = file_digest(SHIPPED_HEAD)
    if train.passages:
        passages = config.data.replace(sources=train.passages, exclude=(), split=None)
        questions = [row for row in read_rows(passages) if isinstance(row, QARow)]
        planted += passage_rows(questions, train.planted, config.seed)
        inputs["set of passages"] = scan_rows(passages).digest
    # The top eighth of an NLI model serves its one verdict, and the layers just below know most of single words.
    layers = tuple(sorted({max(info.layers * eighths // 8, 1) for eighths in (6, 7)}))
    fitting = _Fitting(train, backbone, layers, rows, planted, config.seed, len(read) - len(rows), start)
    outcome = execute(
        new_manifest("train tagger", config, inputs), destination, config.tracking, partial(_fit, fitting)
    )
    remove_folder(destination.folder.path / CHECKPOINTS)
    return outcome


def _is_usable(row: SummaryRow) -> bool:
    return bool(row.dialogue.strip() and claims_of(row.summary) and with_spans(row))


def _fit(fitting: _Fitting, run: Run) -> dict[str, Any]:
    train, rows = fitting.train, fitting.rows
    assert train.epochs and train.learning_rate and train.batch_size
    with tempfile.TemporaryDirectory() as scratch:
        home = run.folder.path / CHECKPOINTS if isinstance(run.folder.path, Path) else Path(scratch)
        reader = cache(partial(ClaimReader, fitting.backbone, fitting.layers))
        states = KeptStates(home / "head" / "states", fitting.backbone.name, reader)
        labelled = [*filter(None, map(with_spans, rows)), *fitting.planted]
        corpus = read_corpus(labelled, states, fitting.seed, partial(run.progress.update, "reading the sources"))
    run.progress.update("fitting", 0, 1)
    start = Head.read(SHIPPED_HEAD) if fitting.start else None
    head, predicted = fit_head(
        corpus.examples, train.epochs, train.learning_rate, train.batch_size, fitting.seed, start
    )
    usual = fitting.start or About(fitting.backbone.name, fitting.layers, Marking(), Marking(), ())
    # A set with corrections in place of spans holds edits that were made to mislead. Real texts are not like those.
    natural = {row.dataset for row in rows if row.spans} or {row.dataset for row in rows}
    dialogues = choose_marking(corpus, predicted, "dialogue", usual.dialogues, natural)
    others = choose_marking(corpus, predicted, "prose", usual.others, natural)
    fitted_on = tuple(dict.fromkeys([*usual.fitted_on, *(row.dataset for row in labelled)]))
    run.folder.write(
        HEAD_FILE, partial(head.save, About(fitting.backbone.name, fitting.layers, dialogues, others, fitted_on))
    )
    values = []
    for row, members in zip(rows, corpus.members, strict=False):  # the planted rows come after them
        own = {corpus.examples[at].labelled.text: predicted[at] for at in members}
        marking = dialogues if corpus.examples[members[0]].group == "dialogue" else others
        values.append(tagged_values(row, judgement_of(row, own, marking), Cutoffs()))
    run.folder.write_part(SUMMARIES, "held-out", tables.table_of(values, TAGGED))
    run.note(f"Each row was judged by fits without its source, in {MEMBERS} folds. The cutoffs were chosen on them.")
    if fitting.left_out:
        run.note(f"{fitting.left_out} rows were left out: they are in a test part, make no claim or have no labels.")
    return measure(StoredRun.unfinished(run.folder, run.manifest))
