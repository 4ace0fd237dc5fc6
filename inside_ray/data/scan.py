"""One pass over the data before any work: it finds bad rows, counts the rest, and keeps none."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, fields, replace

from inside_ray.config.schema import Columns, Data, Draw
from inside_ray.data.columns import setting_name
from inside_ray.data.readout import Readout
from inside_ray.data.record import AnyRow
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import QARow, TextRow

_DIGESTED_AS = {"source": "dialogue", "text": "summary"}  # stored runs hold digests by these names


@dataclass(frozen=True)
class Rows:
    """The rows of one kind, which can be read again."""

    data: Data
    reading: Reading
    limit: int | None
    kind: type
    datasets: list[str]
    count: int
    extra: tuple[str, ...]  # the names of the columns that are carried through
    draw: Draw | None = None

    def without(self, done: Set[tuple[str, int]]) -> Iterator[AnyRow]:
        rows = read_rows(self.data, self.reading, self.limit, draw=self.draw)
        left = (row for row in rows if isinstance(row, self.kind) and (row.dataset, row.position) not in done)
        return (replace(row, extra=_carried(row, self.reading)) for row in left)


@dataclass(frozen=True)
class Scan:
    questions: Rows
    summaries: Rows
    digest: str
    labelled: bool  # whether the user says of some answer that it is right or wrong
    readouts: list[Readout]  # one for each source
    most_samples: int = 0  # that a row brings
    without_samples: int = 0  # questions that have no such column
    labelled_sentences: bool = False
    kinds: frozenset[str] = frozenset()  # of its questions

    @property
    def columns(self) -> dict[str, str]:
        """By its setting's name, the column that has each role in the first source with one."""
        return {
            setting_name(role): columns[0]
            for readout in reversed(self.readouts)
            for role, columns in readout.roles.items()
            if setting_name(role) in Columns.model_fields
        }


def scan_rows(data: Data, reading: Reading = Reading.ANY, limit: int | None = None, draw: Draw | None = None) -> Scan:
    counts: dict[type, Counter[str]] = {QARow: Counter(), TextRow: Counter()}
    extra: dict[type, dict[str, str]] = {QARow: {}, TextRow: {}}
    hasher = hashlib.sha256()
    labelled = labelled_sentences = False
    most_samples = without_samples = 0
    kinds: set[str] = set()
    readouts: list[Readout] = []
    for row in read_rows(data, reading, limit, readouts, draw=draw):
        counts[type(row)][row.dataset] += 1
        if isinstance(row, QARow):
            kinds.add(row.kind)
            labelled |= row.correct is not None
            labelled_sentences |= row.sentence_labels is not None
            most_samples = max(most_samples, len(row.samples or ()))
            without_samples += row.samples is None
        extra[type(row)].update(_carried(row, reading))
        hasher.update(_digested(row))
    questions, summaries = (
        Rows(data, reading, limit, kind, list(sizes), sizes.total(), tuple(extra[kind]), draw)
        for kind, sizes in counts.items()
    )
    return Scan(
        questions,
        summaries,
        hasher.hexdigest(),
        labelled,
        readouts,
        most_samples,
        without_samples,
        labelled_sentences,
        frozenset(kinds),
    )


def _carried(row: AnyRow, reading: Reading) -> tuple[tuple[str, str], ...]:
    """A tagged text's question goes into the results under that name, wherever it came from."""
    if reading is Reading.SUMMARIES and row.question and "question" not in dict(row.extra):
        return (("question", row.question), *row.extra)
    return row.extra


def _digested(row: AnyRow) -> bytes:
    """Without the fields at their defaults, so that a new field changes no digest."""
    counted = (field for field in fields(row) if field.compare or field.name == "nothing_retrieved")
    values = ((field, getattr(row, field.name)) for field in counted)
    named = [(_DIGESTED_AS.get(field.name, field.name), value) for field, value in values if value != field.default]
    return repr(named).encode()
