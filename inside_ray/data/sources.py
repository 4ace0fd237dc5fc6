"""Turns what the user names with --data into numbered, typed rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from importlib.resources import files
from itertools import chain, islice
from pathlib import PurePosixPath

from inside_ray.config.schema import Columns, Data
from inside_ray.config.text import redact
from inside_ray.data import long_answers, ragtruth
from inside_ray.data.annotated import annotated_reader
from inside_ray.data.checks import check_limits, watched
from inside_ray.data.columns import (
    find_column,
    header_names,
    holds_summaries,
    named_columns,
    names_of,
    setting,
    with_nested,
)
from inside_ray.data.exams import CHOICES, with_exam_layout
from inside_ray.data.files import read_file, suffix
from inside_ray.data.folders import DataFile, find_files
from inside_ray.data.qa import standard_reader
from inside_ray.data.questions import own_question
from inside_ray.data.readout import Readout
from inside_ray.data.record import MAX_COLUMNS, Record
from inside_ray.data.splits import dialogue_key, named_split, split_of
from inside_ray.data.summaries import own_summary
from inside_ray.data.tables import FileOptions
from inside_ray.data.tools import (
    OwnReader,
    labels_are_spans,
    with_aggrefact_labels,
    with_deepeval_lists,
    with_halueval_labels,
)
from inside_ray.errors import InsideRayError, first_line, unknown
from inside_ray.records import QARow, Split, TextRow

DEMO_QUESTIONS, DEMO_DIALOGUES = "demo-questions", "demo-dialogues"
_BUILT_IN = {DEMO_QUESTIONS: "questions.jsonl", DEMO_DIALOGUES: "dialogues.jsonl"}
AnyRow = QARow | TextRow
Reader = Callable[[Record], Iterable[AnyRow]]
LABEL_SEARCH_ROWS = 1000


class Reading(Enum):
    """What a command takes a file's columns for."""

    ANY = auto()  # questions, or dialogues to summarise, as the columns show
    ANSWERS = auto()  # questions with an answer to check
    DIALOGUES = auto()  # sources, perhaps with a gold summary
    SUMMARIES = auto()  # sources with a text to check, which may be called `context` and `answer`


# `score` and `tag` have different words for the same columns, and each takes the other's.
_FOR_SUMMARIES = {"answer": "summary", "context": "dialogue", "references": "reference_summary"}
_SAME_ROLES = {
    Reading.ANY: {},
    Reading.ANSWERS: {other: role for role, other in _FOR_SUMMARIES.items()},
    Reading.DIALOGUES: _FOR_SUMMARIES,
    Reading.SUMMARIES: _FOR_SUMMARIES,
}
_ONLY_FOR_SCORE = ("answer", "correct", *long_answers.ROLES)


def preview_reading(data: Data) -> Reading:
    """As `eval` reads a file, unless a column is named that only `score` or `tag` has."""
    named = named_columns(data.columns)
    if named.keys().isdisjoint(_ONLY_FOR_SCORE):
        return Reading.ANY
    return Reading.SUMMARIES if "dialogue" in named else Reading.ANSWERS


@dataclass(frozen=True)
class HubSet:
    path: str
    config: str | None
    split: str


HUB_SETS = {
    "coqa": HubSet("stanfordnlp/coqa", None, "validation"),
    "squad": HubSet("rajpurkar/squad_v2", None, "validation"),
    "nq": HubSet("google-research-datasets/nq_open", None, "validation"),
    "triviaqa": HubSet("mandarjoshi/trivia_qa", "rc.nocontext", "validation"),
    "truthfulqa": HubSet("truthfulqa/truthful_qa", "generation", "validation"),
    "samsum": HubSet("knkarthick/samsum", None, "test"),
    "wikibio": HubSet("potsawee/wiki_bio_gpt3_hallucination", None, "evaluation"),
    "ragtruth": HubSet("wandb/RAGTruth-processed", None, "test"),
}
_OTHER_SPELLINGS = {"squadv2": "squad", "nqopen": "nq"}


