"""Labelled texts, grouped by their source: the unit that training reads at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from inside_ray.data.splits import source_key, training_parts
from inside_ray.records import Span, Tag, TextRow
from inside_ray.taggers.judgement import by_source
from inside_ray.text.words import find_words, tags_of_spans


@dataclass(frozen=True)
class Example:
    """None is unknown, and is masked in the loss."""

    text: str
    tags: tuple[Tag, ...] | None
    faulty: bool | None
    missing: bool | None = None

    @classmethod
    def marked(cls, text: str, spans: Sequence[Span] = (), missing: bool | None = None) -> "Example":
        return cls(text, tuple(tags_of_spans(find_words(text), spans)), bool(spans), missing)


@dataclass(frozen=True)
class Case:
    source: str
    reference: str | None
    labelled: tuple[Example, ...]
    corrected: tuple[Example, ...]
    may_corrupt: bool  # false for SAMSum's test split, from which no synthetic error is made
    model_labelled: bool = False  # whether a teacher labelled any of its texts, and not people

    @property
    def faithful(self) -> list[str]:
        """Texts other than the reference in which every word is right."""
        return [example.text for example in self.labelled + self.corrected if example.faulty is False]


def cases_of(rows: Sequence[TextRow]) -> list[Case]:
    """A row with no labels at all, as in SAMSum, gives its text as the reference."""
    cases = []
    for source, indices in by_source(row.source for row in rows).items():
        group = [rows[index] for index in indices]
        labelled = [row for row in group if _is_labelled(row)]
        references = [row.reference or (None if row in labelled else row.text) for row in group]
        corrections = [row.corrected for row in group if row.corrected]
        case = Case(
            source=source,
            reference=next((text for text in references if text and find_words(text)), None),
            labelled=tuple(_example(row) for row in labelled if find_words(row.text)),
            corrected=tuple(Example.marked(text) for text in corrections if find_words(text)),
            may_corrupt=not any(row.from_samsum_test for row in group),
            model_labelled=any(row.model_labelled for row in labelled),
        )
        if source.strip() and (case.labelled or case.reference):
            cases.append(case)
    return cases


def taught_and_held_out(rows: Sequence[TextRow], most: int) -> tuple[list[TextRow], list[TextRow]]:
    """Where people labelled some rows, a teacher's are only learned from: none is held out."""
    by_people = [row for row in rows if not row.model_labelled]
    if len(by_people) == len(rows) or not any(map(_is_labelled, by_people)):
        return training_parts(rows, most)
    _, held_out = training_parts(by_people, most)
    held = {source_key(row.source) for row in held_out}
    trainable, _ = training_parts(rows, 0)
    return [row for row in trainable if source_key(row.source) not in held], held_out


def has_peoples_labels(cases: Sequence[Case]) -> bool:
    """Whether they have labels, and none of those is a teacher's."""
    labelled = [case for case in cases if case.labelled]
    return bool(labelled) and not any(case.model_labelled for case in labelled)


def _is_labelled(row: TextRow) -> bool:
    return (row.faulty, row.missing) != (None, None)


def _example(row: TextRow) -> Example:
    if row.spans is None and row.faulty is not False:
        return Example(row.text, None, row.faulty, row.missing)
    return Example.marked(row.text, row.spans or (), row.missing)
