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
from inside_ray.data import ragtruth
from inside_ray.data.annotated import annotated_reader
from inside_ray.data.columns import header_names, holds_summaries
from inside_ray.data.files import find_files, read_file, suffix
from inside_ray.data.qa import own_question, standard_reader
from inside_ray.data.record import Record
from inside_ray.data.splits import dialogue_key, named_split, split_of
from inside_ray.data.summaries import own_summary
from inside_ray.errors import InsideRayError, first_line, unknown
from inside_ray.records import QARow, Split, SummaryRow

DEMO_QUESTIONS, DEMO_DIALOGUES = "demo-questions", "demo-dialogues"
_BUILT_IN = {DEMO_QUESTIONS: "questions.jsonl", DEMO_DIALOGUES: "dialogues.jsonl"}
AnyRow = QARow | SummaryRow


class Reading(Enum):
    """What a command takes a file's columns for."""

    ANY = auto()  # questions, or dialogues to summarise, as the columns show
    ANSWERS = auto()  # questions with an answer to check
    DIALOGUES = auto()  # sources, perhaps with a gold summary
    SUMMARIES = auto()  # sources with a text to check, which may be called `context` and `answer`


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
    "ragtruth": HubSet("wandb/RAGTruth-processed", None, "test"),
}
_OTHER_SPELLINGS = {"squadv2": "squad", "nqopen": "nq"}


def read_rows(data: Data, reading: Reading = Reading.ANY, limit: int | None = None) -> Iterator[AnyRow]:
    """The rows of every source, lazily; of each, the first `limit`."""
    sources = data.sources
    names = [PurePosixPath(redact(source).removesuffix(".gz")).stem or source for source in sources]
    others = (row for source in data.exclude for row in _source_rows(source, data, Reading.DIALOGUES))
    excluded = {dialogue_key(row.dialogue) for row in others if isinstance(row, SummaryRow)}

    def is_wanted(row: AnyRow) -> bool:
        if isinstance(row, QARow):
            return True
        in_part = not data.split or split_of(row) == data.split
        return in_part and not (excluded and dialogue_key(row.dialogue) in excluded)

    for source, name in zip(sources, names, strict=True):
        if sources.count(source) > 1:
            raise InsideRayError(f"{source} is given twice")
        dataset = name if names.count(name) == 1 else redact(source)
        wanted = (
            replace(row, dataset=dataset, position=position, id=row.id or str(position))
            for position, row in enumerate(_source_rows(source, data, reading))
            if is_wanted(row)
        )
        if (first := next(wanted, None)) is None:
            filtered = " that data.split and data.exclude allow" if data.split or excluded else ""
            raise InsideRayError(f"{source} has no rows{filtered}")
        yield from islice(chain([first], wanted), limit)


def _source_rows(source: str, data: Data, reading: Reading) -> Iterator[AnyRow]:
    for records, split, file in _tables(source, data):
        if (first := next(records, None)) is None:
            continue
        if ragtruth.is_source(first) and file != source:  # it is read with the responses beside it
            continue
        reader = _ragtruth_reader(first, file, data) or _reader(first, data.columns, reading)
        for record in chain([first], records):
            try:
                rows = list(reader(record))
            except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
                raise record.error(f"it does not have the layout of this data set ({error!r})") from error
            for row in rows:
                yield replace(row, split=row.split or split) if isinstance(row, SummaryRow) else row


def _tables(source: str, data: Data) -> Iterator[tuple[Iterator[Record], Split | None, str]]:
    """Each table behind a source, with the split that its name gives, and its file."""
    if source in _BUILT_IN:
        path = files("inside_ray.data") / "builtin" / _BUILT_IN[source]
        yield read_file(str(path), "utf-8", frozenset()), None, source
        return
    name, _, split = source.lower().replace("-", "").replace("_", "").partition(":")
    if hub := HUB_SETS.get(_OTHER_SPELLINGS.get(name, name)):
        yield _hub_records(hub, split or hub.split), named_split(split or hub.split), source
        return
    paths = find_files(source)
    if not paths and (suffix(source) or "/" in source):
        raise InsideRayError(f"no data file at {source}")
    if not paths:
        raise unknown("data set", source, [*HUB_SETS, *_BUILT_IN])
    for file in paths:
        yield (
            read_file(file, data.encoding, header_names(data.columns)),
            named_split(PurePosixPath(file).name),
            file,
        )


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


def _ragtruth_reader(first: Record, file: str, data: Data) -> Callable[[Record], Iterable[AnyRow]] | None:
    """Its responses are in one file, and their sources in another beside it."""
    if ragtruth.is_source(first):
        raise InsideRayError(f"{file} holds RAGTruth's sources alone. Give its {ragtruth.RESPONSES}, or their folder")
    if not ragtruth.is_response(first) or data.columns != Columns():
        return None
    beside = file.removesuffix(PurePosixPath(file).name) + ragtruth.SOURCES
    if not (found := find_files(beside) or find_files(f"{beside}.gz")):
        raise InsideRayError(f"{file} holds RAGTruth's responses, which need its {ragtruth.SOURCES} beside them")
    return partial(ragtruth.response_rows, ragtruth.sources_by_id(read_file(found[0], data.encoding, frozenset())))


def _reader(first: Record, columns: Columns, reading: Reading) -> Callable[[Record], Iterable[AnyRow]]:
    if reading is Reading.ANSWERS:
        return partial(own_question, columns=columns, answered=True)
    mapped = columns != Columns()
    if not mapped and (annotated := annotated_reader(first)):
        return annotated
    if not mapped and reading is Reading.ANY and (standard := standard_reader(first)):
        return standard
    if reading is not Reading.ANY or holds_summaries(first, columns):
        return partial(own_summary, columns=columns, summary_required=reading is Reading.SUMMARIES)
    return partial(own_question, columns=columns, answered=False)
