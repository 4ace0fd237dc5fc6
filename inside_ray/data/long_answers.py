"""What a file may give beside an answer: other samples, its sentences and their labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from inside_ray.config.schema import MOST_SAMPLES
from inside_ray.data.columns import Roles, find_column, other_columns
from inside_ray.data.record import Record, cleaned, column_key
from inside_ray.records import QARow
from inside_ray.text.sentences import trimmed_sentences

ROLES = ("samples", "sentences", "sentence_labels")
_MADE_UP = (
    "true yes y x 1 1.0 0.5 made_up hallucinated hallucination inaccurate minor_inaccurate major_inaccurate wrong "
    "incorrect unsupported contradicted"
)
_SOUND = "false no n 0 0.0 accurate correct right supported factual faithful"
_LABELS = dict.fromkeys(_MADE_UP.split(), True) | dict.fromkeys(_SOUND.split(), False)
_WIKIBIO: Roles = {
    "id": "wiki_bio_test_idx",
    "answer": "gpt3_text",
    "samples": "gpt3_text_samples",
    "sentences": "gpt3_sentences",
    "sentence_labels": "annotation",
}


def is_wikibio(first: Record) -> bool:
    return first.has("gpt3_text", "gpt3_sentences", "gpt3_text_samples")


def wikibio_rows(record: Record) -> Iterator[QARow]:
    """The set has no prompts. Its true biography is only carried: no detector may read it."""
    columns = {role: key if key in record.values else None for role, key in _WIKIBIO.items()}
    row = QARow(id=record.clean(columns["id"]), question="", answer=record.clean(columns["answer"]))
    yield replace(with_lists(row, record, columns), extra=other_columns(record, columns.values()))


def list_columns(record: Record) -> Roles:
    """A column of such a name that holds no lists is only carried, unless the user has named it."""
    columns: Roles = {}
    for role in ROLES:
        if not (key := find_column(record, role)):
            continue
        if role in record.named or role in record.readout.roles or not _holds_no_list(record, key):
            columns[role] = key
        else:
            record.readout.warn(f"no list {key}", f"{record.where}: {key} is no list, and is only carried")
    record.readout.use(columns)
    return columns


def with_lists(row: QARow, record: Record, columns: Roles) -> QARow:
    samples = _texts(record, key) if (key := columns.get("samples")) else None
    if samples and len(samples) > MOST_SAMPLES:
        raise record.error(f"{key} is past the limit of {MOST_SAMPLES:,} samples")
    given = _texts(record, columns.get("sentences"))
    labels = _list(record, columns.get("sentence_labels"))
    answer = row.answer if columns.get("answer") else " ".join(given)
    places = _places(record, answer or "", given) if given else None
    if labels:
        places = places or tuple(trimmed_sentences(answer or ""))
        if len(labels) != len(places):
            advice = "" if given else ". Give the sentences too, in a column `sentences`"
            raise record.error(f"it has {len(labels)} sentence labels, but {len(places)} sentences{advice}")
    made_up = tuple(_label(record, label) for label in labels) or None
    return replace(row, answer=answer, samples=samples, sentences=places, sentence_labels=made_up)


def _holds_no_list(record: Record, key: str) -> bool:
    """But something else, such as a count of samples."""
    return record.get(key) is not None and record.items(key) is None and bool(record.clean(key))


def _list(record: Record, key: str | None) -> list[Any]:
    if key and _holds_no_list(record, key):
        raise record.error(f'{key} should be a list, such as ["one", "another"]')
    return record.items(key) or []


def _texts(record: Record, key: str | None) -> tuple[str, ...]:
    """Empty ones keep their places. A run's own `sentences` are objects with a `text`."""
    items = (item.get("text", item) if isinstance(item, dict) else item for item in _list(record, key))
    return tuple(cleaned(record.as_text(item, str(key))) for item in items)


def _places(record: Record, answer: str, sentences: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """In order. A splitter may have changed the spaces."""
    letters = [at for at, letter in enumerate(answer) if not letter.isspace()]
    dense = "".join(answer[at] for at in letters)
    places = []
    stop = 0
    for number, sentence in enumerate(sentences, 1):
        if not (wanted := re.sub(r"\s", "", sentence)):
            raise record.error(f"its sentence {number} is empty")
        if (start := dense.find(wanted, stop)) < 0:
            raise record.error(f"its sentence {number} is not in the answer, or is out of order: {sentence[:60]!r}")
        stop = start + len(wanted)
        places.append((letters[start], letters[stop - 1] + 1))
    return tuple(places)


def _label(record: Record, value: Any) -> bool | None:
    text = column_key(record.as_text(value, "a sentence label"))
    if text and text not in _LABELS:
        raise record.error(f"a sentence label should be true (made up), false or null, not {text[:80]!r}")
    return _LABELS.get(text)
