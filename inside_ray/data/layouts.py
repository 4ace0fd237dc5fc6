"""Which reader makes rows of a table's records: a public set's, or that of a user's own file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import chain, islice

from inside_ray.config.schema import Data
from inside_ray.data import long_answers, mmlu, ragtruth, tools
from inside_ray.data.columns import find_column, holds_summaries, names_of, setting, with_nested
from inside_ray.data.exams import CHOICES, with_exam_layout
from inside_ray.data.labelled_sets import labelled_set_reader
from inside_ray.data.question_sets import question_set_reader
from inside_ray.data.questions import own_question
from inside_ray.data.record import MAX_LIST_ITEMS, AnyRow, Reader, Record
from inside_ray.data.summaries import own_text
from inside_ray.data.traces import conversation_records
from inside_ray.data.turns import TurnReader
from inside_ray.errors import InsideRayError
from inside_ray.records import QARow

LABEL_SEARCH_ROWS = 1000


class Reading(Enum):
    """What a command takes a file's columns for."""

    ANY = auto()  # questions, or sources to summarise, as the columns show
    ANSWERS = auto()  # questions with an answer to check
    DIALOGUES = auto()  # sources, perhaps with a gold summary
    SUMMARIES = auto()  # sources with a text to check, which may be called `context` and `answer`


def table_rows(table: Callable[[], Iterator[Record]], file: str, data: Data, reading: Reading) -> Iterator[AnyRow]:
    records = conversation_records(table())
    if reading in (Reading.ANY, Reading.ANSWERS):
        records = map(_with_usual_columns, records)
    top = _top(records)
    if not top:
        return
    first = top[0]
    if ragtruth.is_source(first) and file not in (*data.sources, *data.exclude):
        return  # it is read with the responses beside it
    layout, read = _public_set(first, file, data, reading) or (None, _own_reader(top, reading, table))
    first.readout.layout = layout or first.readout.layout
    for record in chain(top, records):
        try:
            rows = list(read(record))
            if layout:
                _check_limits(rows, record)
        except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
            raise record.error(f"it does not have the layout of {layout or 'a row'} ({error!r:.200})") from error
        except RecursionError as error:
            raise record.error("it is nested too deeply") from error
        yield from rows


def _with_usual_columns(record: Record) -> Record:
    """Of questions. SimpleQA calls its own `problem`."""
    if record.has("problem", "answer") and not find_column(record, "question") and not holds_summaries(record):
        return record.with_role("question", "problem")
    return mmlu.with_choices_listed(record)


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


def _public_set(first: Record, file: str, data: Data, reading: Reading) -> tuple[str, Reader] | None:
    """The name and the reader of the set whose layout the file has."""
    if ragtruth.is_source(first):
        raise InsideRayError(f"{file} holds RAGTruth's sources alone. Give its {ragtruth.RESPONSES}, or their folder")
    if first.named:  # a named column makes the file a user's own
        return None
    if ragtruth.is_response(first):
        return "RAGTruth", ragtruth.response_reader(file, data)
    if reading is not Reading.ANSWERS and (labelled := labelled_set_reader(first)):
        return labelled
    if reading is Reading.ANY and (questions := question_set_reader(first)):
        return questions
    if not long_answers.is_wikibio(first):
        return None
    if reading not in (Reading.ANSWERS, Reading.ANY):
        raise InsideRayError(f"{first.where} has the layout of WikiBio, which is for `inside-ray score`")
    return "WikiBio", long_answers.wikibio_rows


def _own_reader(top: list[Record], reading: Reading, table: Callable[[], Iterator[Record]]) -> Reader:
    span_labels = reading is not Reading.ANSWERS and tools.labels_are_spans(top)
    top = [with_nested(record) for record in top]
    first = top[0]
    read: Reader
    if reading is Reading.ANSWERS:
        read = with_exam_layout(partial(own_question, answered=True), top, answered=True)
        read = tools.with_halueval_labels(read, first, "answer")
    elif reading is Reading.SUMMARIES:
        read = partial(own_text, text_required=True, span_labels=span_labels)
        read = TurnReader(read, lambda: conversation_records(table()))
        read = tools.with_halueval_labels(read, first, "text")
        read = tools.with_aggrefact_labels(read, first)
    elif reading is Reading.DIALOGUES or (span_labels and _asks_nothing(first)) or holds_summaries(first):
        read = partial(own_text, text_required=False, span_labels=span_labels)
        read = tools.with_aggrefact_labels(read, first)
    else:
        read = with_exam_layout(partial(own_question, answered=False), top, answered=False)
        texts = list(filter(first.has, names_of("text")))
        if texts and any(map(first.has, names_of("source"))):
            advice = f"Or, if it has sources and their summaries, say {setting('text', texts[0])}"
            first.readout.other_reading = advice
    return lambda record: read(tools.with_deepeval_lists(with_nested(record)))


def _asks_nothing(first: Record) -> bool:
    """LettuceDetect's `prompt` holds the passages, and is no question."""
    return "question" not in first.named and find_column(replace(first, named={}), "question") in (None, "prompt")


def _check_limits(rows: Iterable[AnyRow], record: Record) -> None:
    """The readers of public sets take texts from deep inside a record, past its own checks."""
    for row in rows:
        texts: dict[str, Iterable[str | None]] = {"id": [row.id], "a field": dict(row.extra).values()}
        if isinstance(row, QARow):
            texts |= {"question": [row.question], "context": [row.context], "a reference": row.references}
            items = len(row.references)
        else:
            texts |= {"the source": row.passages, "a text": [row.text, row.reference, row.corrected]}
            items = len(row.spans or ())
        if items > MAX_LIST_ITEMS:
            raise record.error(f"a list is past the limit of {MAX_LIST_ITEMS:,} items")
        for name, values in texts.items():
            for value in values:
                record.as_text(value, name)
                if not isinstance(value, str | None):
                    raise record.error(f"{name} should be text, not {type(value).__name__}")
