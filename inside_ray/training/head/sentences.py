"""Labelled rows as labelled sentences, by their source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from inside_ray.records import Span, SummaryRow, Tag
from inside_ray.text.claims import makes_no_claim, without_asides
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import find_words, tags_of_spans


@dataclass(frozen=True)
class LabelledSentence:
    text: str
    tags: tuple[Tag, ...]  # of its words that are no aside
    conflict: bool | None  # where it is wrong: whether the source contradicts it, if that is known
    typed: bool  # whether its tags say the kind of error

    @property
    def wrong(self) -> bool:
        return any(tag is not Tag.O for tag in self.tags)


def with_spans(row: SummaryRow) -> SummaryRow | None:
    """A faulty summary with no spans is wrong where it differs from its correction. None if nothing says where."""
    if row.spans is not None:
        return row
    if row.faulty is False:
        return replace(row, spans=())
    if not (row.faulty and row.corrected):
        return None
    words = find_words(row.summary)
    before, after = ([word.text.lower() for word in own] for own in (find_words(row.corrected), words))
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    # Where words were only left out, the one that follows the gap stands for them.
    places = [(min(first, len(words) - 1), last) for kind, _, _, first, last in changes if kind != "equal" and words]
    spans = tuple(Span(words[first].start, words[max(first, last - 1)].end, Tag.N) for first, last in places)
    return replace(row, spans=spans) if spans else None


def sentences_of(row: SummaryRow) -> Iterator[LabelledSentence]:
    """Those that the head would be asked about."""
    spans: Sequence[Span] = row.spans or ()
    for start, end in trimmed_sentences(row.summary):
        text = row.summary[start:end]
        if makes_no_claim(text):
            continue
        words = [
            word._replace(start=start + word.start, end=start + word.end) for word in find_words(without_asides(text))
        ]
        tags = tuple(tags_of_spans(words, spans))
        inside = [at for at, span in enumerate(spans) if span.start < end and span.end > start]
        conflict = any(row.conflicts[at] for at in inside) if row.conflicts and inside else None
        typed = row.kinds is not None and row.conflicts is None
        if typed and {Tag.W, Tag.C} & set(tags):
            conflict = True  # the source names another person, time or place
        yield LabelledSentence(text, tags, conflict, typed)
