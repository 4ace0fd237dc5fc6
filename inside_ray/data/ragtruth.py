"""RAGTruth (Niu et al., 2024): LLMs' responses with people's spans, in its files or the hub's."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath

from inside_ray.config.schema import Data
from inside_ray.data.files import read_file
from inside_ray.data.folders import find_files
from inside_ray.data.parsers.tables import FileOptions
from inside_ray.data.passages import Passage
from inside_ray.data.readout import Readout
from inside_ray.data.record import Reader, Record
from inside_ray.data.splits import named_split
from inside_ray.data.summaries import labelled_spans, source_fields
from inside_ray.errors import InsideRayError
from inside_ray.records import TextRow

RESPONSES = "response.jsonl"
SOURCES = "source_info.jsonl"
TASK = "task_type"  # the column that metrics are split by


def is_response(record: Record) -> bool:
    return record.has("source_id", "response", "labels") and not any(map(record.has, ("source", "context")))


def is_source(record: Record) -> bool:
    return record.has("source_id", TASK, "source_info")


def is_hub_row(record: Record) -> bool:
    return record.has("query", "context", "output", TASK, "hallucination_labels")


def response_reader(file: str, data: Data) -> Reader:
    """The responses are in one file, and their sources in another beside it."""
    path = file.removesuffix(PurePosixPath(file).name) + SOURCES
    beside = find_files(path, Readout()) or find_files(f"{path}.gz", Readout())
    if not beside:
        raise InsideRayError(f"{file} holds RAGTruth's responses, which need its {SOURCES} beside them")
    sources = read_file(beside[0].path, FileOptions(data))
    return partial(_response_rows, {record.text("source_id"): record for record in sources})


def _response_rows(sources: Mapping[str, Record], record: Record) -> Iterator[TextRow]:
    if (source := sources.get(record.text("source_id"))) is None:
        raise record.error(f"{SOURCES} has no source {record.text('source_id')[:80]}")
    info = source.values["source_info"]
    task = source.text(TASK)
    if task == "QA":
        yield _row(record, task, _numbered(info["passages"]), info["question"], "response", "labels")
    else:
        yield _row(record, task, source.passages("source_info"), None, "response", "labels")


def hub_rows(record: Record) -> Iterator[TextRow]:
    task = record.text(TASK)
    context = record.text("context")
    passages, question = (_numbered(context), record.clean("query")) if task == "QA" else ((context,), None)
    yield _row(record, task, passages, question, "output", "hallucination_labels")


def _numbered(passages: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in re.split(r"(?:^|\n\n)passage \d+:", passages) if part.strip())


def _row(
    record: Record, task: str, passages: tuple[Passage, ...], question: str | None, text: str, labels: str
) -> TextRow:
    items = record.items(labels)
    return TextRow(
        id=record.text("id"),
        extra=((TASK, task), ("summariser", record.clean("model")), ("question", question or "")),
        text=record.text(text),
        question=question,
        split=named_split(record.text("split")),
        **source_fields(passages),
        **labelled_spans(record, record.text(text), json.loads(record.text(labels)) if items is None else items),
    )