def read_rows(
    data: Data, reading: Reading = Reading.ANY, limit: int | None = None, readouts: list[Readout] | None = None
) -> Iterator[AnyRow]:
    """The rows of every source, lazily; of each, the first `limit`. `readouts` gains one as each source is opened."""
    sources, readouts = data.sources, [] if readouts is None else readouts
    names = [PurePosixPath(redact(source).removesuffix(".gz")).stem or source for source in sources]
    others = (row for source in data.exclude for row in _source_rows(source, data, Reading.DIALOGUES, Readout()))
    excluded = {dialogue_key(row.source) for row in others if isinstance(row, TextRow)}

    def is_wanted(row: AnyRow) -> bool:
        if isinstance(row, QARow):
            return True
        in_part = not data.split or split_of(row) == data.split
        return in_part and not (excluded and dialogue_key(row.source) in excluded)

    for source, name in zip(sources, names, strict=True):
        if sources.count(source) > 1:
            raise InsideRayError(f"{source} is given twice")
        dataset = name if names.count(name) == 1 else redact(source)
        readouts.append(readout := Readout(redact(source)))
        wanted = (
            replace(row, dataset=dataset, position=position, id=row.id or str(position))
            for position, row in enumerate(_source_rows(source, data, reading, readout))
            if is_wanted(row)
        )
        if (first := next(wanted, None)) is None:
            filtered = " that data.split and data.exclude allow" if data.split or excluded else ""
            raise InsideRayError(f"{source} has no rows{filtered}")
        yield from watched(islice(chain([first], wanted), limit), readout, given_texts=reading is Reading.SUMMARIES)
        if len({name for readout in readouts for name in readout.carried}) > MAX_COLUMNS:
            raise InsideRayError(f"with {source}, the data is past the limit of {MAX_COLUMNS:,} columns")
    _refuse_unread(data.columns, reading, readouts)


def _refuse_unread(columns: Columns, reading: Reading, readouts: list[Readout]) -> None:
    """Else the command would go on with some other column, or with none."""
    named, used = named_columns(columns), {key for readout in readouts for key in readout.used}
    for role, key in named.items():
        if key in used or not readouts:
            continue
        if (same := _SAME_ROLES[reading].get(role)) in named:
            raise InsideRayError(f"data.columns.{role} and data.columns.{same} name the same thing here. Give one")
        readers = {"answer": "`score` and `tag`", "reference_summary": "summaries"}
        use = readers.get(role, "`score`" if role in _ONLY_FOR_SCORE else "questions")
        raise InsideRayError(f"{setting(role, key)} is for {use}, and would not be read here. Leave it out")


def _source_rows(source: str, data: Data, reading: Reading, readout: Readout) -> Iterator[AnyRow]:
    for table, split, file in _tables(source, FileOptions(data, header_names(data.columns), readout)):
        records = (Record(record.where, record.values, data.lists, readout) for record in table)
        if not (top := _top(records)):
            continue
        if ragtruth.is_source(top[0]) and file != source:  # it is read with the responses beside it
            continue
        layout, reader = _ragtruth_reader(top[0], file, data) or _reader(top, data.columns, reading)
        readout.layout = layout or readout.layout
        for record in chain(top, records):
            try:
                rows = list(reader(record))
                for row in rows if layout else ():
                    check_limits(row, record)
            except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
                raise record.error(f"it does not have the layout of {layout or 'a row'} ({error!r:.200})") from error
            except RecursionError as error:
                raise record.error("it is nested too deeply") from error
            for row in rows:
                yield replace(row, split=row.split or split) if isinstance(row, TextRow) else row


def _top(records: Iterator[Record]) -> list[Record]:
    """The first record, and as many more as it takes to see what an empty column `labels` is for.

    Where there are choices, many: `2` may be the right one's number or its text.
    """
    top = []
    for record in islice(records, LABEL_SEARCH_ROWS):
        top.append(record)
        is_open = record.has("labels") and record.values["labels"] in (None, "", "[]", [])
        if not is_open and not any(map(record.has, CHOICES)):
            break
    return top


def _tables(source: str, options: FileOptions) -> Iterator[tuple[Iterator[Record], Split | None, str]]:
    """Each table behind a source, with the split that its name gives, and its file."""
    if source in _BUILT_IN:
        path = files("inside_ray.data") / "builtin" / _BUILT_IN[source]
        yield read_file(str(path), FileOptions()), None, source
        return
    name, _, split = source.lower().replace("-", "").replace("_", "").partition(":")
    if hub := HUB_SETS.get(_OTHER_SPELLINGS.get(name, name)):
        yield _hub_records(hub, split or hub.split), named_split(split or hub.split), source
        return
    paths = find_files(source, options.readout)
    if not paths and (suffix(source) or "/" in source):
        raise InsideRayError(f"no data file at {source}")
    if not paths:
        raise unknown("data set", source, [*HUB_SETS, *_BUILT_IN])
    for file in paths:
        split_name = named_split(PurePosixPath(file.path).name) or named_split(" ".join(file.folders))
        yield _file_records(file, options), split_name, file.path


