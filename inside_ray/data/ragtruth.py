"""RAGTruth (Niu et al., 2024): LLMs' responses, with people's spans, in its own two files and as the hub has it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from inside_ray.data.record import Record
from inside_ray.data.splits import named_split
from inside_ray.data.summaries import labelled_spans, source_fields
from inside_ray.records import TextRow

RESPONSES, SOURCES = "response.jsonl", "source_info.jsonl"
TASK = "task_type"  # the column that metrics are split by


def is_response(record: Record) -> bool:
    return record.has("source_id", "response", "labels") and not any(map(record.has, ("source", "context")))


def is_source(record: Record) -> bool:
    return record.has("source_id", TASK, "source_info")


def is_hub_row(record: Record) -> bool:
    return record.has("query", "context", "output", TASK, "hallucination_labels")


def sources_by_id(records: Iterable[Record]) -> dict[str, Record]:
    return {record.text("source_id"): record for record in records}


def response_rows(sources: Mapping[str, Record], record: Record) -> Iterator[TextRow]:
    if (source := sources.get(record.text("source_id"))) is None:
        raise record.error(f"{SOURCES} has no source {record.text('source_id')[:80]}")
    info, task = source.values["source_info"], source.text(TASK)
    if task == "QA":
        yield _row(record, task, _numbered(info["passages"]), info["question"], "response", "labels")
    else:
        yield _row(record, task, source.passages("source_info"), None, "response", "labels")


def hub_rows(record: Record) -> Iterator[TextRow]:
    task, context = record.text(TASK), record.text("context")
    passages, question = (_numbered(context), record.clean("query")) if task == "QA" else ((context,), None)
    yield _row(record, task, passages, question, "output", "hallucination_labels")


def _numbered(passages: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in re.split(r"(?:^|\n\n)passage \d+:", passages) if part.strip())


def _row(record: Record, task: str, passages: tuple[str, ...], question: str | None, text: str, labels: str) -> TextRow:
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
