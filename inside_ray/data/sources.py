"""Turns what the user names with --data into numbered, typed rows."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import PurePosixPath

from inside_ray.config.schema import Columns, Data, Draw
from inside_ray.config.text import redact
from inside_ray.data import long_answers
from inside_ray.data.columns import header_names, named_columns, names_of, setting, setting_name
from inside_ray.data.draw import drawn_positions
from inside_ray.data.files import read_file, suffix
from inside_ray.data.folders import find_files
from inside_ray.data.labels import LABEL_COLUMNS
from inside_ray.data.layouts import Reading, table_rows
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.ragtruth import TASK
from inside_ray.data.readout import Readout
from inside_ray.data.record import MAX_COLUMNS, AnyRow, Record
from inside_ray.data.splits import named_split, source_key, split_of
from inside_ray.errors import InsideRayError, first_line, unknown
from inside_ray.records import QARow, Split, TextRow

Table = Callable[[FileOptions], Iterable[Record]]  # it reads a file anew each time
DEMO_QUESTIONS = "demo-questions"
DEMO_DIALOGUES = "demo-dialogues"
_BUILT_IN = {DEMO_QUESTIONS: "questions.jsonl", DEMO_DIALOGUES: "dialogues.jsonl"}

# `score` and `tag` have different words for the same columns, and each takes the other's.
_FOR_TEXTS = {"answer": "text", "context": "source", "references": "reference_summary"}
_SAME_ROLES = {
    Reading.ANY: {},
    Reading.ANSWERS: {other: role for role, other in _FOR_TEXTS.items()},
    Reading.DIALOGUES: _FOR_TEXTS,
    Reading.SUMMARIES: _FOR_TEXTS,
}
_ONLY_FOR_SCORE = ("answer", "correct", *long_answers.ROLES)


@dataclass(frozen=True)
class HubSet:
    path: str
    config: str | None
    split: str
    tasks: tuple[str, ...] = ()  # several configs, in place of one
    file: str | None = None  # the address of a set that the hub lacks; `path` is then its format


_FAITHBENCH = (
    "https://raw.githubusercontent.com/vectara/FaithBench/023b72b2996f448eed9d25c882ad130679796ec2/FaithBench.csv"
)
HUB_SETS = {
    "coqa": HubSet("stanfordnlp/coqa", None, "validation"),
    "squad": HubSet("rajpurkar/squad_v2", None, "validation"),
    "nq": HubSet("google-research-datasets/nq_open", None, "validation"),
    "triviaqa": HubSet("mandarjoshi/trivia_qa", "rc.nocontext", "validation"),
    "truthfulqa": HubSet("truthfulqa/truthful_qa", "generation", "validation"),
    "samsum": HubSet("knkarthick/samsum", None, "test"),
    "wikibio": HubSet("potsawee/wiki_bio_gpt3_hallucination", None, "evaluation"),
    "ragtruth": HubSet("wandb/RAGTruth-processed", None, "test"),
    "gsm8k": HubSet("openai/gsm8k", "main", "test"),
    "mmlu": HubSet("cais/mmlu", "all", "test"),
    "simpleqa": HubSet("basicv8vc/SimpleQA", None, "test"),
    "halueval": HubSet("pminervini/HaluEval", None, "data", tasks=("qa", "dialogue", "summarization")),
    "llm-aggrefact": HubSet("lytang/LLM-AggreFact", None, "test"),
    "faithbench": HubSet("csv", None, "test", file=_FAITHBENCH),
}
_OTHER_SPELLINGS = {"squadv2": "squad", "nqopen": "nq", "llmaggrefact": "llm-aggrefact"}


def read_rows(
    data: Data,
    reading: Reading = Reading.ANY,
    limit: int | None = None,
    readouts: list[Readout] | None = None,
    *,
    draw: Draw | None = None,
) -> Iterator[AnyRow]:
    """The first `limit` rows of every source, or of its `draw`, lazily.

    `readouts` gains one as each source is opened.
    """
    readouts = [] if readouts is None else readouts
    names = [PurePosixPath(redact(source).removesuffix(".gz")).stem or source for source in data.sources]
    others = (row for source in data.exclude for row in _source_rows(source, data, Reading.DIALOGUES, Readout()))
    excluded = {source_key(row.source) for row in others if isinstance(row, TextRow)}

    def allowed(source: str, readout: Readout) -> Iterator[tuple[int, AnyRow]]:
        rows = enumerate(_source_rows(source, data, reading, readout))
        return ((position, row) for position, row in rows if _is_wanted(row, data.split, excluded))

    for source, name in zip(data.sources, names, strict=True):
        if data.sources.count(source) > 1:
            raise InsideRayError(f"{source} is given twice")
        dataset = name if names.count(name) == 1 else redact(source)
        readout = Readout(redact(source))
        readouts.append(readout)
        wanted = allowed(source, readout)
        if draw:
            first_pass = Readout()
            drawn = drawn_positions(allowed(source, first_pass), draw, first_pass)
            readout.drawn = f"{len(drawn):,} rows drawn with the seed {draw.seed}"
            wanted = filter(partial(_is_among, drawn), wanted)
        count = measurable = 0
        for position, row in itertools.islice(wanted, limit):
            count += 1
            if row.unreadable:
                readout.warn("unreadable", f"{readout.source}, id {row.id or position}, is unscored: {row.unreadable}")
            measurable += _is_measurable(row, reading)
            readout.carried.update((column, None) for column, _ in row.extra)
            if len(readout.carried) > MAX_COLUMNS:
                raise InsideRayError(f"{readout.source} is past the limit of {MAX_COLUMNS:,} columns")
            yield replace(row, dataset=dataset, position=position, id=row.id or str(position))
        if not count:
            filtered = " that data.split and data.exclude allow" if data.split or excluded else ""
            raise InsideRayError(f"{source} has no rows{filtered}")
        if measurable < count:
            _warn_of_no_gold(readout, row, reading, count - measurable, count)
        if len({column for readout in readouts for column in readout.carried}) > MAX_COLUMNS:
            raise InsideRayError(f"with {source}, the data is past the limit of {MAX_COLUMNS:,} columns")
    _refuse_unread(data.columns, reading, readouts)


def preview_reading(data: Data) -> Reading:
    """As `eval` reads a file, unless a column is named that only `score` or `tag` has."""
    named = named_columns(data.columns)
    if named.keys().isdisjoint(_ONLY_FOR_SCORE):
        return Reading.ANY
    return Reading.SUMMARIES if "source" in named else Reading.ANSWERS


def _source_rows(source: str, data: Data, reading: Reading, readout: Readout) -> Iterator[AnyRow]:
    typed = named_columns(data.columns)
    same = _SAME_ROLES[reading]
    named = {same[role]: key for role, key in typed.items() if role in same}
    named |= {role: key for role, key in typed.items() if role not in same}

    def records(table: Table, readings: Iterator[int]) -> Iterator[Record]:
        own = Readout() if next(readings) else readout  # a second reading warns of nothing again
        options = FileOptions(data, header_names(data.columns), own)
        return (Record(record.where, record.values, data.lists, own, named) for record in table(options))

    for file, table, split in _tables(source, readout):
        for row in table_rows(partial(records, table, itertools.count()), file, data, reading):
            yield replace(row, split=row.split or split) if isinstance(row, TextRow) else row


def _tables(source: str, readout: Readout) -> Iterator[tuple[str, Table, Split | None]]:
    """Each file behind a source, its records, and the split that its name gives."""
    if source in _BUILT_IN:
        path = files("inside_ray.data") / "builtin" / _BUILT_IN[source]
        yield source, lambda _: read_file(str(path), FileOptions()), None
        return
    name, _, part = source.lower().partition(":")
    name = name.replace("-", "").replace("_", "")
    if hub := HUB_SETS.get(_OTHER_SPELLINGS.get(name, name)):
        if os.path.isdir(source):
            readout.warn("name", f"{source} is taken for the public set. For your folder, say ./{source}")
        if not hub.tasks:
            yield source, lambda _: _hub_records(hub, part or hub.split), named_split(part or hub.split)
        elif part and part not in hub.tasks:
            raise unknown(f"task of {name}:", part, hub.tasks)
        else:
            yield from ((source, partial(_task_records, hub, task), None) for task in hub.tasks if part in ("", task))
        return
    data_files = find_files(source, readout)
    if not data_files and (suffix(source) or "/" in source):
        raise InsideRayError(f"no data file at {source}")
    if not data_files:
        raise unknown("data set", source, [*HUB_SETS, *_BUILT_IN])
    for file in data_files:
        yield file.path, file.records, file.split


def _hub_records(hub: HubSet, split: str) -> Iterator[Record]:
    import datasets

    data_files = {hub.split: hub.file} if hub.file else None
    try:
        rows = datasets.load_dataset(hub.path, hub.config, split=split, data_files=data_files)
    except Exception as error:  # the hub's client and its HTTP library each raise their own kinds
        problem = f"cannot load {hub.file or f'{hub.path} from the hub'} ({first_line(error)})"
        raise InsideRayError(f"{problem}. Give its file with --data instead") from error
    for number, row in enumerate(rows, 1):
        yield Record.of(f"{hub.file or hub.path}, row {number}", row.items())


def _task_records(hub: HubSet, task: str, _: FileOptions) -> Iterator[Record]:
    for number, record in enumerate(_hub_records(replace(hub, config=task), hub.split)):
        yield record.with_values({"id": f"{task}-{number}", TASK: task})


def _is_wanted(row: AnyRow, split: str | None, excluded: set[str]) -> bool:
    if isinstance(row, QARow):
        return True
    if split and split_of(row) != split:
        return False
    return not excluded or source_key(row.source) not in excluded


def _is_among(positions: set[int], numbered: tuple[int, AnyRow]) -> bool:
    return numbered[0] in positions


def _is_measurable(row: AnyRow, reading: Reading) -> bool:
    if isinstance(row, QARow):
        return bool(row.references) or row.correct is not None or row.sentence_labels is not None
    if reading is Reading.SUMMARIES:
        return row.faulty is not None or row.missing is not None
    return bool(row.reference or row.text.strip())


def _warn_of_no_gold(readout: Readout, last: AnyRow, reading: Reading, lacking: int, count: int) -> None:
    """Says which metrics it costs that rows have nothing to be measured against."""
    if isinstance(last, QARow):
        role, gold, metrics = "references", "references", "accuracy or AUROC"
    elif reading is Reading.SUMMARIES:
        role, gold, metrics = None, "labels", "F1 or AUROC"
    else:
        role, gold, metrics = "reference_summary", "reference summary", "ROUGE"
    if lacking < count:
        some = f"{lacking:,} of the {count:,} rows of {readout.source}"
        readout.warn(gold, f"{some} have no {gold}, and are left out of any {metrics}")
        return
    warning = f"{readout.source} has no {gold}, so there will be no {metrics}"
    unused = set(readout.only_carried).difference(names_of("answer"))
    texts = [name for name, text in last.extra if name in unused and _is_plain_text(text)]
    if texts and role and role not in readout.roles and not readout.layout:
        warning += f". If a column holds them, name it, as in {setting(role, texts[0])}"
    readout.warn(gold, warning)


def _is_plain_text(cell: str) -> bool:
    return bool(cell.strip()) and not cell.startswith(("{", "[{", "[["))


def _refuse_unread(columns: Columns, reading: Reading, readouts: list[Readout]) -> None:
    """Else the command would go on with some other column than the named one, or with none."""
    named = named_columns(columns)
    used = {key for readout in readouts for key in readout.used}
    for role, key in named.items():
        if key in used or not readouts:
            continue
        if (same := _SAME_ROLES[reading].get(role, "")) in named:
            both = f"data.columns.{setting_name(role)} and data.columns.{setting_name(same)}"
            raise InsideRayError(f"{both} name the same thing here. Give one")
        if role in LABEL_COLUMNS and reading in (Reading.ANSWERS, Reading.SUMMARIES):
            raise InsideRayError(f"no row has the column {key!r}, which data.columns.{role} names")
        readers = dict.fromkeys(("answer", *LABEL_COLUMNS), "`score` and `tag`") | {"reference_summary": "summaries"}
        use = readers.get(role, "`score`" if role in _ONLY_FOR_SCORE else "questions")
        raise InsideRayError(f"{setting(role, key)} is for {use}, and would not be read here. Leave it out")