def _file_records(file: DataFile, options: FileOptions) -> Iterator[Record]:
    partition = Record.of(file.path, file.partition).values
    for record in read_file(file.path, options):
        yield replace(record, values=partition | record.values) if partition else record


def _hub_records(hub: HubSet, split: str) -> Iterator[Record]:
    import datasets

    try:
        rows = datasets.load_dataset(hub.path, hub.config, split=split)
    except Exception as error:  # the hub's client and its HTTP library each raise their own kinds
        raise InsideRayError(
            f"cannot load {hub.path} from the hub ({first_line(error)}). Give its file with --data instead"
        ) from error
    for number, row in enumerate(rows, 1):
        yield Record.of(f"{hub.path}, row {number}", row.items())


def _ragtruth_reader(first: Record, file: str, data: Data) -> tuple[str, Reader] | None:
    """Its responses are in one file, and their sources in another beside it."""
    if ragtruth.is_source(first):
        raise InsideRayError(f"{file} holds RAGTruth's sources alone. Give its {ragtruth.RESPONSES}, or their folder")
    if not ragtruth.is_response(first) or data.columns != Columns():
        return None
    beside = file.removesuffix(PurePosixPath(file).name) + ragtruth.SOURCES
    if not (found := find_files(beside, Readout()) or find_files(f"{beside}.gz", Readout())):
        raise InsideRayError(f"{file} holds RAGTruth's responses, which need its {ragtruth.SOURCES} beside them")
    sources = ragtruth.sources_by_id(read_file(found[0].path, FileOptions(data)))
    return "RAGTruth", partial(ragtruth.response_rows, sources)


def _reader(top: list[Record], columns: Columns, reading: Reading) -> tuple[str | None, Reader]:
    """With the name of the public set, where the file has the layout of one. A named column makes it a user's own."""
    first, typed = top[0], named_columns(columns)
    same = _SAME_ROLES[reading]
    named = {same[role]: key for role, key in typed.items() if role in same}
    named |= {role: key for role, key in typed.items() if role not in same}
    if not named and reading is not Reading.ANSWERS and (annotated := annotated_reader(first)):
        return annotated
    if not named and reading is Reading.ANY and (standard := standard_reader(first)):
        return standard
    if not named and long_answers.is_wikibio(first):
        if reading not in (Reading.ANSWERS, Reading.ANY):
            raise InsideRayError(f"{first.where} has the layout of WikiBio, which is for `inside-ray score`")
        return "WikiBio", long_answers.wikibio_rows
    nested = [with_nested(record, named) for record in top]
    first = nested[0]
    span_labels = reading is not Reading.ANSWERS and labels_are_spans(top)
    labelled_texts = span_labels and "question" not in named and find_column(first, "question", {}) in (None, "prompt")
    read: OwnReader
    if reading is Reading.ANSWERS:
        read = with_exam_layout(partial(own_question, answered=True), nested, named, answered=True)
        read = with_halueval_labels(read, first, named, "answer")
    elif reading is Reading.SUMMARIES:
        read = partial(own_summary, summary_required=True, span_labels=span_labels)
        read = with_aggrefact_labels(with_halueval_labels(read, first, named, "summary"), first)
    elif reading is Reading.DIALOGUES or labelled_texts or holds_summaries(first, named):
        read = partial(own_summary, summary_required=False, span_labels=span_labels)
        read = with_aggrefact_labels(read, first)
    else:
        read = with_exam_layout(partial(own_question, answered=False), nested, named, answered=False)
        texts = list(filter(first.has, names_of("summary")))
        if texts and any(map(first.has, names_of("dialogue"))):
            first.readout.other_reading = (
                f"Or, if it has sources and their summaries, say {setting('summary', texts[0])}"
            )
    return None, lambda record: read(with_deepeval_lists(with_nested(record, named)), named)
