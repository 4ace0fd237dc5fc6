"""What a file may give beside an answer: other samples of it, its sentences, and their labels. WikiBio has all."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from inside_ray.config.schema import MOST_SAMPLES
from inside_ray.data.columns import Found, other_columns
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
_WIKIBIO: Found = {
    "id": "wiki_bio_test_idx",
    "answer": "gpt3_text",
    "samples": "gpt3_text_samples",
    "sentences": "gpt3_sentences",
    "sentence_labels": "annotation",
}


def is_wikibio(first: Record) -> bool:
    return first.has("gpt3_text", "gpt3_sentences", "gpt3_text_samples")


def wikibio_rows(record: Record) -> Iterator[QARow]:
    """The set does not hold its prompts. Its true biography is only carried: no detector may read it."""
    found = {role: key if key in record.values else None for role, key in _WIKIBIO.items()}
    row = QARow(id=record.clean(found["id"]), question="", answer=record.clean(found["answer"]))
    yield replace(with_lists(row, record, found), extra=other_columns(record, found.values()))


def holds_other_things(record: Record, key: str) -> bool:
    """Such as a count of samples."""
    return bool(record.values[key] is not None and record.items(key) is None and record.text(key).strip())


def with_lists(row: QARow, record: Record, found: Found) -> QARow:
    samples = _texts(record, key) if (key := found.get("samples")) else None
    if samples and len(samples) > MOST_SAMPLES:
        raise record.error(f"{key} is past the limit of {MOST_SAMPLES:,} samples")
    given, labels = _texts(record, found.get("sentences")), _list(record, found.get("sentence_labels"))
    answer = row.answer if found.get("answer") else " ".join(given)
    places = _places(record, answer or "", given) if given else None
    if labels:
        places = places or tuple(trimmed_sentences(answer or ""))
        if len(labels) != len(places):
            advice = "" if given else ". Give the sentences too, in a column `sentences`"
            raise record.error(f"it has {len(labels)} sentence labels, but {len(places)} sentences{advice}")
    made_up = tuple(_label(record, one) for one in labels) or None
    return replace(row, answer=answer, samples=samples, sentences=places, sentence_labels=made_up)


def _list(record: Record, key: str | None) -> list[Any]:
    if key and holds_other_things(record, key):
        raise record.error(f'{key} should be a list, such as ["one", "another"]')
    return record.items(key) or []


def _texts(record: Record, key: str | None) -> tuple[str, ...]:
    """Empty ones keep their places. A run's own `sentences` are objects with a `text`."""
    items = (one.get("text", one) if isinstance(one, dict) else one for one in _list(record, key))
    return tuple(cleaned(record.as_text(one, str(key))) for one in items)


def _places(record: Record, answer: str, sentences: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """In order. A splitter may have changed the spaces."""
    letters = [at for at, letter in enumerate(answer) if not letter.isspace()]
    dense, places, stop = "".join(answer[at] for at in letters), [], 0
    for number, sentence in enumerate(sentences, 1):
        if not (own := re.sub(r"\s", "", sentence)):
            raise record.error(f"its sentence {number} is empty")
        if (start := dense.find(own, stop)) < 0:
            raise record.error(f"its sentence {number} is not in the answer, or is out of order: {sentence[:60]!r}")
        stop = start + len(own)
        places.append((letters[start], letters[stop - 1] + 1))
    return tuple(places)


def _label(record: Record, value: Any) -> bool | None:
    text = column_key(record.as_text(value, "a sentence label"))
    if text and text not in _LABELS:
        raise record.error(f"a sentence label should be true (made up), false or null, not {text[:80]!r}")
    return _LABELS.get(text)
